//! `podSecurity` against the API server's own Pod Security Admission, on generated Pods.

use std::collections::BTreeSet;

use podusher_e2e::{ControlPlane, items, text, yaml};
use proptest::{collection::vec, prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};
use serde_json::{Value, json};

const PODS: usize = 2000;

/// A Pod that meets Restricted, with a few of the changes in `pod_security.yaml`.
fn pods(changes: &Value) -> impl Strategy<Value = Value> {
    let changes: Vec<_> = changes.as_object().unwrap().values().flat_map(items).cloned().collect();
    let places = select(&["/spec/containers/0", "/spec/initContainers/0"]);
    vec((select(changes), places), 1..4).prop_map(|changes| {
        let hardened = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        let container = |name| json!([{"name": name, "image": "app", "securityContext": hardened}]);
        let mut pod = json!({"metadata": {"name": "pod"}, "spec": {
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "initContainers": container("init"),
            "containers": container("main"),
        }});
        for (change, place) in changes {
            for (part, place) in [("pod", ""), ("container", place)] {
                if let Some(patch) = change.get(part) {
                    json_patch::merge(pod.pointer_mut(place).unwrap(), patch);
                }
            }
        }
        pod
    })
}

#[test]
#[cfg_attr(
    not(mutating_admission_policy),
    ignore = "the standards are those of Kubernetes 1.34"
)]
fn the_verdicts_are_those_of_pod_security_admission_and_a_fixed_pod_passes_it() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    for level in ["baseline", "restricted"] {
        let labels =
            json!({"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": "v1.34"});
        cluster.namespace(&format!("theirs-{level}"), &labels);
    }
    for (name, settings) in [
        ("baseline", json!({"fix": false})),
        ("restricted", json!({"level": "Restricted", "fix": false})),
        ("fixing", json!({"level": "Restricted"})),
    ] {
        cluster.namespace(name, &json!({"side": name}));
        let matches = json!({"namespaceSelector": {"matchLabels": {"side": name}}});
        cluster.store_policy(name, &json!({"match": matches, "features": {"podSecurity": settings}}));
    }
    cluster.await_all_ready();

    let changes = yaml(include_str!("../../../crates/engine/tests/parts/pod_security.yaml"));
    let (generator, mut runner) = (pods(&changes), TestRunner::default());
    let mut seen = BTreeSet::new();
    let mut denials = String::new();
    let (mut valid, mut passed, mut fixed) = (0, 0, 0);
    while valid < PODS {
        let pod = generator.new_tree(&mut runner).unwrap().current();
        if !seen.insert(pod.to_string()) {
            continue;
        }
        let theirs = ["theirs-baseline", "theirs-restricted"].map(|namespace| cluster.try_pod(namespace, &pod));
        // Some changes contradict each other, and the API server says so first.
        if theirs[0].json()["reason"] == "Invalid" {
            continue;
        }
        valid += 1;
        for (level, theirs) in ["baseline", "restricted"].into_iter().zip(&theirs) {
            assert!(
                theirs.is_ok() || theirs.text.contains("violates PodSecurity"),
                "{}",
                theirs.text
            );
            let ours = cluster.try_pod(level, &pod);
            assert_eq!(ours.is_ok(), theirs.is_ok(), "{pod}\n{}\n{}", ours.text, theirs.text);
            if !ours.is_ok() {
                denials += &ours.denial();
            }
        }
        let result = cluster.try_pod("fixing", &pod);
        if theirs[1].is_ok() {
            passed += 1;
            assert_eq!(result.assert_ok()["spec"], theirs[1].assert_ok()["spec"]);
        } else if result.is_ok() {
            fixed += 1;
            let metadata = json!({"name": "pod", "annotations": result.assert_ok()["metadata"]["annotations"]});
            cluster
                .try_pod(
                    "theirs-restricted",
                    &json!({"metadata": metadata, "spec": result.assert_ok()["spec"]}),
                )
                .assert_ok();
        } else {
            // It is our denial, and not a fix that made the Pod invalid.
            result.denial();
        }
    }

    println!("of {valid} Pods, {passed} meet Restricted and {fixed} were fixed");
    assert!(passed > 50 && fixed > 50);
    let settings = &podusher_api::spec_schema()["properties"]["features"]["properties"]["podSecurity"]["properties"];
    for check in items(&settings["allow"]["properties"]["checks"]["items"]["enum"])
        .iter()
        .map(text)
    {
        let sign = match check {
            // The first came with v1.35, of which there is no API server. The second only stands for three others.
            "procMount_restricted" | "hostNamespaces" => continue,
            "hostPathVolumes" => "allow.hostPaths".to_owned(),
            "capabilities_baseline" => "Baseline forbids; remove it, or ask for allow.capabilities".to_owned(),
            _ => format!("ask for {check} under"),
        };
        assert!(denials.contains(&sign), "no Pod breaks {check}");
    }
}
