//! Only the API server is answered, and that never costs it a request.

use podusher_e2e::{
    ControlPlane, Load, MUTATING, NAMESPACE, Replica, free_port, pod, privileged_pod, review, says, text, wait,
};
use serde_json::json;

use crate::GUARD;

fn url(cluster: &ControlPlane) -> String {
    text(&cluster.get(&format!("{MUTATING}/podusher")).json()["webhooks"][0]["clientConfig"]["url"]).to_owned()
}

fn registered_token(cluster: &ControlPlane) -> String {
    url(cluster).rsplit('/').next().unwrap().to_owned()
}

fn status(cluster: &ControlPlane, replica: &Replica, path: &str) -> u16 {
    cluster.stranger(replica).post(path, &review(&pod("{}"))).status
}

#[test]
fn a_stranger_is_refused_and_so_is_a_token_that_an_outage_has_shown() {
    let (cluster, port) = (ControlPlane::start(), free_port());
    let start = || {
        cluster
            .spawn_operator(port, port, &["--enable-leader-election", "--log-level=debug"])
            .ready()
    };
    let operator = start();
    cluster.apply_policy("p", GUARD);
    let for_conversions = cluster.certificate_file("conversion-token");
    for path in [
        "/mutate",
        "/validate-policy",
        &format!("/mutate/{}", "0".repeat(32)),
        &format!("/mutate/{for_conversions}"),
    ] {
        assert_eq!(status(&cluster, &operator, path), 403, "{path}");
    }

    drop(operator);
    let shown = registered_token(&cluster);
    says(
        &cluster.try_pod("default", &privileged_pod()).text,
        &["failed calling webhook", &shown],
    );
    let operator = start();
    let path = format!("/mutate/{shown}");
    assert_eq!(status(&cluster, &operator, &path), 200);
    wait("the shown token to be refused", || {
        cluster.try_pod("default", &privileged_pod()).denial();
        status(&cluster, &operator, &path) == 403
    });
    let outputs = [operator.log(), operator.probes.get("/metrics").text].concat();
    assert!(!outputs.contains(&shown) && !outputs.contains(&registered_token(&cluster)));
    assert_eq!(cluster.certificate_file("conversion-token"), for_conversions);
}

#[test]
fn paths_are_bare_only_while_a_replica_of_the_former_release_lives() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let is_bare = || registered_token(&cluster).starts_with("revision-");
    assert!(!is_bare());

    let now = jiff::Timestamp::now();
    let annotations = json!({
        "podusher.dev/replicas": json!({"old": {"revision": null, "renewed": now}}).to_string(),
        "podusher.dev/details": json!({"old": {"level": 1, "needs": {}, "renewed": now}}).to_string(),
    });
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/podusher");
    cluster
        .patch(&lease, &json!({"metadata": {"annotations": annotations}}))
        .assert_ok();
    wait("bare paths", is_bare);
    cluster.try_pod("default", &privileged_pod()).denial();
    let newer = json!({"apiVersion": "podusher.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": "newer"},
        "spec": {"features": {"podSecurity": {"version": "v1.36"}}}});
    says(
        &cluster.post(podusher_e2e::POLICIES, &newer).denial(),
        &["v1.36", "Finish the upgrade"],
    );

    wait("tokens, once that replica is silent", || !is_bare());
    cluster.post(podusher_e2e::POLICIES, &newer).assert_ok();
    wait("bare paths to be refused", || {
        status(&cluster, &operator, "/mutate") == 403
    });
}

#[test]
fn a_restart_of_the_api_server_and_the_emergency_stop_leave_every_replica_with_the_token() {
    let (mut cluster, front) = (ControlPlane::start(), free_port());
    let replicas = [(); 3].map(|()| {
        cluster
            .spawn_operator(free_port(), front, &["--enable-leader-election"])
            .ready()
    });
    let _balancer = cluster.balance(front, &replicas.each_ref());
    cluster.apply_policy("p", GUARD);

    cluster.restart_apiserver();
    let load = Load::start(&cluster, "default");
    for (paused, reason) in [(json!("true"), "Paused"), (json!(null), "InForce")] {
        let patch = json!({"metadata": {"annotations": {"podusher.dev/paused": paused}}});
        cluster
            .patch(&format!("/api/v1/namespaces/{NAMESPACE}"), &patch)
            .assert_ok();
        cluster.await_reason("p", "Ready", reason);
    }
    load.await_progress();
    assert_eq!(load.finish().failures, [""; 0]);
    for replica in &replicas {
        assert!(!replica.probes.get("/metrics").text.contains(r#"code="403""#));
    }
}

#[test]
fn no_request_fails_through_twenty_renewals_and_a_change_of_leader() {
    let (cluster, front) = (ControlPlane::start(), free_port());
    let start = || {
        cluster
            .spawn_operator(free_port(), front, &["--enable-leader-election"])
            .ready()
    };
    let mut leader = Some(start());
    let replicas = [start(), start(), start()];
    // It takes no calls, and each time that one such drops out the token is renewed.
    let mut spare = start();
    let _balancer = cluster.balance(front, &replicas.each_ref());
    cluster.apply_policy("p", GUARD);
    let load = Load::start(&cluster, "default");

    for renewal in 0..20 {
        let leaving = match leader.take_if(|_| renewal == 10) {
            Some(leader) => leader,
            None => std::mem::replace(&mut spare, start()),
        };
        let before = registered_token(&cluster);
        leaving.signal("INT");
        wait("a new token", || registered_token(&cluster) != before);
    }
    load.assert_flawless();
}
