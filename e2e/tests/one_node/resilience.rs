//! Restarts, crashes and the emergency stop, under a stream of Pods.

use std::collections::BTreeSet;

use podusher_e2e::{Load, MUTATING, NAMESPACE, items, privileged_pod, text, wait};

use crate::cluster::{GUARDS, Node, shell};

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn no_request_fails_during_rolling_restarts_and_rotations() {
    let node = Node::deployed("");
    node.apply_policy("guards", GUARDS);
    let load = Load::start(&node, "default");
    let roll = |change: &str| {
        node.kubectl(&format!("-n {NAMESPACE} {change}")).assert_ok();
        node.kubectl(&format!("-n {NAMESPACE} rollout status deployment/podusher"))
            .assert_ok();
        node.await_replicas();
    };
    roll("set env deployment/podusher PODUSHER_CERT_LIFETIME=20s PODUSHER_CA_LIFETIME=40s");
    let mut authorities = BTreeSet::new();
    wait("a new CA", || {
        authorities.insert(node.secret(NAMESPACE, "podusher-webhook-cert", "ca.key"));
        authorities.len() == 3
    });
    roll("set env deployment/podusher PODUSHER_CERT_LIFETIME- PODUSHER_CA_LIFETIME-");
    load.assert_flawless();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn it_recovers_unaided_and_admits_nothing_wrong_meanwhile() {
    let node = Node::deployed("");
    node.apply_policy("guards", GUARDS);
    let load = Load::start(&node, "default");
    let mut priority = 0;
    let mut recovers = || {
        priority += 1;
        node.await_replicas();
        node.apply_policy("guards", &format!("{{priority: {priority}, {GUARDS}}}"));
        load.await_progress();
    };

    wait("a leader", || {
        node.replicas()
            .iter()
            .any(|pod| pod["metadata"]["name"] == node.leader())
    });
    let leader = || {
        node.get(&format!("/api/v1/namespaces/{NAMESPACE}/pods/{}", node.leader()))
            .json()["status"]["containerStatuses"][0]
            .clone()
    };
    shell(&format!(
        "ctr task kill --signal KILL {}",
        text(&leader()["containerID"]).trim_start_matches("containerd://")
    ));
    wait("a restart", || {
        node.replicas()
            .iter()
            .any(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 1)
    });
    recovers();

    let apiserver = || std::fs::read_to_string(node.folder.join("kube-apiserver.pid")).unwrap();
    let killed = apiserver();
    shell(&format!("busybox kill -KILL {killed}"));
    wait("the API server", || {
        apiserver() != killed && node.get("/readyz").is_ok()
    });
    recovers();

    node.kubectl(&format!("-n {NAMESPACE} delete pods --all --grace-period=1"))
        .assert_ok();
    recovers();
    assert_eq!(load.finish().escaped, 0);
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn the_emergency_stop_works_with_and_without_a_live_replica() {
    let node = Node::deployed("");
    node.apply_policy("guards", GUARDS);
    let annotate = |change: &str| {
        node.kubectl(&format!("annotate namespace {NAMESPACE} podusher.dev/paused{change}"))
            .assert_ok()
    };
    let admits = || node.try_pod("default", &privileged_pod()).is_ok();
    annotate("=true");
    wait("Pods to pass", admits);
    annotate("-");
    node.await_guarded();

    node.assert_early_policy_is_registered();
    node.scale(0);
    wait("no replica", || node.replicas().is_empty());
    assert!(!admits());
    annotate("=true");
    node.kubectl("delete mutatingwebhookconfiguration,validatingwebhookconfiguration podusher")
        .assert_ok();
    wait("the early configuration to follow", || {
        node.get(&format!("{MUTATING}/0-podusher")).status == 404
    });
    wait("Pods to pass", admits);
    node.kubectl("delete admissionpolicy early").assert_ok();
    node.scale(2);
    node.await_replicas();
    node.await_reason("guards", "Ready", "Paused");
    assert!(admits() && items(&node.get(&format!("{MUTATING}/podusher")).assert_ok()["webhooks"]).is_empty());
    annotate("-");
    node.await_guarded();
}
