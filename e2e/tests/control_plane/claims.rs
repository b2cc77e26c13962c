//! Devices by Dynamic Resource Allocation, with the real scheduler and controller manager.

use podusher_e2e::{Api, ControlPlane, Reply, items, only_in, parts, pod, says, wait, wait_for};
use serde_json::{Value, json};

const DRA: &str = "/apis/resource.k8s.io/v1";
const CLAIMS: &str = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
const TEMPLATES: &str = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaimtemplates";
const PODS: &str = "/api/v1/namespaces/default/pods";
const TWO_GPUS: &str =
    "features: {accelerators: {claims: {maxPerPod: 1, classes: [{name: gpu.example, maxDevices: 2}]}}}";

fn gpus(count: u8) -> Value {
    json!({"devices": {"requests": [{"name": "gpus", "exactly": {"deviceClassName": "gpu.example", "count": count}}]}})
}

fn claim(client: &Api, name: &str, count: u8) -> Reply {
    client.post(CLAIMS, &json!({"metadata": {"name": name}, "spec": gpus(count)}))
}

fn template(client: &Api, name: &str, count: u8) -> Reply {
    client.post(
        TEMPLATES,
        &json!({"metadata": {"name": name}, "spec": {"spec": gpus(count)}}),
    )
}

/// `field` says whether `source` is a claim or a template.
fn start_pod(client: &Api, name: &str, field: &str, source: &str) -> Value {
    let mut pod = pod("resources: {claims: [{name: gpus}]}");
    pod["metadata"]["name"] = name.into();
    pod["spec"]["resourceClaims"] = json!([{"name": "gpus", field: source}]);
    client.create_pod("default", &pod).assert_ok()
}

fn allocated_devices(cluster: &Api) -> usize {
    let count = |claim: &Value| items(&claim["status"]["allocation"]["devices"]["results"]).len();
    items(&cluster.get(CLAIMS).assert_ok()["items"]).iter().map(count).sum()
}

