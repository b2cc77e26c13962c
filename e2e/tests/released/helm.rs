//! The chart still has every value of each release, and still acts on it.

use std::process::Command;

use podusher_e2e::{release, repository, run, tool, yaml};
use serde_json::Value;

/// Each value, a setting for it, and the words that the setting brings into the manifests or takes out of them.
const SETTINGS: &[(&str, &str, &str)] = &[
    ("image", "example.com/mine:1", "example.com/mine:1"),
    ("imagePullSecrets", "[{name: my-login}]", "my-login"),
    ("replicas", "7", "replicas: 7"),
    ("resources", "{limits: {memory: 777Mi}}", "777Mi"),
    ("nodeSelector", "{pool: my-pool}", "my-pool"),
    ("tolerations", "[{key: my-taint, operator: Exists}]", "my-taint"),
    ("affinity", "{podAntiAffinity: {}}", "podAntiAffinity"),
    ("podAnnotations", "{note: my-note}", "my-note"),
    ("podLabels", "{team: my-team}", "my-team"),
    ("priorityClassName", "my-class", "my-class"),
    ("port", "10250", "containerPort: 10250"),
    ("metricsPort", "7777", "containerPort: 7777"),
    ("hostNetwork", "true", "hostNetwork: true"),
    ("apiServerCIDRs", "[192.0.2.0/28]", "192.0.2.0/28"),
    ("env", "{PODUSHER_AUDIT_INTERVAL: 77m}", "77m"),
    ("certificateSecret", "my-certificate", "my-certificate"),
    ("installCRD", "false", "kind: CustomResourceDefinition"),
    ("networks", "false", "network-attachment-definitions"),
    ("standby", "false", "mutatingadmissionpolicies"),
    ("serviceMonitor", "true", "kind: ServiceMonitor"),
    ("alerts", "true", "kind: PrometheusRule"),
    ("monitoringLabels", "{release: my-prometheus}", "my-prometheus"),
];

fn render(values: &Value) -> String {
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "podusher", "--kube-version=1.29.0", "--values=-"])
        .arg(repository("config/helm"));
    run(&mut helm, &values.to_string()).assert_ok()
}

#[test]
fn every_value_keeps_its_type_and_default() {
    let read = |file: &str| yaml(&std::fs::read_to_string(repository("config/helm").join(file)).unwrap());
    let mut today = read("values.yaml");
    today["image"] = read("Chart.yaml")["annotations"]["podusher.dev/image"].take();
    // The image follows the version, and the resources follow the program.
    for release in release::ALL {
        release.assert_fields_kept("helm-values.yaml", &today, &["image", "resources"]);
    }
}

#[test]
fn every_value_still_reaches_the_manifests() {
    for release in release::ALL {
        let released = release.value("helm-values.yaml");
        let before = render(&released);
        // One at a time, since some values exclude each other.
        for name in released.as_object().unwrap().keys() {
            let found = SETTINGS.iter().find(|(known, ..)| known == name);
            assert!(found.is_some(), "{name} has no setting in this test");
            let (_, setting, words) = found.unwrap();
            let mut changed = released.clone();
            changed[name] = yaml(setting);
            if name == "monitoringLabels" {
                // Without this, there is nothing to label.
                changed["alerts"] = true.into();
            }
            assert_ne!(
                before.contains(words),
                render(&changed).contains(words),
                "{name} of {release} no longer decides on {words:?}"
            );
        }
    }
}
