//! What rules come to on a real scheduler and kubelet.

use podusher_e2e::{items, pod, says, text, wait};
use serde_json::json;

use crate::cluster::Node;

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_tenant_gets_no_cpu_pod_onto_a_gpu_node() {
    let node = Node::deployed("");
    node.namespace("team", &json!({"tenant": "true"}));
    let tenant = node.tenant_of("team");
    node.kubectl("apply -f config/samples/gpu-nodes-only.yaml").assert_ok();
    node.await_all_ready();
    node.kubectl("taint nodes --all nvidia.com/gpu:NoSchedule").assert_ok();

    let path = "/api/v1/namespaces/team/pods/pod";
    tenant.create_pod("team", &pod("{}")).assert_ok();
    wait("the scheduler", || tenant.get(path).text.contains("untolerated taint"));
    let mut replies = Vec::new();
    for toleration in [
        json!({"key": "nvidia.com/gpu", "operator": "Exists"}),
        json!({"operator": "Exists"}),
    ] {
        replies.push(tenant.patch(
            path,
            &json!([{"op": "add", "path": "/spec/tolerations/-", "value": toleration}]),
        ));
    }
    let last_state = tenant.delete(&format!("{path}?gracePeriodSeconds=0")).assert_ok();
    node.kubectl("taint nodes --all nvidia.com/gpu-").assert_ok();
    for reply in replies {
        says(&reply.denial(), &["the Pod has no GPU"]);
    }
    assert_eq!(text(&last_state["spec"]["nodeName"]), "");
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_pod_whose_rule_turned_its_token_off_has_none_mounted() {
    let node = Node::deployed("");
    let run = |name: &str| {
        let mut lister =
            pod("command: [sh, -c, 'ls /var/run/secrets/kubernetes.io/serviceaccount/token || echo none']");
        lister["metadata"]["name"] = name.into();
        lister["spec"]["restartPolicy"] = "Never".into();
        node.create_pod("default", &lister).assert_ok()
    };
    run("before");
    let patch = json!({"expression": "Object{spec: Object.spec{automountServiceAccountToken: false}}"});
    let rule =
        json!({"name": "no-token", "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": patch}]});
    node.apply_policy("p", &json!({"rules": [rule]}).to_string());
    assert!(items(&run("after")["spec"]["volumes"]).is_empty());
    node.await_output("before", "/var/run/secrets/kubernetes.io/serviceaccount/token");
    node.await_phrases("after", &["No such file"]);
    node.kubectl("delete pods --all").assert_ok();
}
