//! What the costliest inputs take: the replica's memory, and the API server's time for our match condition.

use podusher_e2e::{ControlPlane, heavy, pod, says, wait_for};
use serde_json::json;

use crate::{median, milliseconds, report, work};

/// The peak memory of a new replica, in MiB, once `work` is done.
fn peak_after(cluster: &ControlPlane, work: impl FnOnce()) -> f64 {
    let operator = cluster.operator(&[]);
    // The webhook for policies is in place once any is Ready.
    cluster.apply_policy("one", &work::policy(&json!({})).to_string());
    work();
    operator.memory("VmHWM")
}

pub fn memory() {
    let cluster = ControlPlane::start();
    work::many(100, |number| {
        assert!(cluster.create_pod("default", &heavy::large_pod(number)).is_ok())
    });
    let peak = peak_after(&cluster, || {
        wait_for("the audit", &100, || cluster.status("one")["audit"]["pods"].take())
    });
    report("MiB for an audit of 100 Pods of 1.4 MB", peak, 64.0);

    let cluster = ControlPlane::start();
    let peak = peak_after(&cluster, || {
        says(
            &cluster.try_policy(&heavy::regex_policy(3000)).denial(),
            &["compiled regexes"],
        );
        cluster.apply_policy("regexes", &heavy::regex_policy(1000).to_string());
        // They do not all stay compiled, so each review takes long, and only one runs at a time.
        for _ in 0..8 {
            cluster.try_pod("default", &pod("{}")).assert_ok();
        }
    });
    report(
        "MiB with 1,000 large regexes in use, after 3,000 were refused",
        peak,
        80.0,
    );

    let cluster = ControlPlane::start();
    let peak = peak_after(&cluster, || {
        cluster.store_audit_policies();
        cluster.await_all_ready();
        says(
            &cluster.try_pod("default", &heavy::pod_of_containers(8000)).text,
            &["too many values"],
        );
        let admitted = cluster.try_pod("default", &heavy::pod_of_containers(2500)).assert_ok();
        assert_eq!(admitted["spec"]["containers"][2499]["env"][0]["value"], "void");
    });
    report(
        "MiB for a Pod of 2,500 containers under 101 policies, after one of 8,000",
        peak,
        80.0,
    );
}

pub fn updates() {
    let cluster = ControlPlane::start();
    let mut annotated = pod("{}");
    annotated["metadata"]["annotations"] = (0..4000).map(|number| (format!("a{number}"), "")).collect();
    let sides = ["none", "guarded"];
    let [_, selector] = sides.map(|side| work::side(&cluster, side));
    for side in sides {
        cluster.create_pod(side, &annotated).assert_ok();
    }
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("one", &work::policy(&selector).to_string());
    let patch = json!({"metadata": {"annotations": {"owner": "someone"}}});
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..51 {
        for (side, samples) in sides.iter().zip(&mut samples) {
            let path = format!("/api/v1/namespaces/{side}/pods/pod?dryRun=All");
            samples.push(milliseconds(|| assert!(cluster.patch(&path, &patch).is_ok())));
        }
    }
    let [unguarded, guarded] = samples.map(median);
    println!("an update of one of 4,000 annotations: {guarded:.0} ms; with no policy: {unguarded:.0} ms");
    report("that update against the same with no policy", guarded / unguarded, 2.0);
}

/// Policies with as much CEL as is allowed, of the kinds that cost the checker most.
pub fn checker() {
    const TIMEOUT_MILLISECONDS: f64 = 5000.0;
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    cluster.apply_policy("one", &work::policy(&json!({})).to_string());
    let list_of = |item: &str| format!("size([{}]) > 0", vec![item; 8000 / (item.len() + 1)].join(","));
    let kinds = [
        ("short items", list_of("1")),
        ("unknown fields", list_of("object.spec.containerz")),
        ("objects to compare", list_of("object.spec==object.status")),
        (
            "deep constants",
            list_of(&format!("{}1{}", "[".repeat(40), "]".repeat(40))),
        ),
        ("costly constants", list_of("lists.range(9999).sum()")),
    ];
    let mut slowest: f64 = 0.0;
    for (kind, expression) in kinds {
        let spec = json!({"rules": [{"name": "r", "validations": vec![json!({"expression": expression}); 16]}]});
        let times = (0..5).map(|_| milliseconds(|| assert!(cluster.try_policy(&spec).is_ok())));
        let time = median(times.collect());
        println!("{kind}: {time:.0} ms");
        slowest = slowest.max(time);
    }
    report(
        "the slowest check against the webhook's timeout",
        slowest / TIMEOUT_MILLISECONDS,
        0.25,
    );
}
