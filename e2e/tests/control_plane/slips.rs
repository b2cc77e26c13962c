//! Slips in a policy that would leave a cluster unguarded, and are refused or pointed out when it is applied.

use podusher_e2e::{ControlPlane, POLICIES, policy, says, yaml};
use serde_json::json;

#[test]
fn a_slip_is_named_however_the_policy_is_applied() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("first", "features: {accelerators: {}}");
    let run =
        |verb: &str, spec: &str| cluster.kubectl_with(&format!("{verb} -f -"), &policy("p", &yaml(spec)).to_string());

    let slips = [
        ("features: {defaultScheduler: {}}", "schedulerName"),
        (
            "features: {accelerators: {}, securityContext: null}",
            "securityContext: is null",
        ),
        (
            "exemptions: [{name: e, from: ['*'], namespaces: [a], users: null}]",
            "users: is null",
        ),
        (
            "match: {namespaceSelector: {matchLabels: {tenant: null}}}",
            "tenant: is null",
        ),
    ];
    for (spec, cause) in slips {
        for verb in ["apply", "create", "apply --server-side"] {
            says(&run(verb, spec).assert_failed(), &[cause]);
        }
    }

    let expired = "{features: {accelerators: {}}, exemptions: [{name: e, from: ['*'], users: [a], expires: '2020-01-01T00:00:00Z'}]}";
    says(&run("apply", expired).stderr, &["Warning", "expired at 2020"]);
    // An edit is refused too, although its patch carries no null.
    says(&run("apply", slips[1].0).assert_failed(), &[slips[1].1]);
}

#[test]
fn a_null_that_was_applied_earlier_stops_no_other_change() {
    let cluster = ControlPlane::start();
    // This is what a newer kubectl stores. An older one sends the null too.
    let applied = policy("p", &yaml("features: {accelerators: {}, securityContext: null}"));
    let mut stored = policy("p", &yaml("features: {accelerators: {}}"));
    stored["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": applied.to_string()});
    cluster.post(POLICIES, &stored).assert_ok();
    let _operator = cluster.operator(&[]);
    cluster.await_all_ready();
    cluster
        .patch(&format!("{POLICIES}/p"), &json!({"spec": {"mode": "Audit"}}))
        .assert_ok();
}
