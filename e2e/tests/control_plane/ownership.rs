//! The operator keeps what it owns, and otherwise keeps quiet.

use podusher_e2e::{ControlPlane, MUTATING, NAMESPACE, VALIDATING, wait, wait_for, yaml};
use serde_json::{Value, json};

use crate::GUARD;

/// An object, less what the API server assigns.
fn substance(mut object: Value) -> Value {
    json_patch::merge(
        &mut object,
        &json!({"metadata": null, "status": null, "spec": {"clusterIP": null, "clusterIPs": null}}),
    );
    object
}

#[test]
fn edits_and_deletions_are_repaired() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let webhook_edits = [
        "[{op: replace, path: /webhooks/0/failurePolicy, value: Ignore}]",
        "[{op: add, path: /webhooks/0/matchConditions, value: [{name: never, expression: 'false'}]}]",
        "[{op: add, path: /webhooks/0/objectSelector, value: {matchLabels: {a: b}}}]",
        "[{op: remove, path: /webhooks/0}]",
    ];
    let service_edits = [
        "spec: {selector: {extra: label}}",
        "spec: {type: NodePort}",
        "spec: {publishNotReadyAddresses: true}",
    ];
    let secret_edits = [
        "data: {ca.key: bm8=}",
        "data: {extra: bm8=}",
        "data: null",
        "immutable: true",
    ];
    let owned = [
        (format!("{MUTATING}/podusher"), &webhook_edits[..]),
        (format!("{VALIDATING}/podusher"), &webhook_edits),
        (
            format!("/api/v1/namespaces/{NAMESPACE}/services/podusher-webhook"),
            &service_edits,
        ),
        (
            format!("/api/v1/namespaces/{NAMESPACE}/secrets/podusher-webhook-cert"),
            &secret_edits,
        ),
    ];
    for (path, edits) in owned {
        let original = substance(cluster.get(&path).assert_ok());
        for edit in edits {
            assert_ne!(substance(cluster.patch(&path, &yaml(edit)).assert_ok()), original);
            wait_for(edit, &original, || substance(cluster.get(&path).json()));
        }
        cluster.delete(&path).assert_ok();
        wait_for(&path, &original, || substance(cluster.get(&path).json()));
    }
}

#[test]
fn an_idle_operator_writes_only_its_lease() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&["--enable-leader-election"]);
    cluster.apply_policy("p", GUARD);
    wait("the last Event", || {
        cluster.operator_requests().contains(&"create events".to_owned())
    });
    wait("the audit", || cluster.status("p")["audit"].is_object());
    // AKS adds this to every webhook.
    let term = yaml("{key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}");
    let patch = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": term}]);
    cluster.patch(&format!("{MUTATING}/podusher"), &patch).assert_ok();

    let start = cluster.operator_requests().len();
    let since = || cluster.operator_requests().split_off(start);
    wait("several renewals", || {
        since().iter().filter(|request| *request == "update leases").count() >= 5
    });
    let others: Vec<_> = since()
        .into_iter()
        .filter(|request| !request.starts_with("watch") && !request.ends_with("leases"))
        .collect();
    assert_eq!(others, [""; 0]);
}

/// Helm 4 applies on the server's side, where the fields still belong to kubectl.
#[test]
fn helm_adopts_the_crd_that_kubectl_applied_and_keeps_its_policies() {
    let cluster = ControlPlane::start();
    let released = podusher_e2e::release::V0_2.path("crd.yaml");
    cluster.kubectl(&format!("apply -f {}", released.display())).assert_ok();
    cluster.store_policy("kept", &podusher_e2e::yaml(GUARD));
    let install = |flags: &str| {
        let mut helm = std::process::Command::new(podusher_e2e::tool("helm"));
        helm.args([
            "install",
            "podusher",
            "config/helm",
            "--namespace=adopting",
            "--create-namespace",
        ]);
        helm.args(flags.split_whitespace())
            .env("KUBECONFIG", &cluster.kubeconfig);
        podusher_e2e::run(helm.current_dir(podusher_e2e::repository("")), "")
    };
    podusher_e2e::says(&install("").assert_failed(), &["cannot be imported"]);
    install("--take-ownership --force-conflicts").assert_ok();
    podusher_e2e::says(
        &cluster
            .kubectl("get crd admissionpolicies.podusher.dev -o json")
            .assert_ok(),
        &["denyOnly"],
    );
    cluster.kubectl("get admpol kept").assert_ok();
}
