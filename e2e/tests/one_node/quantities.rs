//! What a scheduler and a kubelet make of a limit on GPUs, on a node that has none.

use podusher_e2e::{pod, wait};
use serde_json::Value;

use crate::cluster::Node;

const LIMITS: [&str; 12] = [
    "0",
    "0e3",
    "1",
    "+01",
    "1M",
    "1000001",
    "8Ei",
    "10E",
    "1000E",
    "1e19",
    "1e4294967296",
    "18446744073709551616",
];

fn printer(name: &str, limit: &str) -> Value {
    let mut printer = pod(&format!(
        "{{command: [sh, -c, 'echo $NVIDIA_VISIBLE_DEVICES'], resources: {{limits: {{nvidia.com/gpu: '{limit}'}}}}}}"
    ));
    printer["metadata"]["name"] = name.into();
    printer["spec"]["restartPolicy"] = "Never".into();
    printer
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn no_admitted_limit_leaves_a_container_with_its_images_variable() {
    let node = Node::deployed("");
    wait("no policy", || {
        node.try_pod("default", &printer("unguarded", "10E")).is_ok()
    });
    node.create_pod("default", &printer("unguarded", "10E")).assert_ok();
    node.await_output("unguarded", "all");

    node.apply_policy("guard", "features: {accelerators: {}}");
    let mut admitted = Vec::new();
    for (limit, number) in LIMITS.into_iter().zip(0..) {
        let name = format!("limit-{number}");
        let reply = node.create_pod("default", &printer(&name, limit));
        if !reply.is_denied() {
            reply.assert_ok();
            admitted.push((name, limit));
        }
    }
    assert_eq!(admitted.len(), 7, "{admitted:?}");
    for (name, limit) in admitted {
        let mut waits_for_a_gpu = false;
        wait(limit, || {
            let status = node.get(&format!("/api/v1/namespaces/default/pods/{name}")).assert_ok()["status"].take();
            waits_for_a_gpu = status.to_string().contains("Insufficient nvidia.com/gpu");
            waits_for_a_gpu || status["phase"] == "Succeeded"
        });
        if !waits_for_a_gpu {
            node.await_output(&name, "void");
        }
    }
    node.kubectl("delete pods --all").assert_ok();
}
