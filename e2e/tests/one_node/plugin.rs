//! The plugin, through real port-forwards.

use std::process::Command;

use podusher_e2e::{
    Api, NAMESPACE, Process, binary, items, pod, policy, privileged_pod, run, says, text, wait, wait_for, yaml,
};
use serde_json::{Value, json};

use crate::cluster::Node;

const TENANTS: &str =
    "{match: {podSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}, features: {securityContext: {}},
  exemptions: [{name: agents, from: ['*'], namespaces: [default], podSelector: {matchLabels: {agent: 'true'}}}]}";

fn create(node: &Node, name: &str, labels: &str, mut pod: Value) {
    pod["metadata"] = json!({"name": name, "labels": yaml(labels)});
    pod["spec"]["terminationGracePeriodSeconds"] = 0.into();
    node.create_pod("default", &pod).assert_ok();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn an_administrator_previews_explains_and_cleans_up() {
    let node = Node::deployed("");
    let plugin = |words: &str| node.plugin(words, "");
    for (name, labels) in [
        ("old", "{}"),
        ("older", "{}"),
        ("exempt", "agent: 'true'"),
        ("unmatched", "skip: 'true'"),
    ] {
        create(&node, name, labels, pod("{}"));
    }
    let preview = yaml(
        &node
            .plugin("preview -f - -o json", &policy("tenants", &yaml(TENANTS)).to_string())
            .assert_ok(),
    );
    let previewed: Vec<_> = items(&preview["violations"])
        .iter()
        .map(|found| text(&found["pod"]))
        .collect();
    assert_eq!(previewed, ["old", "older"]);
    node.apply_policy("tenants", TENANTS);
    wait_for("the audit", &2, || {
        node.status("tenants")["audit"]["violations"].clone()
    });
    assert_eq!(
        plugin("query /policy:tenants/violation@all/pod/name")
            .assert_ok()
            .lines()
            .collect::<Vec<_>>(),
        previewed
    );

    create(&node, "changed", "{}", pod("{}"));
    says(
        &plugin("debug pod changed").assert_ok(),
        &[
            "tenants/securityContext",
            "leaves allowPrivilegeEscalation unset",
            "matches, and is met",
        ],
    );
    says(&plugin("debug pod exempt").assert_ok(), &["exemption agents covers it"]);
    says(
        &plugin("debug pod unmatched").assert_ok(),
        &["does not match: podSelector fails on the label \"skip\""],
    );
    says(
        &plugin("debug policy tenants").assert_ok(),
        &["Ready=True", "agents covers 1 Pods", "default/older"],
    );
    denials_of_both_replicas_can_be_queried_and_followed(&node);
    completion_works_in_bash_and_through_kubectl(&node);

    // A Pod cannot reach the API, though it reaches the metrics beside it.
    let address = text(&node.replicas()[0]["status"]["podIP"]).to_owned();
    node.kubectl("wait --for=condition=Ready pod/changed").assert_ok();
    node.kubectl(&format!("exec changed -- wget -qO- http://{address}:8080/healthz"))
        .assert_ok();
    says(
        &node
            .kubectl(&format!("exec changed -- wget -qO- http://{address}:8082/graphql"))
            .assert_failed(),
        &["refused"],
    );

    let doomed = "delete /policy:tenants/violation/pod";
    says(&node.plugin(doomed, "n\n").assert_failed(), &["Nothing was deleted"]);
    says(
        &plugin(&format!("{doomed} --yes --kubeconfig {}", onlooker(&node))).assert_failed(),
        &["pods/eviction", "forbidden"],
    );
    node.kubectl("delete pod older").assert_ok();
    create(&node, "older", "{}", pod("{}"));
    says(
        &node.plugin(doomed, "y\n").stderr,
        &["default/old: evicted", "default/older: skipped"],
    );
    wait_for(
        "one Pod to go",
        &"pod/changed\npod/exempt\npod/older\npod/unmatched\n",
        || node.kubectl("get pods -o name").assert_ok(),
    );

    says(
        &plugin("doctor").assert_ok(),
        &["ok   replicas: 2 ready", "trusted for podusher-webhook"],
    );
    node.apply_policy("networks", "features: {networkResources: {namespaceIsolation: false}}");
    node.apply_policy("scheduler", "features: {defaultScheduler: {schedulerName: absent}}");
    let report = plugin("doctor");
    assert_eq!(report.code, Some(1));
    says(
        &report.stdout,
        &[
            "FAIL scheduler absent",
            "WARN network isolation: the policy networks has",
        ],
    );
}

/// The kubeconfig of someone who may inspect and read, and not evict.
fn onlooker(node: &Node) -> String {
    node.kubectl("create clusterrole onlooker --verb=get,list,create --resource=pods,pods/portforward,namespaces,admissionpolicies,validatingwebhookconfigurations").assert_ok();
    node.kubectl("create clusterrolebinding onlooker --clusterrole=onlooker --user=onlooker")
        .assert_ok();
    node.kubeconfig_as("onlooker")
}

fn denials_of_both_replicas_can_be_queried_and_followed(node: &Node) {
    let logs = Process::spawn(
        &mut node.plugin_command("logs --follow --tail=1"),
        node.folder.join("logs.log"),
    );
    let replicas = node.replicas();
    wait("both logs", || {
        replicas
            .iter()
            .all(|replica| logs.log().contains(text(&replica["metadata"]["name"])))
    });
    let authority = node.secret(NAMESPACE, "podusher-webhook-cert", "ca.crt");
    for replica in &replicas {
        // The API server would keep to one replica.
        let direct = Api::at_as(
            &format!("https://{}:9443", text(&replica["status"]["podIP"])),
            "podusher-webhook.podusher-system.svc",
            &authority,
        )
        .with_token_of("podusher", node);
        direct
            .post("/mutate", &podusher_e2e::review(&privileged_pod()))
            .assert_ok();
        let name = text(&replica["metadata"]["name"]);
        wait("the denial in the log", || {
            logs.log()
                .lines()
                .any(|line| line.contains(name) && line.contains("denied"))
        });
    }
    let mut deciders: Vec<_> = node
        .plugin("query /policy:tenants/decision:pod/replica", "")
        .assert_ok()
        .lines()
        .map(str::to_owned)
        .collect();
    deciders.sort();
    assert_eq!(
        deciders,
        replicas
            .iter()
            .map(|replica| text(&replica["metadata"]["name"]))
            .collect::<Vec<_>>()
    );
}

fn completion_works_in_bash_and_through_kubectl(node: &Node) {
    let path = format!(
        "{}:{}",
        binary("kubectl-podusher").with_file_name("").display(),
        std::env::var("PATH").unwrap()
    );
    let typed = "source <(kubectl-podusher completion bash)\nkubectl-podusher query /policy:ten\tviolation@a\tpod\tnamespaceN\t\nexit\n";
    let terminal = run(
        Command::new("script")
            .args(["-qec", "bash --norc -i", "/dev/null"])
            .env("PATH", &path),
        typed,
    )
    .assert_ok();
    says(
        &terminal,
        &["/policy:tenants/violation@all/pod/namespaceName", "default"],
    );
    let through_kubectl = run(
        node.kubectl_command()
            .env("PATH", &path)
            .args(["__complete", "podusher", "debug", "policy", "te"]),
        "",
    )
    .assert_ok();
    assert_eq!(through_kubectl.lines().next(), Some("tenants"));
}
