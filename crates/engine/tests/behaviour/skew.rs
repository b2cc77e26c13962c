//! Policies that a newer version wrote.

use podusher_engine::{Obstacle, Policy};
use serde_json::{Value, json};

use crate::support::{creation, mutate, snapshot};

fn denial(spec: &Value) -> Option<String> {
    let pod = json!({"spec": {"containers": [{"name": "c", "securityContext": {"privileged": true}}]}});
    mutate(&snapshot([(&"p".to_owned(), spec)]), &creation("ns", None), &pod, &[])
        .0
        .denial()
}

#[test]
fn what_is_known_is_enforced_and_the_rest_is_named() {
    let spec = json!({
        "features": {"securityContext": {"novel": 1}, "podSecurity9": {}},
        "exemptions": [{"name": "e", "from": ["podSecurity9"], "namespaces": ["ns"]}],
    });
    let policy = Policy::compile("p", &spec);
    assert_eq!(policy.problems(), []);
    assert_eq!(
        policy.unknown_keys(),
        ["spec.features.podSecurity9", "spec.features.securityContext.novel"]
    );
    assert!(denial(&spec).unwrap().contains("privileged=true"));
}

#[test]
fn an_exemption_with_an_unknown_key_lifts_nothing() {
    let mut spec = json!({"features": {"securityContext": {}}, "exemptions": [{"name": "e", "from": ["*"], "namespaces": ["ns"]}]});
    assert_eq!(denial(&spec), None);
    spec["exemptions"][0]["onlyOnNodes"] = json!(["a"]);
    assert!(denial(&spec).unwrap().contains("privileged=true"));
}

#[test]
fn a_rule_with_an_unknown_key_is_left_out_and_can_still_be_named() {
    let spec = json!({
        "rules": [
            {"name": "newer", "validations": [{"expression": "novel(object)", "severity": "low"}]},
            {"name": "older", "validations": [{"expression": "true"}]},
        ],
        "exemptions": [{"name": "e", "from": ["newer"], "namespaces": ["ns"]}],
    });
    let policy = Policy::compile("p", &spec);
    assert_eq!(policy.problems(), []);
    assert_eq!(policy.rules().collect::<Vec<_>>(), ["older"]);
    assert_eq!(policy.unknown_keys(), ["spec.rules[0].validations[0].severity"]);
}

#[test]
fn an_unknown_key_is_named_as_what_prevents_a_standby() {
    let policy = Policy::compile(
        "p",
        &json!({"standby": true, "features": {"securityContext": {"novel": 1}}}),
    );
    let obstacle = Obstacle::NeedsWebhook("it has a key that this version does not know");
    assert_eq!(policy.standby(), Some(Err(obstacle)));
}
