//! `delete` evicts by what is true now, and not by the audit's list.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use podusher_e2e::{ControlPlane, POLICIES, Replica, items, pod, privileged_pod, says, text, wait_for, yaml};
use serde_json::{Value, json};

const TENANTS: &str = "match: {namespaceSelector: {matchLabels: {tenant: 'true'}}}\nfeatures: {securityContext: {}}";

fn create(cluster: &ControlPlane, namespace: &str, name: &str, mut pod: Value) {
    cluster.namespace(namespace, &json!({"tenant": "true"}));
    pod["metadata"]["name"] = name.into();
    cluster.create_pod(namespace, &pod).assert_ok();
}

fn await_audit(cluster: &ControlPlane, policy: &str, violations: u64) {
    wait_for("the audit", &violations, || {
        cluster.status(policy)["audit"]["violations"].clone()
    });
}

fn delete(operator: &Replica, words: &str) -> String {
    format!("--inspect={} delete {words}", operator.inspection())
}

fn remaining(cluster: &ControlPlane) -> Vec<String> {
    let pods = cluster.get("/api/v1/pods").assert_ok();
    items(&pods["items"])
        .iter()
        .map(|pod| text(&pod["metadata"]["name"]).to_owned())
        .collect()
}

fn leave_the_policy(cluster: &ControlPlane, namespace: &str) {
    let unlabel = json!({"metadata": {"labels": {"tenant": null}}});
    cluster
        .patch(&format!("/api/v1/namespaces/{namespace}"), &unlabel)
        .assert_ok();
}

#[test]
fn only_a_pod_that_is_still_a_violation_is_evicted() {
    let cluster = ControlPlane::start();
    for name in ["denied", "freed", "gone", "replaced"] {
        create(&cluster, name, name, privileged_pod());
    }
    create(&cluster, "changed", "changed", pod("{}"));
    // This one goes on denying the Pod that is freed, but the path does not name it.
    cluster.store_policy("other", &yaml("{mode: Audit, features: {securityContext: {}}}"));
    cluster.store_policy("tenants", &yaml(&format!("mode: Audit\n{TENANTS}")));
    let operator = cluster.operator(&[]);
    await_audit(&cluster, "tenants", 5);

    leave_the_policy(&cluster, "freed");
    cluster.delete("/api/v1/namespaces/gone/pods/gone").assert_ok();
    cluster.delete("/api/v1/namespaces/replaced/pods/replaced").assert_ok();
    create(&cluster, "replaced", "replaced", privileged_pod());
    let output = cluster.plugin(&delete(&operator, "/policy:tenants/denied/pod --yes"), "");
    says(
        &output.stderr,
        &[
            "freed/freed: skipped, as it is no longer",
            "gone/gone: skipped, as it is gone",
            "replaced/replaced: skipped, as a newer Pod",
        ],
    );
    assert_eq!(
        output.assert_ok(),
        "pod denied/denied: Denied; its replacement would be admitted as it is, since the policy is not enforced\n"
    );
    assert_eq!(remaining(&cluster), ["changed", "freed", "replaced"]);
}

#[test]
fn a_pod_whose_creator_may_have_been_exempt_is_evicted_only_on_request() {
    let cluster = ControlPlane::start();
    // The exemption covers its denial, though not the fix that it lacks.
    create(&cluster, "team", "profiler", privileged_pod());
    let exemption = "exemptions: [{name: sre, from: [securityContext], users: [alice]}]";
    let mut spec = yaml(&format!("{TENANTS}\n{exemption}"));
    spec["features"]["defaultScheduler"] = json!({"schedulerName": "batch"});
    cluster.store_policy("tenants", &spec);
    let operator = cluster.operator(&[]);
    await_audit(&cluster, "tenants", 1);

    let words = delete(&operator, "/policy:tenants/denied/pod --yes");
    says(
        &cluster.plugin(&words, "").stderr,
        &["team/profiler: skipped", "--include-uncertain"],
    );
    assert_eq!(remaining(&cluster), ["profiler"]);
    says(
        &cluster.plugin(&format!("{words} --include-uncertain"), "").assert_ok(),
        &["Denied (uncertain); its replacement would be refused, unless its creator is exempt"],
    );
    assert!(remaining(&cluster).is_empty());
}

#[test]
fn what_changes_while_the_question_waits_counts() {
    let cluster = ControlPlane::start();
    for name in ["denied", "freed"] {
        create(&cluster, name, name, privileged_pod());
    }
    cluster.store_policy("tenants", &yaml(TENANTS));
    let operator = cluster.operator(&[]);
    await_audit(&cluster, "tenants", 2);

    let mut command = cluster.plugin_command(&delete(&operator, "/denied/pod"));
    let mut asking = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let list = BufReader::new(asking.stdout.take().unwrap()).lines().take(2);
    let list: Vec<_> = list.map(Result::unwrap).collect();
    assert_eq!(list[1], "pod freed/freed: Denied; its replacement would be refused");
    leave_the_policy(&cluster, "freed");
    asking.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert!(asking.wait().unwrap().success());
    assert_eq!(remaining(&cluster), ["freed"]);

    cluster
        .plugin(&delete(&operator, "/policy:tenants --yes"), "")
        .assert_ok();
    assert_eq!(cluster.get(&format!("{POLICIES}/tenants")).status, 404);
}
