apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podusher
spec:
  groups:
  - name: podusher
    rules:
    - alert: PodusherNoReplicaReady
      expr: absent(podusher_ready == 1)
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: No Podusher replica is ready, so Pods under a Fail policy cannot be created.
    - alert: PodusherPaused
      expr: max(podusher_paused) == 1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: The emergency stop is on, so no policy applies.
    - alert: PodusherPolicyStale
      expr: >-
        (min by (policy) (podusher_policy_ready) == 0
        or max by (policy) (podusher_policy_generation) != min by (policy) (podusher_policy_generation))
        unless on () max(podusher_paused) == 1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: The latest generation of policy {{ $labels.policy }} is not in force.
    - alert: PodusherCertificateExpiring
      expr: min(podusher_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: The webhook's certificate expires within a week.
    - alert: PodusherExemptionExpiring
      expr: (min by (policy, exemption) (podusher_exemption_expiry_timestamp_seconds) - time() < 7 * 86400) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: The exemption {{ $labels.exemption }} of policy {{ $labels.policy }} expires within a week.
    - alert: PodusherRegistrationFailing
      expr: max(podusher_registration_failing) == 1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: Podusher cannot keep its webhook configurations, Service or Secret.
    - alert: PodusherErrors
      expr: >-
        sum(rate(podusher_refused_calls_total[5m])) > 0
        or sum(rate(podusher_policy_findings_total{effect=~"skip|fail"}[5m])) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: Calls to Podusher fail, or policies cannot be evaluated.
