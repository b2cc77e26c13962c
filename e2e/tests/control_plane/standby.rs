//! The standby. No controller keeps EndpointSlices here, so the tests do.

use podusher_e2e::{
    ControlPlane, MUTATING, NAMESPACE, POLICIES, Reply, items, pod, privileged_pod, says, wait, wait_for,
};
use serde_json::{Value, json};

use crate::generated::Generator;

const IN_TREE: [&str; 2] = [
    "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/podusher",
    "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicybindings/podusher",
];
const STANDING_BY: &str = "{standby: true, features: {securityContext: {}, defaultScheduler: {schedulerName: batch}}}";

fn fails_open(cluster: &ControlPlane) -> bool {
    cluster.get(&format!("{MUTATING}/podusher")).assert_ok()["webhooks"][0]["failurePolicy"] == "Ignore"
}

/// What admission can have changed, less our annotation.
fn outcome(reply: &Reply) -> Option<Value> {
    let mut pod = reply.is_ok().then(|| reply.json())?;
    let mut annotations = pod["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove("podusher.dev/applied");
    Some(json!([annotations, pod["spec"].take()]))
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs MutatingAdmissionPolicy")]
fn whatever_it_admits_is_what_the_webhook_would_have() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--audit-interval=0s"]);
    cluster.set_endpoint_ready(true);
    let mut generator = Generator::new();
    let extra = json!({"standby": true, "features": {"networkResources": null, "images": null}});
    let tenants: Vec<_> = (0..5)
        .map(|number| generator.tenant(&cluster, format!("t{number}"), &extra))
        .collect();
    for policy in tenants.iter().flat_map(|tenant| tenant.snapshot.policies()) {
        cluster.await_reason(policy.name(), "Standby", "InForce");
    }
    let mut requests = Vec::new();
    for tenant in tenants.iter().cycle().take(700) {
        let ((client, _), pod) = (generator.requester(&cluster), generator.pod(0..3));
        let by_webhook = outcome(&client.try_pod(&tenant.name, &pod));
        requests.push((client, &tenant.name, pod, by_webhook));
    }

    drop(operator);
    cluster.set_endpoint_ready(false);
    let plain = generator.pod(0..1);
    wait("the standby", || cluster.try_pod("t0", &plain).is_ok());
    let (mut by_both, mut by_webhook_alone) = (0, 0);
    for (client, namespace, pod, by_webhook) in requests {
        match outcome(&client.try_pod(namespace, &pod)) {
            None => by_webhook_alone += usize::from(by_webhook.is_some()),
            by_standby => {
                assert_eq!(by_standby, by_webhook, "{namespace}: {pod}");
                by_both += 1;
            }
        }
    }
    println!("{by_both} Pods were admitted alike, and {by_webhook_alone} by the webhook alone");
    assert!(by_both > 3 * by_webhook_alone);
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs MutatingAdmissionPolicy")]
fn it_is_repaired_and_goes_with_the_emergency_stop_and_with_its_last_policy() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.set_endpoint_ready(true);
    cluster.apply_policy("p", STANDING_BY);
    cluster.await_reason("p", "Standby", "InForce");
    let owner = cluster.get(&format!("{MUTATING}/podusher")).assert_ok()["metadata"]["uid"].take();
    for (path, edit) in IN_TREE
        .into_iter()
        .zip([json!({"failurePolicy": "Fail"}), json!({"policyName": "other"})])
    {
        let kept = cluster.get(path).assert_ok();
        assert_eq!(kept["metadata"]["ownerReferences"][0]["uid"], owner);
        cluster.patch(path, &json!({"spec": edit})).assert_ok();
        wait_for("a repair", &kept["spec"], || cluster.get(path).json()["spec"].take());
    }

    let await_objects = |status: u16| {
        wait_for("the objects", &[status; 2], || {
            IN_TREE.map(|path| cluster.get(path).status)
        })
    };
    let pause = |value: Value| {
        let patch = json!({"metadata": {"annotations": {"podusher.dev/paused": value}}});
        cluster
            .patch(&format!("/api/v1/namespaces/{NAMESPACE}"), &patch)
            .assert_ok();
    };
    pause("true".into());
    await_objects(404);
    pause(Value::Null);
    await_objects(200);
    cluster.delete(POLICIES).assert_ok();
    await_objects(404);

    // It works after it has come back, and only once no endpoint is ready.
    cluster.apply_policy("p", STANDING_BY);
    cluster.await_reason("p", "Standby", "InForce");
    drop(operator);
    says(
        &cluster.try_pod("default", &pod("{}")).text,
        &["failed calling webhook"],
    );
    cluster.set_endpoint_ready(false);
    wait("the standby", || cluster.try_pod("default", &pod("{}")).is_ok());
    says(
        &cluster.try_pod("default", &privileged_pod()).text,
        &["failed calling webhook"],
    );
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs MutatingAdmissionPolicy")]
fn it_needs_just_the_permissions_that_are_shipped_and_says_when_it_lacks_them() {
    let cluster = ControlPlane::start();
    cluster
        .kubectl("apply -f config/default/rbac.yaml -f config/default/standby-rbac.yaml")
        .assert_ok();
    cluster.kubectl("delete clusterrolebinding operator").assert_ok();
    cluster
        .kubectl("create clusterrolebinding basic --clusterrole=podusher --user=operator")
        .assert_ok();
    cluster
        .kubectl(&format!(
            "-n {NAMESPACE} create rolebinding basic --role=podusher --user=operator"
        ))
        .assert_ok();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("p", STANDING_BY);
    cluster.await_reason("p", "Standby", "Forbidden");
    assert!(!fails_open(&cluster));

    cluster
        .kubectl("create clusterrolebinding more --clusterrole=podusher-standby --user=operator")
        .assert_ok();
    wait("the last permission to be named", || {
        cluster.status("p").to_string().contains("referenced by paramRef")
    });
    cluster.await_reason("p", "Standby", "Forbidden");
    cluster
        .kubectl(&format!(
            "-n {NAMESPACE} create rolebinding more --role=podusher-standby --user=operator"
        ))
        .assert_ok();
    cluster.await_reason("p", "Standby", "InForce");
    assert!(fails_open(&cluster));
    // The standby of a policy that only refuses has nothing to fill.
    cluster.apply_policy("p", "{standby: true, features: {podSecurity: {}}}");
    cluster.await_reason("p", "Standby", "InForce");
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs MutatingAdmissionPolicy")]
fn it_takes_no_gpu_that_only_another_policy_knows() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.set_endpoint_ready(false);
    for (name, pattern) in [("plain", "a100$"), ("intricate", "h10{2}$")] {
        let features = json!({"accelerators": {"resourceRegex": {"nvidia": [pattern]}}});
        cluster.store_policy(name, &json!({"failurePolicy": "Ignore", "features": features}));
    }
    cluster.apply_policy("p", "{standby: true, features: {accelerators: {}}}");
    cluster.await_reason("p", "Standby", "InForce");
    drop(operator);
    says(
        &cluster.try_pod("default", &pod("{}")).text,
        &["NVIDIA_VISIBLE_DEVICES"],
    );
    for model in ["a100", "h100"] {
        let renamed = pod(&format!("resources: {{limits: {{nvidia.com/{model}: 1}}}}"));
        says(&cluster.try_pod("default", &renamed).text, &["failed calling webhook"]);
    }
}

#[test]
fn where_it_cannot_serve_the_policy_works_as_without_it_and_says_why() {
    let mut cluster = ControlPlane::start();
    cluster.stop_serving_mutating_policies();
    let _operator = cluster.operator(&[]);
    let cases = [
        ("plain", STANDING_BY, "NotServed"),
        (
            "warn",
            "{standby: true, mode: Warn, features: {securityContext: {}}}",
            "FailsOpen",
        ),
        (
            "rules",
            "{standby: true, rules: [{name: r, validations: [{expression: 'true'}]}]}",
            "NeedsWebhook",
        ),
        (
            "networks",
            "{standby: true, features: {networkResources: {}}}",
            "NeedsWebhook",
        ),
    ];
    for (name, spec, reason) in cases {
        cluster.apply_policy(name, spec);
        cluster.await_reason(name, "Standby", reason);
    }
    let entries = cluster.get(&format!("{MUTATING}/podusher")).assert_ok();
    assert!(items(&entries["webhooks"]).len() == 1 && !fails_open(&cluster));
    assert_eq!(
        cluster.try_pod("default", &pod("{}")).assert_ok()["spec"]["schedulerName"],
        "batch"
    );
}

#[test]
fn a_pod_that_got_past_the_mutating_webhook_without_its_scheduler_is_denied() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", STANDING_BY);
    let unscheduled = pod("securityContext: {allowPrivilegeEscalation: false}");
    let validate = || {
        cluster
            .direct(&operator)
            .post("/validate", &podusher_e2e::review(&unscheduled))
            .assert_ok()["response"]
            .take()
    };
    says(&validate()["status"].to_string(), &["schedulerName is the default"]);

    cluster.apply_policy(
        "first",
        "{priority: 1, features: {defaultScheduler: {schedulerName: default-scheduler}}}",
    );
    assert_eq!(validate()["allowed"], true);
}