fn add_node_with_gpus(cluster: &ControlPlane) {
    cluster.add_node("node");
    let class = json!({"metadata": {"name": "gpu.example"}, "spec": {}});
    cluster.post(&format!("{DRA}/deviceclasses"), &class).assert_ok();
    let devices: Value = (0..16).map(|number| json!({"name": format!("gpu-{number}")})).collect();
    let pool = json!({"name": "node", "generation": 1, "resourceSliceCount": 1});
    let spec = json!({"driver": "gpu.example", "nodeName": "node", "pool": pool, "devices": devices});
    cluster
        .post(
            &format!("{DRA}/resourceslices"),
            &json!({"metadata": {"name": "node"}, "spec": spec}),
        )
        .assert_ok();
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs Kubernetes 1.34")]
fn claims_are_allocated_and_freed_without_a_call_and_no_swap_gains_a_device() {
    let cluster = ControlPlane::start();
    add_node_with_gpus(&cluster);
    let flags = [
        "--controllers=resource-claim-controller,garbagecollector,serviceaccount",
        "--use-service-account-credentials",
    ];
    let _components = [
        cluster.component("kube-controller-manager", &flags),
        cluster.component("kube-scheduler", &[]),
    ];
    let tenant = cluster.tenant_of("default");
    template(&tenant, "older", 8).assert_ok();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", TWO_GPUS);

    claim(&tenant, "named", 2).assert_ok();
    template(&tenant, "two", 2).assert_ok();
    start_pod(&tenant, "by-name", "resourceClaimName", "named");
    start_pod(&tenant, "by-template", "resourceClaimTemplateName", "two");
    wait_for("the allocations", &4, || allocated_devices(&cluster));
    wait("both Pods to be bound", || {
        cluster.get(PODS).text.matches("\"nodeName\":\"node\"").count() == 2
    });
    tenant
        .delete(&format!("{PODS}/by-template?gracePeriodSeconds=0"))
        .assert_ok();
    wait_for("the generated claim to go", &1, || {
        items(&cluster.get(CLAIMS).json()["items"]).len()
    });
    assert!(
        operator
            .probes
            .metric(&["podusher_decisions_total", "webhook=\"referred\""])
            < 1.0
    );

    // A claim or a template that comes after its Pod, or in the place of a smaller one.
    start_pod(&tenant, "early", "resourceClaimName", "late");
    says(&claim(&tenant, "late", 8).denial(), &["8 devices", "at most 2"]);
    let owner = start_pod(&tenant, "earlier", "resourceClaimTemplateName", "late");
    template(&tenant, "late", 8).denial();
    tenant.delete(&format!("{TEMPLATES}/two")).assert_ok();
    template(&tenant, "two", 8).denial();
    // One that is made to look generated.
    let owners = json!([{"apiVersion": "v1", "kind": "Pod", "name": "earlier", "uid": owner["metadata"]["uid"], "controller": true}]);
    let metadata = json!({"name": "forged", "ownerReferences": owners, "annotations": {"resource.kubernetes.io/pod-claim-name": "gpus"}});
    tenant
        .post(CLAIMS, &json!({"metadata": metadata, "spec": gpus(8)}))
        .denial();
    // One that is freed while its Pod runs, or given another allocation by whoever has every right in the namespace.
    tenant
        .patch(&format!("{CLAIMS}/named"), &json!({"metadata": {"finalizers": null}}))
        .denial();
    cluster
        .kubectl("create rolebinding owner --clusterrole=cluster-admin --user=tenant")
        .assert_ok();
    let unreserve = json!({"status": {"reservedFor": null}});
    wait("the status to be guarded", || {
        tenant.patch(&format!("{CLAIMS}/named/status"), &unreserve).is_denied()
    });

    start_pod(&tenant, "greedy", "resourceClaimTemplateName", "older");
    wait("the controller to be denied", || {
        cluster
            .plugin("why pod/greedy", "")
            .stdout
            .contains("FailedResourceClaimCreation")
    });
    let why = cluster.plugin("why pod/greedy", "");
    says(
        &why.stdout,
        &["ResourceClaimTemplate older: ", "8 devices", "wait for a claim"],
    );
    assert_eq!(why.code, Some(1));
    says(
        &cluster.plugin("why pod/early", "").stdout,
        &["ResourceClaim late: it does not exist"],
    );
    says(
        &cluster.plugin("report", "").assert_ok(),
        &["ResourceClaimTemplate default/older"],
    );
    wait_for("the audit", &json!(1), || {
        cluster.status("p")["audit"]["deniedClaims"].take()
    });
    assert_eq!(allocated_devices(&cluster), 2);
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs Kubernetes 1.34")]
fn an_outage_refuses_just_the_claims_that_are_denied() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let parts = parts("referred");
    let mut trials = Vec::new();
    for (settings, number) in items(&parts["claimSettings"]).iter().zip(0..) {
        let namespace = format!("n{number}");
        cluster.namespace(&namespace, &json!({"resource.kubernetes.io/admin-access": "true"}));
        let spec = json!({"match": only_in(&namespace), "features": {"accelerators": settings}});
        cluster.apply_policy(&namespace, &spec.to_string());
        for devices in items(&parts["claims"]) {
            let spec = json!({"devices": devices});
            trials.push((
                format!("{DRA}/namespaces/{namespace}/resourceclaimtemplates?dryRun=All"),
                json!({"spec": spec}),
            ));
            trials.push((format!("{DRA}/namespaces/{namespace}/resourceclaims?dryRun=All"), spec));
        }
    }
    let write =
        |(path, spec): &(String, Value)| cluster.post(path, &json!({"metadata": {"name": "claim"}, "spec": spec}));
    let by_webhook: Vec<_> = trials.iter().map(write).collect();
    drop(operator);
    for (trial, by_webhook) in trials.iter().zip(&by_webhook) {
        assert!(by_webhook.is_ok() || by_webhook.is_denied(), "{}", by_webhook.text);
        assert_eq!(write(trial).is_ok(), by_webhook.is_ok(), "{trial:?}");
    }
    assert!(by_webhook.iter().any(Reply::is_ok) && by_webhook.iter().any(Reply::is_denied));
}
