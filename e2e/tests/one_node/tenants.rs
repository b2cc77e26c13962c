//! A tenant with only the role `edit` in one namespace.

use podusher_e2e::{NAMESPACE, deployment, pod, privileged_pod, says, wait};

use crate::cluster::{GUARDS, Node};

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn a_tenant_hears_of_a_denial_and_finds_its_cause_unaided() {
    let node = Node::deployed("");
    node.install_kind("openreports.io", "v1alpha1", "Report");
    node.kubectl("create rolebinding tenant --clusterrole=edit --user=tenant")
        .assert_ok();
    let mut older = privileged_pod();
    older["spec"]["schedulerName"] = "none".into();
    node.create_pod("default", &older).assert_ok();
    // The rule has the operator read the namespace's defaults, with its own rights.
    let rule = "{name: r, validations: [{expression: '!has(object.spec.hostname)'}]}";
    node.apply_policy("guards", &format!("{{rules: [{rule}], {GUARDS}}}"));
    let tenant = format!("--kubeconfig={}", node.kubeconfig_as("tenant"));
    let kubectl = |words: &str, input: &str| node.kubectl_with(&format!("{tenant} {words}"), input);
    let plugin = |words: &str, input: &str| node.plugin(&format!("{tenant} {words}"), input);

    let mut bad = privileged_pod();
    bad["spec"]["hostname"] = "host".into();
    let bad = deployment("train", &bad).to_string();
    let applied = kubectl("apply -f -", &bad);
    says(&applied.stdout, &["created"]);
    says(
        &applied.stderr,
        &["would deny the Pods: container", "would deny the Pods: rule"],
    );

    let checked = plugin("check -f -", &bad);
    assert_eq!(checked.code, Some(1));
    says(
        &checked.stdout,
        &["Deployment default/train: denied", "privileged=true"],
    );
    let good = deployment("serve", &pod("{}")).to_string();
    says(&plugin("check -f -", &good).assert_ok(), &["changed", "value: void"]);

    wait("an Event", || {
        plugin("why deployment/train", "").stdout.contains("FailedCreate")
    });
    says(
        &plugin("why deployment/train", "").stdout,
        &["ReplicaSet train-", "[2] policy", "Its Pods are refused"],
    );
    wait("the Report", || {
        kubectl("get reports podusher -o yaml", "")
            .stdout
            .contains("result: fail")
    });
    for command in ["report", "debug pod pod", "query /policy", "doctor", "logs"] {
        says(
            &plugin(command, "").assert_failed(),
            &["This command needs", "kubectl podusher why"],
        );
    }

    let scale = |replicas: u8| {
        node.kubectl(&format!(
            "-n {NAMESPACE} scale deployment/podusher --replicas={replicas}"
        ))
    };
    scale(0).assert_ok();
    wait("no replica", || node.replicas().is_empty());
    kubectl("apply -f -", &good).assert_ok();
    kubectl("delete deployment train serve", "").assert_ok();
    scale(2).assert_ok();
    node.kubectl("delete crd reports.openreports.io").assert_ok();
    node.await_replicas();
}
