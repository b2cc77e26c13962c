//! What a kubelet makes of a Pod that `podSecurity` has fixed.

use podusher_e2e::wait;
use serde_json::json;

use crate::cluster::Node;

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_fixed_pod_runs_confined_unless_its_image_is_root() {
    let node = Node::deployed("");
    node.apply_policy("restricted", "features: {podSecurity: {level: Restricted}}");
    for (name, image) in [
        ("as-user", "localhost/workload:user"),
        ("as-root", "localhost/workload:1"),
    ] {
        let container = json!({"name": "main", "image": image, "command": ["cat", "/proc/self/status"]});
        let pod = json!({"metadata": {"name": name}, "spec": {"restartPolicy": "Never", "containers": [container]}});
        node.create_pod("default", &pod).assert_ok();
    }
    node.await_phrases(
        "as-user",
        &[
            "Uid:\t1000",
            "CapBnd:\t0000000000000000",
            "NoNewPrivs:\t1",
            "Seccomp:\t2",
        ],
    );
    wait("the kubelet's refusal", || {
        node.kubectl("get pod as-root -o yaml")
            .stdout
            .contains("image will run as root")
    });
    node.kubectl("delete pod as-user as-root").assert_ok();
}
