//! A real runtime pulls what was verified.

use std::process::Command;

use podusher_e2e::{NAMESPACE, Registry, pod, run, says, text};
use serde_json::json;

use crate::cluster::{Node, shell};

/// The node's address on the Pods' bridge.
const NODE: &str = "10.200.0.1";

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_signed_image_is_pulled_by_its_pinned_digest_and_an_unsigned_one_is_refused() {
    let node = Node::deployed("");
    // The cluster has a network namespace of its own.
    let registry = Registry::start_on("0.0.0.0");
    let busybox = run(Command::new("sh").args(["-c", "command -v busybox"]), "").assert_ok();
    std::fs::copy(busybox.trim(), registry.file("busybox")).unwrap();
    let mut tar = Command::new("tar");
    run(
        tar.args(["-cf", "layer.tar", "busybox"]).current_dir(registry.file("")),
        "",
    )
    .assert_ok();
    let layer = std::fs::read(registry.file("layer.tar")).unwrap();
    let push = |word: &str| {
        registry.image(
            "app",
            "v1",
            &json!({"Cmd": ["/busybox", "echo", word]}).to_string(),
            &layer,
        )
    };
    let signed = push("signed");
    registry.vouch("sign", "good", "app", text(&signed["digest"]));
    registry.push("unsigned", "{}");

    let from_pods = registry.host.replace("127.0.0.1", NODE);
    let flags = format!(
        "PODUSHER_REGISTRY_MIRROR={}={from_pods} PODUSHER_REGISTRY_PLAIN_HTTP={from_pods}",
        registry.host
    );
    node.kubectl(&format!("-n {NAMESPACE} set env deployment/podusher {flags}"))
        .assert_ok();
    node.kubectl(&format!("-n {NAMESPACE} rollout status deployment/podusher"))
        .assert_ok();
    node.await_replicas();
    let source = json!({"prefix": registry.host, "signers": [{"key": registry.public_key("good")}]});
    node.apply_policy(
        "images",
        &json!({"features": {"images": {"allow": [source]}}}).to_string(),
    );

    let named = |name: &str| {
        let mut pod = pod(&format!(
            "{{image: '{}/{name}:v1', imagePullPolicy: Always}}",
            registry.host
        ));
        pod["metadata"]["name"] = name.into();
        pod["spec"]["restartPolicy"] = "Never".into();
        pod["spec"]["schedulingGates"] = json!([{"name": "example.com/wait"}]);
        pod
    };
    says(
        &node.create_pod("default", &named("unsigned")).denial(),
        &["has no signature"],
    );
    node.create_pod("default", &named("app")).assert_ok();
    // The tag moves between admission and the pull.
    push("swapped");
    node.patch(
        "/api/v1/namespaces/default/pods/app",
        &json!({"spec": {"schedulingGates": null}}),
    )
    .assert_ok();
    node.await_output("app", "signed");
    shell("make undeploy");
}
