//! Memory, at scale and over time.

use std::time::{Duration, Instant};

use podusher_e2e::{ControlPlane, Load, flood, network};
use serde_json::json;

use crate::{report, work};

pub fn memory() {
    let cluster = ControlPlane::start();
    cluster.install_multus_crd();
    let operator = cluster.operator(&[]);
    let peak_under_load = || {
        let pod = work::pod(3);
        work::many(1000, |_| {
            assert!(cluster.try_pod("default", &pod).text.contains("void"))
        });
        operator.memory("VmHWM")
    };
    cluster.store_policy("one", &work::policy(&json!({})));
    cluster.store_policy("networks", &json!({"features": {"networkResources": {}}}));
    work::bystanders(&cluster, 8);
    report("MiB with 10 policies", peak_under_load(), 25.0);
    work::many(5000, |number| {
        let name = format!("tenant{number}");
        cluster
            .post(
                "/api/v1/namespaces",
                &json!({"metadata": {"name": name, "labels": {"tenant": "true", "owner": name}}}),
            )
            .assert_ok();
        cluster
            .create_network(&network(&name, "sriov", "example.com/vf"))
            .assert_ok();
    });
    work::bystanders(&cluster, 998);
    report(
        "MiB with 1,000 policies, 5,000 namespaces and 5,000 networks",
        peak_under_load(),
        64.0,
    );
}

pub fn audit() {
    let cluster = ControlPlane::start();
    flood::create(&cluster, 20_000);
    let operator = cluster.operator(&[]);
    let before = operator.memory("VmRSS");
    flood::audit(&cluster, 20_000);
    report(
        "MiB added, at the peak, by an audit of 20,000 Pods",
        operator.memory("VmHWM") - before,
        20.0,
    );
    flood::assert_denials_are_listed(&cluster, &operator);
    println!("the 10 denials among them are in the table, the query, the Report, preview and report");
}

pub fn soak() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--cert-lifetime=1m", "--ca-lifetime=4m", "--audit-interval=10s"]);
    cluster.apply_policy("one", &work::policy(&json!({})).to_string());
    let (load, started, mut resident) = (Load::start(&cluster, "default"), Instant::now(), Vec::new());
    for minute in 1..=10 {
        while started.elapsed() < Duration::from_mins(minute) {
            load.await_progress();
        }
        resident.push(operator.memory("VmRSS"));
    }
    let tally = load.finish();
    println!("{} requests; MiB by minute: {resident:.1?}", tally.guarded);
    assert!(tally.escaped == 0 && tally.failures.is_empty(), "{tally:?}");
    report(
        "memory in the tenth minute against the first",
        resident[9] / resident[0],
        1.1,
    );
}
