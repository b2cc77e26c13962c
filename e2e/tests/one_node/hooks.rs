//! The hooks example, from its image.

use podusher_e2e::{MUTATING, VALIDATING, wait_for};

use crate::cluster::{Node, shell};

#[test]
#[ignore = "needs the one-node cluster and a base image: make e2e-hooks"]
fn the_example_runs_from_its_image() {
    let node = Node::attach();
    shell("ctr images import target/podusher-hooks-image.tar");
    node.kubectl("apply -k config/hooks-example").assert_ok();
    node.kubectl("-n podusher-hooks set image deployment/podusher-hooks podusher-hooks=localhost/podusher-hooks:e2e")
        .assert_ok();
    node.kubectl("-n podusher-hooks rollout status deployment/podusher-hooks --timeout=4m")
        .assert_ok();
    node.assert_hooks_example_works();

    let configurations = || [MUTATING, VALIDATING].map(|kind| node.get(&format!("{kind}/podusher-hooks")).status);

    // The manual's steps to read the logs, and to turn the hooks off and on again.
    let ours = "-l app.kubernetes.io/name=podusher-hooks";
    assert_ne!(
        node.kubectl(&format!("-n podusher-hooks logs {ours} --tail=50"))
            .assert_ok(),
        ""
    );
    node.kubectl("-n podusher-hooks scale deployment/podusher-hooks --replicas=0")
        .assert_ok();
    wait_for("the Pods to go", &"", || {
        node.kubectl(&format!("-n podusher-hooks get pods {ours} -o name"))
            .assert_ok()
    });
    node.kubectl("delete mutatingwebhookconfiguration,validatingwebhookconfiguration podusher-hooks")
        .assert_ok();
    node.kubectl("-n podusher-hooks scale deployment/podusher-hooks --replicas=2")
        .assert_ok();
    node.kubectl("-n podusher-hooks rollout status deployment/podusher-hooks --timeout=4m")
        .assert_ok();
    wait_for("the webhook configurations to return", &[200, 200], configurations);

    // The manual's steps to uninstall.
    node.kubectl_with(
        "replace -f -",
        &node
            .kubectl("get caches.v1.example.com --all-namespaces -o json")
            .assert_ok(),
    )
    .assert_ok();
    let patch = |kind: &str, patch: &str| {
        node.kubectl(&format!("patch crd caches.example.com --type={kind} -p {patch}"))
            .assert_ok()
    };
    patch(
        "json",
        r#"[{"op":"replace","path":"/spec/versions/1/served","value":false}]"#,
    );
    node.kubectl(&format!("delete -k config/hooks {ours}")).assert_ok();
    assert_eq!(
        node.get("/api/v1/namespaces/podusher-hooks").assert_ok()["status"]["phase"],
        "Active"
    );
    patch("merge", r#"{"spec":{"conversion":{"strategy":"None","webhook":null}}}"#);
    wait_for("the webhook configurations to go", &[404, 404], configurations);
    assert_eq!(
        node.kubectl("get caches.v1.example.com -o jsonpath={.items[*].spec.size}")
            .assert_ok(),
        "3 5"
    );
}
