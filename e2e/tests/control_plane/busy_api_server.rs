//! An API server that is busy, slow, or out of one replica's reach. A relay in front of the real one makes it so.

use std::time::Duration;

use podusher_e2e::{
    ControlPlane, MUTATING, Relay, Replica, Treatment, free_port, pod, privileged_pod, says, wait, wait_for,
};
use serde_json::json;

use crate::GUARD;

fn only_replica(cluster: &ControlPlane) -> (Relay, Replica) {
    let (relay, port) = (Relay::start(cluster), free_port());
    let replica = cluster.operator_behind(&relay, port, port);
    (relay, replica)
}

#[test]
fn a_lookup_that_is_throttled_waits_as_it_is_told_and_the_pod_is_admitted() {
    let cluster = ControlPlane::start();
    let (relay, _operator) = only_replica(&cluster);
    let node = json!({"metadata": {"name": "gpu"}, "status": {"capacity": {"nvidia.com/gpu": "8"}}});
    cluster.post("/api/v1/nodes", &node).assert_ok();
    cluster.apply_policy("p", "features: {nvidiaGpuEnv: {}}");
    let mut pinned = pod("resources: {limits: {nvidia.com/gpu: 1}}");
    pinned["spec"]["nodeName"] = "gpu".into();

    let mut has_throttled = false;
    relay.treat(move |request| {
        if has_throttled || !request.path.ends_with("/nodes/gpu") {
            return Treatment::Pass;
        }
        has_throttled = true;
        Treatment::Throttle
    });
    cluster.try_pod("default", &pinned).assert_ok();
    let lookups = relay.times_of("GET", "/nodes/gpu");
    assert!(lookups[1] - lookups[0] >= Duration::from_secs(1));
}

#[test]
fn throttled_watches_keep_their_cache_and_resume_and_a_new_list_starts_no_audit() {
    let cluster = ControlPlane::start();
    let (relay, _operator) = only_replica(&cluster);
    cluster.apply_policy("p", GUARD);
    wait("the audit", || cluster.status("p")["audit"].is_object());
    let throttle_watches = || {
        relay.treat(|request| {
            if request.verb == "watch" {
                Treatment::Throttle
            } else {
                Treatment::Pass
            }
        });
        relay.hang_up();
    };
    let lists = |resource: &str| relay.times_of("GET", resource).len();

    // A long spell: the watches give up and list again.
    throttle_watches();
    wait("a new list", || {
        cluster.try_pod("default", &privileged_pod()).denial();
        lists("/admissionpolicies") > 0 && lists("/namespaces") > 0
    });
    let attempts = relay.times_of("watch", "/admissionpolicies");
    assert!(
        attempts
            .windows(2)
            .take(5)
            .all(|pair| pair[1] - pair[0] >= Duration::from_secs(1))
    );
    wait("more attempts", || {
        relay.times_of("watch", "/admissionpolicies").len() > attempts.len() + 2
    });
    assert_eq!((lists("/namespaces/default"), lists("/pods")), (0, 0));
    relay.treat(|_| Treatment::Pass);
    cluster.apply_policy("p", &format!("{{priority: 1, {GUARD}}}"));

    // A short one: a change that is made meanwhile arrives by the resumed watch.
    throttle_watches();
    wait("an attempt to resume", || {
        !relay.times_of("watch", "/admissionpolicies").is_empty()
    });
    cluster.store_policy(
        "new",
        &json!({"features": {"defaultScheduler": {"schedulerName": "batch"}}}),
    );
    assert_eq!(lists("/admissionpolicies"), 0);
    relay.treat(|_| Treatment::Pass);
    cluster.await_reason("new", "Ready", "InForce");
    assert_eq!(lists("/admissionpolicies"), 0);
}

#[test]
fn a_new_policy_becomes_ready_though_every_request_takes_seconds() {
    let cluster = ControlPlane::start();
    let (relay, front) = (Relay::start(&cluster), free_port());
    let replicas = [(); 2].map(|()| cluster.operator_behind(&relay, free_port(), front));
    let _balancer = cluster.balance(front, &replicas.each_ref());
    relay.treat(|_| Treatment::Delay(Duration::from_millis(3500)));
    relay.hang_up();
    wait("several slow renewals", || {
        relay.times_of("PUT", "/leases/podusher").len() >= 4
    });

    cluster.apply_policy("p", GUARD);
    for _ in &replicas {
        cluster.try_pod("default", &privileged_pod()).denial();
    }
}

