//! The chart's schema takes every value, and refuses by name one that would be misread.

use std::{fs, process::Command};

use podusher_e2e::{Output, repository, run, says, tool, yaml};
use serde_json::{Value, json};

use crate::VERSION;

/// Every value, and every key inside one.
const EVERY_VALUE: &str = "
image: {repository: example.com:5000/a, tag: v1, digest: 'sha256:0123456789abcdef0123456789abcdef'}
imagePullSecrets: [{name: login}]
replicas: '3'
registrySecret: login
registryCAConfigMap: authorities
resources:
  requests: {cpu: 0.5, memory: 1e8, ephemeral-storage: 1Gi}
  limits: {memory: null, hugepages-2Mi: 2Mi, example.com/device: 1}
nodeSelector: {kubernetes.io/os: null, pool: ''}
tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt, values: ['1']}]}]
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, values: [a]}]}}
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
    - {topologyKey: a, namespaces: [a], matchLabelKeys: [a], mismatchLabelKeys: [b], labelSelector: {}}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: a
        namespaceSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: Exists}]}
topologySpreadConstraints: [{topologyKey: a, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 2}]
podDisruptionBudget: {enabled: true, maxUnavailable: 2}
extraVolumes: [{name: a, emptyDir: {}}]
extraVolumeMounts: [{name: a, mountPath: /a, readOnly: true}]
commonLabels: {team: a}
podAnnotations: {example.com/note: any text}
podLabels: {example.com/team: A_1}
priorityClassName: system-cluster-critical
port: 10250
metricsPort: 9090
hostNetwork: false
apiServerCIDRs: [10.0.0.0/28, 0.0.0.0/0, '::/0', 'fd00::/8', '2001:db8::1/128', '1:2:3:4:5:6:7:8/128']
env: {PODUSHER_LOG_LEVEL: debug, PODUSHER_PORT: 8443, OTEL_SDK_DISABLED: true}
certificateSecret: podusher-tls
installCRD: false
networks: false
standby: false
serviceMonitor: true
alerts: true
monitoringLabels: {release: mine}
";

fn template(chart: &std::path::Path, values: &Value) -> Output {
    let mut helm = Command::new(tool("helm"));
    run(helm.args(["template", "--values=-"]).arg(chart), &values.to_string())
}

/// Gives each map a key of its own that the chart does not know, unless that map takes any key.
fn add_unknown_keys(value: &mut Value, added: &mut Vec<String>) {
    const OPEN_MAPS: [&str; 8] = [
        "commonLabels",
        "env",
        "extraVolumes",
        "matchLabels",
        "monitoringLabels",
        "nodeSelector",
        "podAnnotations",
        "podLabels",
    ];
    match value {
        Value::Array(list) => {
            for item in list {
                add_unknown_keys(item, added);
            }
        }
        Value::Object(map) => {
            for (key, inner) in &mut *map {
                if !OPEN_MAPS.contains(&key.as_str()) {
                    add_unknown_keys(inner, added);
                }
            }
            let unknown = format!("unknown{:03}", added.len());
            map.insert(unknown.clone(), "1".into());
            added.push(unknown);
        }
        _ => {}
    }
}

#[test]
fn every_value_is_taken_and_an_unknown_one_is_named_at_any_depth() {
    let (chart, mut values) = (repository("config/helm"), yaml(EVERY_VALUE));
    let defaults = yaml(&fs::read_to_string(chart.join("values.yaml")).unwrap());
    for name in defaults.as_object().unwrap().keys() {
        assert!(values.get(name).is_some(), "add {name} to EVERY_VALUE");
    }
    template(&chart, &values).assert_ok();

    let mut added = Vec::new();
    add_unknown_keys(&mut values, &mut added);
    let refusal = template(&chart, &values).assert_failed();
    for unknown in added {
        says(&refusal, &[&unknown]);
    }
}

#[test]
fn a_value_that_would_be_misread_is_refused_by_name() {
    for (values, name) in [
        ("apiServerCIDR: [10.0.0.0/28]", "apiServerCIDR"),
        ("env: {PODUSHER_LOGLEVEL: debug}", "PODUSHER_LOGLEVEL"),
        ("env: {podusher_log_level: debug}", "podusher_log_level"),
        ("env: {PODUSHER_PORT: https}", "PODUSHER_PORT"),
        ("env: {TOKEN: {secretKeyRef: {name: a, key: b}}}", "valueFrom"),
        (
            "podDisruptionBudget: {minAvailable: 1, maxUnavailable: 1}",
            "maxUnavailable",
        ),
        ("replicas: three", "replicas"),
        ("port: 443", "port"),
        ("hostNetwork: 'yes'", "hostNetwork"),
        ("image: {tag: v1}", "repository"),
        ("image: {repository: a, digest: v1}", "digest"),
        ("image: 'a: 1'", "image"),
        ("imagePullSecrets: [login]", "imagePullSecrets"),
        ("resources: {limits: {memory: 1GB}}", "memory"),
        ("tolerations: [{operator: exists}]", "operator"),
        ("podLabels: {team: a b}", "team"),
        ("certificateSecret: other/tls", "certificateSecret"),
        ("{hostNetwork: true, apiServerCIDRs: [10.0.0.0/28]}", "no effect"),
        ("enabled: false", "no effect"),
    ] {
        says(
            &template(&repository("config/helm"), &yaml(values)).assert_failed(),
            &[name],
        );
    }
}

#[test]
fn a_cidr_that_is_none_is_refused() {
    let wrong = [
        "10.0.0.1",
        "10.0.0/24",
        "10.0.0.256/32",
        "10.0.0.0/33",
        "010.0.0.0/8",
        "beef/8",
        "fd00::/129",
        "fd00::1::2/64",
        "1:2:3:4:5:6:7/64",
        "1:2:3:4::5:6:7:8/64",
    ];
    let refusal = template(&repository("config/helm"), &json!({"apiServerCIDRs": wrong})).assert_failed();
    for position in 0..wrong.len() {
        says(&refusal.replace('/', "."), &[&format!("apiServerCIDRs.{position}")]);
    }
}

#[test]
fn a_parent_chart_passes_its_globals_and_its_condition() {
    let parent = tempfile::tempdir().unwrap();
    let dependency = json!({"name": "podusher", "version": VERSION, "condition": "podusher.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
    fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
    let mut package = Command::new(tool("helm"));
    package.arg("package").arg(repository("config/helm"));
    run(package.arg("--destination").arg(parent.path().join("charts")), "").assert_ok();

    let with = |values: &str| template(parent.path(), &yaml(values));
    let installed = with("{global: {any: thing}, podusher: {enabled: true, replicas: 7}}").assert_ok();
    says(&installed, &["replicas: 7"]);
    assert_eq!(with("podusher: {enabled: false}").assert_ok().trim(), "");
    says(&with("podusher: {replica: 7}").assert_failed(), &["replica"]);
}
