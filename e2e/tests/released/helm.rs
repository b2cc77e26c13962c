//! The chart still has every value of the release, and still acts on it.

use std::process::Command;

use podusher_e2e::{release, repository, run, tool, yaml};
use serde_json::{Value, json};

fn render(values: &Value) -> String {
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "podusher", "--kube-version=1.29.0", "--values=-"])
        .arg(repository("config/helm"));
    run(&mut helm, &values.to_string()).ok()
}

#[test]
fn every_value_keeps_its_type_and_default() {
    let today = yaml(&std::fs::read_to_string(repository("config/helm/values.yaml")).unwrap());
    // The image follows the version, and the resources follow the program.
    release::assert_fields_kept("helm-values.yaml", &today, &["image", "resources"]);
}

#[test]
fn every_value_still_reaches_the_manifests() {
    // Each value, a setting for it, and the words that the setting brings into the manifests or takes out of them.
    let settings = [
        ("image", json!("example.com/mine:1"), "example.com/mine:1"),
        ("imagePullSecrets", json!([{"name": "my-login"}]), "my-login"),
        ("replicas", json!(7), "replicas: 7"),
        ("resources", json!({"limits": {"memory": "777Mi"}}), "777Mi"),
        ("nodeSelector", json!({"pool": "my-pool"}), "my-pool"),
        (
            "tolerations",
            json!([{"key": "my-taint", "operator": "Exists"}]),
            "my-taint",
        ),
        ("env", json!({"PODUSHER_AUDIT_INTERVAL": "77m"}), "77m"),
        ("certificateSecret", json!("my-certificate"), "my-certificate"),
        ("installCRD", json!(false), "kind: CustomResourceDefinition"),
        ("networks", json!(false), "network-attachment-definitions"),
    ];
    let released = release::value("helm-values.yaml");
    let mut changed = released.clone();
    for (name, setting, _) in &settings {
        changed[name] = setting.clone();
    }
    for (name, default) in released.as_object().unwrap() {
        assert_ne!(changed[name], *default, "{name} has no setting in this test");
    }

    let (before, after) = (render(&released), render(&changed));
    for (name, _, words) in settings {
        assert_ne!(
            before.contains(words),
            after.contains(words),
            "{name} no longer decides on {words:?}"
        );
    }
}
