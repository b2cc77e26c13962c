//! What the author of a workload hears when applying it, and can find out later.

use podusher_e2e::{ControlPlane, Reply, VALIDATING, deployment, pod, privileged_pod, says, wait, yaml};
use serde_json::{Value, json};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const DENY: &str =
    "{workloads: {action: Deny}, help: 'https://wiki.example.com/gpus', features: {securityContext: {}}}";

fn try_deployment(cluster: &ControlPlane, pod: &Value) -> Reply {
    cluster.post(&format!("{DEPLOYMENTS}?dryRun=All"), &deployment("web", pod))
}

fn warnings(reply: &Reply) -> String {
    reply.assert_ok();
    reply.warnings.join("\n")
}

#[test]
fn a_bad_workload_is_warned_of_or_refused_and_can_always_be_wound_down() {
    let cluster = ControlPlane::start();
    cluster
        .post(DEPLOYMENTS, &deployment("old", &privileged_pod()))
        .assert_ok();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", crate::GUARD);
    says(
        &warnings(&try_deployment(&cluster, &privileged_pod())),
        &["spec.template: policy \"p\" would deny the Pods: container \"main\" sets securityContext.privileged"],
    );
    let plain = try_deployment(&cluster, &pod("{}"));
    assert_eq!(warnings(&plain), "");
    assert!(!plain.text.contains("allowPrivilegeEscalation"));

    cluster.apply_policy("p", DENY);
    let denial = try_deployment(&cluster, &privileged_pod()).denial();
    assert!(denial.ends_with("https://wiki.example.com/gpus"), "{denial}");
    let old = format!("{DEPLOYMENTS}/old");
    for change in [
        "spec: {replicas: 0}",
        "spec: {paused: true}",
        "metadata: {labels: {a: b}}",
    ] {
        assert_eq!(warnings(&cluster.patch(&old, &yaml(change))), "");
    }
    cluster
        .patch(&old, &yaml("spec: {template: {metadata: {annotations: {a: b}}}}"))
        .denial();
    let mut owned = deployment("owned", &privileged_pod());
    owned["metadata"]["ownerReferences"] =
        yaml("[{apiVersion: apps/v1, kind: StatefulSet, name: a, uid: a, controller: true}]");
    assert_eq!(warnings(&cluster.post(DEPLOYMENTS, &owned)), "");
    cluster.delete(&old).assert_ok();

    cluster.apply_policy(
        "p",
        "{mode: Audit, workloads: {action: Deny}, features: {securityContext: {}}}",
    );
    assert_eq!(warnings(&try_deployment(&cluster, &privileged_pod())), "");
    let metrics = ["policy_denials_total", "workload_warnings_total"].map(|name| operator.probes.metric(&[name]));
    assert_eq!(json!(metrics), json!([2.0, 1.0]));
    // Without a replica to ask, nothing may pass for "none".
    let unaided = cluster.plugin("debug policy p", "").assert_ok();
    says(
        &unaided,
        &[
            "Namespaces: unknown",
            "Violations: unknown",
            "Recent decisions: unknown",
        ],
    );
    let decisions = cluster.plugin(&format!("--inspect={} debug policy p", operator.inspection()), "");
    says(&decisions.assert_ok(), &["default/Deployment web denied"]);

    cluster.apply_policy("p", DENY);
    drop(operator);
    try_deployment(&cluster, &privileged_pod()).assert_ok();
    assert!(!cluster.try_pod("default", &privileged_pod()).is_ok());
}

#[test]
fn a_template_is_judged_with_the_defaults_of_its_namespace() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let rule = "object.spec.containers.all(c, c.resources.?limits.?memory.hasValue())";
    let rules = json!([{"name": "memory", "validations": [{"expression": rule, "message": "limit its memory"}]}]);
    cluster.apply_policy(
        "p",
        &json!({"workloads": {"action": "Deny"}, "rules": rules}).to_string(),
    );
    says(&try_deployment(&cluster, &pod("{}")).denial(), &["limit its memory"]);

    let range = yaml("{metadata: {name: d}, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}");
    cluster
        .post("/api/v1/namespaces/default/limitranges", &range)
        .assert_ok();
    assert_eq!(warnings(&try_deployment(&cluster, &pod("{}"))), "");
}

#[test]
fn a_workload_past_the_limits_is_admitted_and_told_so() {
    let cluster = ControlPlane::start();
    cluster.install_kind("ray.io", "v1", "RayCluster");
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", DENY);
    let apply = |groups: Vec<Value>| {
        let spec = json!({"workerGroupSpecs": groups});
        let object = json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "r"}, "spec": spec});
        warnings(&cluster.post("/apis/ray.io/v1/namespaces/default/rayclusters?dryRun=All", &object))
    };
    let group = |containers: usize| json!({"template": {"spec": {"containers": vec![json!({}); containers]}}});
    says(&apply(vec![group(1); 300]), &["checks only 256 templates"]);
    says(
        &apply(vec![group(20_000)]),
        &["workerGroupSpecs[0].template", "over 10,000 values"],
    );
}

