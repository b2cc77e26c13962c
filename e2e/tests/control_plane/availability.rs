//! What happens while the operator, or the API server, is down.

use podusher_e2e::{ControlPlane, Load, NAMESPACE, free_port, pod, privileged_pod, says, wait, wait_for};
use serde_json::{Value, json};

use crate::GUARD;

#[test]
fn no_violating_pod_is_admitted_while_the_operator_is_killed_and_restarted() {
    let cluster = ControlPlane::start();
    let mut operator = cluster.operator(&["--enable-leader-election"]);
    cluster.apply_policy("p", GUARD);
    let load = Load::start(&cluster, "default");
    for _ in 0..4 {
        let port = operator.port;
        drop(operator);
        assert!(!cluster.try_pod("default", &pod("{}")).is_ok());
        operator = cluster.spawn_operator(port, port, &["--enable-leader-election"]);
        load.await_progress();
    }
    assert_eq!(load.finish().escaped, 0);
}

#[test]
fn while_the_operator_is_down_only_what_it_guards_is_blocked() {
    let cluster = ControlPlane::start();
    let mut operator = cluster.operator(&["--protected-namespaces=kube-system,infra-*"]);
    for name in ["kube-system", "infra-dns", NAMESPACE, "guarded"] {
        cluster.namespace(name, &Value::Null);
        cluster
            .patch(
                &format!("/api/v1/namespaces/{name}"),
                &json!({"metadata": {"labels": {"guard": "on"}}}),
            )
            .assert_ok();
    }
    cluster.create_pod("guarded", &pod("{}")).assert_ok();
    cluster.apply_policy(
        "enforce",
        &format!("{{match: {{namespaceSelector: {{matchLabels: {{guard: 'on'}}}}}}, {GUARD}}}"),
    );
    cluster.apply_policy("warn", &format!("{{mode: Warn, {GUARD}}}"));

    operator.signal("TERM");
    wait("readiness to go", || !operator.probes.get("/readyz").is_ok());
    cluster.try_pod("guarded", &privileged_pod()).denial();
    assert_eq!(operator.process.finish(), Some(0));

    says(
        &cluster.try_pod("guarded", &pod("{}")).text,
        &["failed calling webhook"],
    );
    for name in ["kube-system", "infra-dns", NAMESPACE, "default"] {
        cluster.try_pod(name, &privileged_pod()).assert_ok();
    }
    let update = |patch: Value| cluster.patch("/api/v1/namespaces/guarded/pods/pod?dryRun=All", &patch);
    update(json!({"metadata": {"labels": {"a": "b"}, "annotations": {"k8s.v1.cni.cncf.io/network-status": "[]"}}}))
        .assert_ok();
    says(
        &update(json!([{"op": "add", "path": "/spec/containers/0/image", "value": "b"}])).text,
        &["failed calling webhook"],
    );
    cluster.store_policy("still-editable", &json!({}));
}

#[test]
fn a_frozen_leader_is_replaced_and_does_no_harm_when_it_thaws() {
    let cluster = ControlPlane::start();
    let port = free_port();
    let frozen = cluster
        .spawn_operator(free_port(), port, &["--enable-leader-election"])
        .ready();
    let other = cluster
        .spawn_operator(port, port, &["--enable-leader-election"])
        .ready();
    let leaders = || [&frozen, &other].map(|replica| replica.probes.metric(&["podusher_leader"]) > 0.0);
    assert_eq!(leaders(), [true, false]);

    frozen.signal("STOP");
    cluster.apply_policy("p", GUARD);
    let load = Load::start(&cluster, "default");
    frozen.signal("CONT");
    wait_for("both replicas", &"2/2", || cluster.status("p")["replicas"].take());
    assert_eq!(leaders(), [false, true]);
    load.assert_flawless();
}

#[test]
fn a_replica_that_has_lost_the_api_server_for_a_minute_stops_answering_until_it_is_back() {
    let mut cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let direct = cluster.direct(&operator);
    cluster.stop_apiserver();
    assert!(direct.post("/mutate", &podusher_e2e::review(&pod("{}"))).is_ok());
    wait_for("readiness to go", &503, || operator.probes.get("/readyz").status);
    assert_eq!(direct.post("/mutate", &podusher_e2e::review(&pod("{}"))).status, 503);
    assert!(operator.probes.get("/healthz").is_ok());

    cluster.restart_apiserver();
    cluster.apply_policy("p", "features: {defaultScheduler: {schedulerName: batch}}");
    assert_eq!(
        cluster.try_pod("default", &privileged_pod()).assert_ok()["spec"]["schedulerName"],
        "batch"
    );
}