#[test]
fn a_replica_that_cannot_write_serves_and_one_that_is_cut_off_admits_nothing_that_a_ready_policy_forbids() {
    let cluster = ControlPlane::start();
    let (relay, front) = (Relay::start(&cluster), free_port());
    let leader = cluster
        .spawn_operator(free_port(), front, &["--enable-leader-election"])
        .ready();
    let other = cluster.operator_behind(&relay, free_port(), front);
    let _balancer = cluster.balance(front, &[&leader, &other]);

    relay.treat(|request| {
        if matches!(&*request.verb, "GET" | "watch") {
            Treatment::Pass
        } else {
            Treatment::Forbid
        }
    });
    cluster.apply_policy("first", "features: {defaultScheduler: {schedulerName: batch}}");
    wait_for("it to drop out of the Lease", &"1/1", || {
        cluster.status("first")["replicas"].take()
    });
    for _ in 0..4 {
        assert_eq!(
            cluster.try_pod("default", &privileged_pod()).assert_ok()["spec"]["schedulerName"],
            "batch"
        );
    }

    relay.treat(|_| Treatment::Drop);
    relay.hang_up();
    cluster.apply_policy("guard", GUARD);
    let answers: String = (0..4)
        .map(|_| cluster.try_pod("default", &privileged_pod()))
        .map(|reply| {
            assert!(!reply.is_ok());
            reply.text
        })
        .collect();
    says(
        &answers,
        &["denied the request", "this replica has not loaded the latest policies"],
    );

    relay.treat(|_| Treatment::Pass);
    relay.hang_up();
    wait("both to answer", || {
        (0..4).all(|_| cluster.try_pod("default", &privileged_pod()).is_denied())
    });
}

#[test]
fn a_new_leader_whose_watch_has_stalled_leaves_the_entries_of_a_ready_policy_alone() {
    let cluster = ControlPlane::start();
    let (relay, front) = (Relay::start(&cluster), free_port());
    let leader = cluster
        .spawn_operator(free_port(), front, &["--enable-leader-election"])
        .ready();
    let stalled = cluster.operator_behind(&relay, free_port(), front);
    let _balancer = cluster.balance(front, &[&stalled]);
    let stall_policies = |on_writes: Treatment| {
        relay.treat(move |request| match &*request.verb {
            "watch" if request.path.ends_with("/admissionpolicies") => Treatment::Delay(Duration::from_mins(10)),
            "GET" | "watch" => Treatment::Pass,
            _ => on_writes,
        });
    };
    // Out of the Lease, it does not keep the policy from turning Ready.
    stall_policies(Treatment::Forbid);
    relay.hang_up();
    cluster.apply_policy("guard", GUARD);
    let entries = || cluster.get(&format!("{MUTATING}/podusher")).assert_ok()["webhooks"].take();
    let registered = entries();
    assert_eq!(registered[0]["name"], "pods.podusher.dev");

    drop(leader);
    stall_policies(Treatment::Pass);
    wait("it to lead, and to find twice that it is behind", || {
        relay.times_of("GET", "/admissionpolicies").len() >= 2
    });
    assert_eq!(entries(), registered);
    assert!(!cluster.try_pod("default", &privileged_pod()).is_ok());

    relay.treat(|_| Treatment::Pass);
    relay.hang_up();
    wait("it to catch up", || {
        cluster.try_pod("default", &privileged_pod()).is_denied()
    });
}

#[test]
fn an_audit_that_outlasts_its_lists_token_goes_on_to_the_end() {
    let mut cluster = ControlPlane::start();
    cluster.compact_often();
    for number in 0..210 {
        let mut pod = pod("{}");
        pod["metadata"]["name"] = format!("p{number}").into();
        cluster.post("/api/v1/namespaces/default/pods", &pod).assert_ok();
    }
    let (relay, port) = (Relay::start(&cluster), free_port());
    relay.treat(|request| match &*request.verb {
        "GET" if request.path == "/api/v1/pods" => Treatment::Delay(Duration::from_secs(5)),
        _ => Treatment::Pass,
    });
    let operator = cluster.operator_behind(&relay, port, port);
    cluster.apply_policy("p", GUARD);
    wait_for("the audit", &json!(210), || {
        cluster.get(&format!("{}/p", podusher_e2e::POLICIES)).json()["status"]["audit"]["pods"].take()
    });
    assert!(!operator.log().contains("the audit failed"));
}
