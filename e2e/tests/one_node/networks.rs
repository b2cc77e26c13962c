//! The scheduler and the kubelet act on what was injected.

use podusher_e2e::{network, pod_on, wait};
use serde_json::json;

use crate::cluster::Node;

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_launcher_is_scheduled_by_its_networks_and_reads_podnetinfo() {
    let node = Node::deployed("");
    node.patch(
        "/api/v1/nodes/node/status",
        &json!({"status": {"capacity": {"example.com/vf": "2"}}}),
    )
    .assert_ok();
    node.install_multus_crd();
    node.create_network(&network("default", "sriov", "example.com/vf"))
        .assert_ok();
    node.kubectl("apply -f config/samples/kubevirt.yaml").assert_ok();
    node.await_all_ready();
    for (name, networks) in [
        ("fits", r#"[{"name":"sriov","namespace":"default"}]"#),
        ("greedy", "sriov,sriov,sriov"),
    ] {
        let mut launcher = pod_on(networks);
        (launcher["metadata"]["name"], launcher["metadata"]["labels"]) =
            (name.into(), json!({"kubevirt.io": "virt-launcher"}));
        launcher["spec"]["containers"][0]["command"] =
            json!(["sh", "-c", "cat /etc/podnetinfo/annotations; sleep 600"]);
        node.create_pod("default", &launcher).assert_ok();
    }
    node.await_phrases("fits", &["k8s.v1.cni.cncf.io/networks=", "sriov"]);
    let greedy = || node.get("/api/v1/namespaces/default/pods/greedy");
    wait("the scheduler's verdict", || {
        greedy().text.contains("Insufficient example.com/vf")
    });
    assert_eq!(greedy().assert_ok()["status"]["phase"], "Pending");
}
