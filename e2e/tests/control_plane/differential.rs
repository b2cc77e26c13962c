//! Our rules against Kubernetes' own admission policies, on the same API server.

use std::collections::BTreeSet;

use podusher_e2e::{ControlPlane, Reply, wait, yaml};
use serde_json::{Value, json};

const POD: &str = "{metadata: {name: pod, labels: {app: web, example.com/tier: gold}}, spec: {automountServiceAccountToken: false, containers: [
  {name: main, image: 'example/app:1', env: [{name: A, value: '1'}, {name: B, value: '2'}], ports: [{containerPort: 80}], resources: {limits: {memory: 1Gi}}},
  {name: side, image: 'example/side:1'}]}}";

/// Gives an expression to both engines, each in a namespace of its own.
fn install(cluster: &ControlPlane, case: &str, (kind, version): (&str, &str), mut spec: Value) {
    let selector = |side: &str| {
        cluster.namespace(&format!("{side}-{case}"), &json!({"case": format!("{side}-{case}")}));
        json!({"matchLabels": {"case": format!("{side}-{case}")}})
    };
    let mut rule = spec.clone();
    rule["name"] = "rule".into();
    cluster.store_policy(
        case,
        &json!({"match": {"namespaceSelector": selector("ours")}, "rules": [rule]}),
    );

    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    spec["matchConstraints"] = json!({"namespaceSelector": selector("theirs"), "resourceRules": [pods]});
    let mut binding = json!({"policyName": case});
    match kind {
        "mutating" => spec["reinvocationPolicy"] = "Never".into(),
        _ => binding["validationActions"] = json!(["Deny"]),
    }
    for (plural, spec) in [("policies", spec), ("policybindings", binding)] {
        cluster
            .post(
                &format!("/apis/admissionregistration.k8s.io/{version}/{kind}admission{plural}"),
                &json!({"metadata": {"name": case}, "spec": spec}),
            )
            .assert_ok();
    }
}

/// The Pod, or only whether it was a denial or an error.
fn outcome(reply: &Reply) -> Value {
    match reply.json() {
        pod if reply.is_ok() => json!([
            pod["metadata"]["labels"],
            pod["metadata"]["annotations"]["by"],
            pod["metadata"]["finalizers"],
            pod["spec"]
        ]),
        _ if reply.text.contains("IT IS FALSE") => "false".into(),
        _ => "error".into(),
    }
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs Kubernetes 1.34")]
fn expressions_and_mutations_agree_with_kubernetes() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    let validations = include_str!("expressions.txt").lines().map(|expression| {
        (
            expression,
            ("validating", "v1"),
            json!({"validations": [{"expression": expression, "message": "IT IS FALSE"}]}),
        )
    });
    let mutations = include_str!("mutations.txt").lines().map(|expression| {
        let (kind, field) = if expression.starts_with("Object") {
            ("ApplyConfiguration", "applyConfiguration")
        } else {
            ("JSONPatch", "jsonPatch")
        };
        (
            expression,
            ("mutating", "v1beta1"),
            json!({"mutations": [{"patchType": kind, field: {"expression": expression}}]}),
        )
    });
    let cases: Vec<_> = validations.chain(mutations).collect();
    assert!(cases.len() >= 150);
    for (index, (_, kind, spec)) in cases.iter().enumerate() {
        install(&cluster, &index.to_string(), *kind, spec.clone());
    }
    cluster.await_all_ready();
    let submit = |side: &str, index: usize| cluster.try_pod(&format!("{side}-{index}"), &yaml(POD));
    wait("the last policy of Kubernetes", || {
        !submit("theirs", cases.len() - 1).is_ok()
    });

    let (mut differences, mut outcomes) = (Vec::new(), BTreeSet::new());
    for (index, (expression, ..)) in cases.iter().enumerate() {
        let (ours, theirs) = (submit("ours", index), submit("theirs", index));
        outcomes.insert(outcome(&theirs).to_string());
        if outcome(&ours) != outcome(&theirs) {
            let difference = json_patch::diff(&outcome(&theirs), &outcome(&ours)).to_string();
            differences.push(format!(
                "{expression}\n  {difference:.200}\n  ours: {}\n  theirs: {}",
                ours.json()["message"],
                theirs.json()["message"]
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(outcomes.len() > 20 && outcomes.contains("\"false\"") && outcomes.contains("\"error\""));
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "the file is made from a newer server")]
fn our_schema_of_a_pod_is_that_of_the_api_server() {
    let ours = std::fs::read_to_string(podusher_e2e::repository(podusher_e2e::POD_SCHEMA_FILE)).unwrap();
    assert!(ours == ControlPlane::start().pod_schema(), "run: make pod-schema");
}
