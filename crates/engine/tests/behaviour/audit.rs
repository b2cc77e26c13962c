//! What the audit makes of a Pod that exists.

use podusher_engine::evaluate::{Verdict, as_authored, examine};
use serde_json::{Value, json};

use crate::support::{about, attempt_with_facts, creation, snapshot};

fn yaml(text: &str) -> Value {
    podusher_yaml::parse(text).unwrap().remove(0)
}

#[test]
fn only_what_the_author_wrote_is_left() {
    let stored = yaml(
        "
metadata:
  labels: {app: a, topology.kubernetes.io/zone: b}
  annotations: {own: a, hami.io/vgpu-node: b, network-status: c, cdi.k8s.io/x: all}
  managedFields:
  - {subresource: status, fieldsV1: {f:metadata: {f:annotations: {f:network-status: {}, f:cdi.k8s.io/x: {}}}}}
spec: {nodeName: node}
status: {phase: Running}",
    );
    let authored = as_authored(stored.clone());
    let metadata = &authored["metadata"];
    assert_eq!(
        json!([
            metadata["labels"],
            metadata["annotations"],
            authored["spec"],
            authored["status"]
        ]),
        yaml("[{app: a}, {own: a, cdi.k8s.io/x: all}, {}, {phase: Pending, qosClass: BestEffort}]")
    );

    let mut pinned = stored;
    pinned["metadata"]["managedFields"] = yaml("[{fieldsV1: {f:spec: {f:nodeName: {}}}}]");
    assert_eq!(as_authored(pinned.clone())["spec"]["nodeName"], "node");
    pinned["status"]["extendedResourceClaimStatus"] = json!({});
    assert_eq!(as_authored(pinned)["spec"], json!({}));
}

#[test]
fn a_validation_that_another_policy_would_satisfy_is_no_denial() {
    let rule = "object.spec.containers.all(c, has(c.securityContext))";
    let checks = json!({"rules": [{"name": "r", "validations": [{"expression": rule}]}]});
    let pod = yaml("spec: {containers: [{name: main}]}");
    for (mode, expected) in [("Enforce", Verdict::Changed), ("Warn", Verdict::Denied)] {
        let fills = json!({"mode": mode, "features": {"securityContext": {}}});
        let snapshot = snapshot([(&"checks".into(), &checks), (&"fills".into(), &fills)]);
        let examined = attempt_with_facts(&[], |facts| {
            examine(&snapshot, &about(&creation("ns", None), &pod, facts))
        });
        assert_eq!(examined.unwrap()[0].verdict(), Some(expected), "{mode}");
    }
}
