//! A team asks for `hostIPC` and gets it for a while, under the shipped RBAC and three replicas.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use podusher_e2e::{Api, EXEMPTIONS, NAMESPACE, pod, review, says, text, wait};
use serde_json::{Value, json};

use crate::cluster::Node;

const POLICY: &str = "
features: {podSecurity: {}}
grants: {from: [podSecurity/hostIPC, podSecurity/hostPID], maxDuration: 30d}
";

/// How many replicas admit a Pod, each asked by itself.
fn count_admitting(node: &Node, pod: &Value) -> usize {
    let authority = node.secret(NAMESPACE, "podusher-webhook-cert", "ca.crt");
    let admits = |replica: &&Value| {
        let url = format!("https://{}:9443", text(&replica["status"]["podIP"]));
        let name = format!("podusher-webhook.{NAMESPACE}.svc");
        let client = Api::at_as(&url, &name, &authority).with_token_of("podusher", node);
        client.post("/validate", &review(pod)).assert_ok()["response"]["allowed"] == true
    };
    node.replicas().iter().filter(admits).count()
}

/// Approves a request, and has its author widen it between the question and the answer.
fn approve_while(node: &Node, widen: impl FnOnce()) {
    let mut command = node.plugin_command("approve vllm");
    let mut approval = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut shown = BufReader::new(approval.stdout.take().unwrap()).lines();
    assert!(shown.any(|line| line.unwrap().contains("lifts the check podSecurity/hostIPC")));
    widen();
    approval.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert!(approval.wait().unwrap().success());
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_tenant_asks_an_administrator_approves_and_every_replica_follows() {
    let node = Node::deployed("");
    let scale = |count: u8| {
        node.kubectl(&format!("-n {NAMESPACE} scale deployment/podusher --replicas={count}"))
            .assert_ok()
    };
    scale(3);
    node.apply_policy("guards", POLICY);
    wait("three replicas", || node.status("guards")["replicas"] == "3/3");
    node.kubectl("create rolebinding team --clusterrole=edit --user=team")
        .assert_ok();
    let as_team = format!("--kubeconfig={}", node.kubeconfig_as("team"));
    let plugin = |words: &str, input: &str| node.plugin(&format!("{as_team} {words}"), input);
    let team = node.as_user("team", &[]);
    let mut ipc = pod("command: [sh, -c, 'echo running']");
    ipc["metadata"]["name"] = "vllm".into();
    ipc["spec"]["hostIPC"] = true.into();
    ipc["spec"]["restartPolicy"] = "Never".into();

    says(&plugin("explain", "").assert_ok(), &["podSecurity", "for up to 30d"]);
    plugin("request vllm -f - --for 14d --reason OPS-123", &ipc.to_string()).assert_ok();
    says(&node.kubectl("get exemptionrequests").assert_ok(), &["Pending"]);
    node.kubectl("create rolebinding owner --clusterrole=cluster-admin --user=team")
        .assert_ok();
    says(
        &plugin("approve vllm --yes", "").assert_failed(),
        &["cannot create resource \"exemptions\""],
    );
    assert_eq!(count_admitting(&node, &ipc), 0);

    let request = "/apis/podusher.dev/v1alpha1/namespaces/default/exemptionrequests/vllm";
    let wider = json!({"spec": {"from": ["podSecurity/hostIPC", "podSecurity/hostPID"]}});
    approve_while(&node, || drop(team.patch(request, &wider).assert_ok()));
    let path = format!("{EXEMPTIONS}/default.vllm");
    let granted = node.get(&path).assert_ok();
    assert_eq!(granted["spec"]["from"], json!(["podSecurity/hostIPC"]));
    assert!(granted["metadata"]["annotations"]["podusher.dev/approved-by"].is_string());
    wait("every replica", || count_admitting(&node, &ipc) == 3);
    team.create_pod("default", &ipc).assert_ok();
    node.await_output("vllm", "running");
    wait("its status", || node.get(&path).json()["status"]["state"] == "InForce");

    let assert_all_refuse_soon = || {
        let started = Instant::now();
        wait("every replica to refuse", || count_admitting(&node, &ipc) == 0);
        assert!(started.elapsed() < Duration::from_secs(5));
    };
    let expire_in = |seconds: i64| {
        let expires = Timestamp::now() + SignedDuration::from_secs(seconds);
        node.patch(&path, &json!({"spec": {"expires": expires}})).assert_ok();
    };
    expire_in(2);
    std::thread::sleep(Duration::from_secs(2));
    assert_all_refuse_soon();
    expire_in(600);
    wait("the renewal", || count_admitting(&node, &ipc) == 3);
    wait("the Event", || {
        team.get("/api/v1/namespaces/default/events")
            .text
            .contains("ExemptionExpiring")
    });
    node.delete(&path).assert_ok();
    assert_all_refuse_soon();

    node.kubectl("delete rolebinding/team rolebinding/owner exemptionrequest/vllm")
        .assert_ok();
    scale(2);
    node.await_replicas();
}
