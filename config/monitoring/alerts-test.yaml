# For promtool. rules.yaml is the spec of alerts.yaml, which the end-to-end tests write out.
rule_files: [rules.yaml]
tests:
- name: one replica of two is enough
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_ready{pod="b"}', values: 0+0x20}
  - {series: 'podusher_paused', values: 0+0x20}
  - {series: 'podusher_policy_ready{policy="p"}', values: 1+0x20}
  - {series: 'podusher_certificate_expiry_timestamp_seconds', values: 900000+0x20}
  - {series: 'podusher_refused_calls_total', values: 3+0x20}
  - {series: 'podusher_policy_findings_total{effect="deny"}', values: 0+9x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples: []
- name: none is ready
  interval: 1m
  input_series:
  - {series: 'podusher_ready', values: 0+0x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherNoReplicaReady"}', value: 1}
- name: none is scraped
  interval: 1m
  input_series:
  - {series: 'up', values: 0+0x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherNoReplicaReady"}', value: 1}
- name: a pause explains stale policies
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_paused', values: 1+0x20}
  - {series: 'podusher_policy_ready{policy="p"}', values: 0+0x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherPaused"}', value: 1}
- name: a policy is not ready
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_policy_ready{policy="p"}', values: 0+0x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherPolicyStale"}', value: 1}
- name: replicas disagree
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_policy_generation{policy="p",pod="a"}', values: 1+0x20}
  - {series: 'podusher_policy_generation{policy="p",pod="b"}', values: 2+0x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherPolicyStale"}', value: 1}
- name: the certificate is not renewed
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_certificate_expiry_timestamp_seconds', values: 500000+0x20}
  - {series: 'podusher_registration_failing', values: 1+0x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherCertificateExpiring"}', value: 1}
    - {labels: '{alertname="PodusherRegistrationFailing"}', value: 1}
- name: calls fail
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_refused_calls_total', values: 0+1x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherErrors"}', value: 1}
- name: evaluations fail
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_policy_findings_total{effect="skip"}', values: 0+1x20}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherErrors"}', value: 1}
- name: of three exemptions, one is about to expire
  interval: 1m
  input_series:
  - {series: 'podusher_ready{pod="a"}', values: 1+0x20}
  - {series: 'podusher_exemption_expiry_timestamp_seconds{policy="p",exemption="past"}', values: 1+0x20}
  - {series: 'podusher_exemption_expiry_timestamp_seconds{policy="p",exemption="soon"}', values: 500000+0x20}
  - {series: 'podusher_exemption_expiry_timestamp_seconds{policy="p",exemption="later"}', values: 900000+0x20}
  promql_expr_test:
  - expr: count by (alertname, exemption) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="PodusherExemptionExpiring",exemption="soon"}', value: 1}