#[test]
fn an_exempt_pod_is_recorded_and_a_denial_names_the_exemption_that_expired() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let expiring = |year: u16| {
        let exemption = format!("{{name: e, from: ['*'], namespaces: [default], expires: '{year}-01-01T00:00:00Z'}}");
        cluster.apply_policy("p", &format!("{{exemptions: [{exemption}], {}}}", crate::GUARD));
    };
    expiring(2099);
    let annotation = |pod: &Value| {
        let reply = cluster.direct(&operator).post("/validate", &podusher_e2e::review(pod));
        reply.assert_ok()["response"]["auditAnnotations"]["exempted"].clone()
    };
    assert_eq!(annotation(&privileged_pod()), "p/e");
    assert_eq!(
        annotation(&pod("securityContext: {allowPrivilegeEscalation: false}")),
        Value::Null
    );
    let query = format!("--inspect={} query /policy:p/decision/exempted", operator.inspection());
    assert_eq!(cluster.plugin(&query, "").assert_ok(), "p/e\n");
    says(
        &operator.probes.get("/metrics").text,
        &["exemption_expiry_timestamp_seconds{policy=\"p\",exemption=\"e\"} 4070908800"],
    );

    expiring(2020);
    let denial = cluster.try_pod("default", &privileged_pod()).denial();
    says(&denial, &["the exemption \"e\" expired at 2020-01-01T00:00:00Z"]);
}

#[test]
fn check_and_why_show_what_quotas_and_policies_do() {
    let cluster = ControlPlane::start();
    let _manager = cluster.component("kube-controller-manager", &["--controllers=deployment,replicaset"]);
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", crate::GUARD);
    says(
        &cluster.get(&format!("{VALIDATING}/podusher")).text,
        &["workloads.podusher.dev"],
    );
    let check = |object: &Value| cluster.plugin("check -f -", &object.to_string());

    let changed = check(&deployment("web", &pod("{}"))).assert_ok();
    says(
        &changed,
        &[
            "Deployment default/web: changed",
            "+      allowPrivilegeEscalation: false",
        ],
    );
    assert!(!changed.contains("kube-api-access"), "{changed}");
    // A Pod that runs already is no conflict.
    let sound = pod("securityContext: {allowPrivilegeEscalation: false}");
    cluster.create_pod("default", &sound).assert_ok();
    says(&check(&sound).assert_ok(), &["Pod default/pod: admitted"]);

    cluster
        .post(DEPLOYMENTS, &deployment("bad", &privileged_pod()))
        .assert_ok();
    cluster.post(DEPLOYMENTS, &deployment("good", &sound)).assert_ok();
    wait("an Event", || {
        cluster.plugin("why deploy/bad", "").stdout.contains("FailedCreate")
    });
    let why = cluster.plugin("why Deployment.apps/bad", "");
    says(
        &why.stdout,
        &[
            "has no Pods",
            "ReplicaSet bad-",
            "privileged=true",
            "Its Pods are refused",
        ],
    );
    assert_eq!(why.code, Some(1));
    wait("a Pod", || {
        cluster
            .plugin("why deployments/good", "")
            .assert_ok()
            .contains("1 Pending")
    });
    says(
        &cluster.plugin("why deployments/good", "").assert_ok(),
        &["Warning Events: none"],
    );
    says(
        &cluster.plugin("why deplyment/good", "").assert_failed(),
        &["no namespaced kind \"deplyment\""],
    );

    let quota = yaml("{metadata: {name: none}, spec: {hard: {pods: 0}}}");
    let quotas = "/api/v1/namespaces/default/resourcequotas";
    cluster.post(quotas, &quota).assert_ok();
    cluster
        .patch(
            &format!("{quotas}/none/status"),
            &yaml("status: {hard: {pods: 0}, used: {pods: 2}}"),
        )
        .assert_ok();
    wait("the quota", || check(&sound).stdout.contains("exceeded quota"));

    let nobody = format!("--kubeconfig={}", cluster.kubeconfig_as("nobody"));
    let refused = cluster.plugin(&format!("{nobody} check -f -"), &sound.to_string());
    says(&refused.stderr, &["needs create on pods", "kubectl podusher test"]);
    assert_eq!(refused.code, Some(2));
}

#[test]
fn a_workload_of_many_templates_is_checked_whole_beside_costly_policies_that_are_not_enforced() {
    let cluster = ControlPlane::start();
    cluster.install_ray_crd();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    for number in 0..5 {
        cluster.store_policy(&format!("trial{number}"), &podusher_e2e::heavy::costly_trial());
    }
    cluster.apply_policy("p", "{features: {securityContext: {}}, workloads: {action: Deny}}");
    cluster.await_all_ready();
    let reply = cluster.post(
        podusher_e2e::heavy::RAY_CLUSTERS,
        &podusher_e2e::heavy::ray_cluster(40, 1),
    );
    says(&reply.denial(), &["workerGroupSpecs[39]", "privileged"]);
}
