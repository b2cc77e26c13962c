//! Many policies at once, and watches that break.

use podusher_e2e::{ControlPlane, Load, MUTATING, POLICIES, VALIDATING, items, privileged_pod, wait, wait_for, yaml};
use serde_json::json;

use crate::GUARD;

#[test]
fn policies_with_distinct_selectors_converge_with_bounded_writes() {
    let count: usize = std::env::var("STRESS_POLICIES").map_or(150, |count| count.parse().unwrap());
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.namespace("last", &json!({format!("second{}", count - 1): "x"}));
    for round in ["first", "second"] {
        for number in 0..count {
            let selector = json!({"namespaceSelector": {"matchLabels": {format!("{round}{number}"): "x"}}});
            cluster.store_policy(
                &format!("p{number}"),
                &json!({"match": selector, "features": {"securityContext": {}}}),
            );
        }
    }
    cluster.await_all_ready();
    cluster.await_reason("p0", "Widened", "TooManySelectors");
    cluster.try_pod("last", &privileged_pod()).denial();
    cluster.try_pod("default", &privileged_pod()).assert_ok();
    assert!(
        [MUTATING, VALIDATING]
            .iter()
            .all(|kind| cluster.get(&format!("{kind}/podusher")).text.len() < 256 << 10)
    );
    let writes = |resource: &str| {
        cluster
            .operator_requests()
            .iter()
            .filter(|request| request.ends_with(resource) && !request.starts_with(['g', 'l', 'w']))
            .count()
    };
    println!(
        "writes: {} of status, {} of webhook configurations",
        writes("admissionpolicies"),
        writes("webhookconfigurations")
    );
    assert!(writes("admissionpolicies") <= 10 * count && writes("webhookconfigurations") <= 40);
    assert!(operator.memory("VmHWM") < 256.0);

    cluster.delete(POLICIES).assert_ok();
    wait("the entries to go", || {
        items(&cluster.get(&format!("{MUTATING}/podusher")).assert_ok()["webhooks"]).is_empty()
    });
}

#[test]
fn a_cut_watch_and_an_expired_resource_version_lose_no_change() {
    let mut cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("gone", "features: {defaultScheduler: {schedulerName: batch}}");
    cluster.apply_policy("kept", GUARD);
    // The new API server's history starts after the version that the frozen replica last saw.
    operator.signal("STOP");
    cluster.delete(&format!("{POLICIES}/gone")).assert_ok();
    cluster.restart_apiserver();
    cluster.delete(&format!("{VALIDATING}/podusher")).assert_ok();
    cluster.store_policy("new", &yaml("features: {nvidiaGpuEnv: {}}"));
    operator.signal("CONT");
    let load = Load::start(&cluster, "default");
    cluster.await_all_ready();
    wait_for("both changes", &"kept/securityContext,new/nvidiaGpuEnv", || {
        cluster.try_pod("default", &podusher_e2e::pod("{}")).json()["metadata"]["annotations"]["podusher.dev/applied"]
            .clone()
    });
    assert_eq!(load.finish().escaped, 0);
}
