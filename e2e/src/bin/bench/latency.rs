//! What admission adds to the creation of a Pod. Each side has a namespace, and the sides take turns.

use std::collections::BTreeMap;

use podusher_e2e::{ControlPlane, NAMESPACE, wait};
use serde_json::{Value, json};

use crate::{median, milliseconds, peers, report, work};

const SAMPLES: usize = 1000;
const CLIENTS: usize = 16;
const BURSTS: usize = 5;
const PODS_PER_CLIENT: usize = 12;

const SIDES: [&str; 11] = [
    "none",
    "canned",
    "floor",
    "peer",
    "backstop",
    "peer-validation",
    "one",
    "validation",
    "fifty",
    "six",
    "standby",
];

pub fn compare() {
    for (name, canned_path, pod) in work::pods() {
        println!("-- {name}");
        compare_on(&pod, canned_path);
    }
}

fn compare_on(pod: &Value, canned_path: &str) {
    let cluster = ControlPlane::start();
    let (_operator, (canned, authority)) = (cluster.operator(&["--audit-interval=0s"]), peers::canned(&cluster));
    let mut sides = SIDES.to_vec();
    work::side(&cluster, "none");
    let token = cluster.secret(NAMESPACE, "canned-webhook-cert", "conversion-token");
    let url = format!("https://127.0.0.1:{}/{canned_path}/{token}", canned.port);
    peers::webhook(&cluster, "canned", &url, &authority);
    peers::webhook(&cluster, "floor", &url, &authority);
    peers::empty_condition(&cluster, "floor", &url, &authority);
    for side in ["peer", "backstop", "peer-validation"] {
        peers::mutating_policy(&cluster, side);
    }
    peers::backstop(&cluster, "backstop", &[]);
    peers::backstop(&cluster, "peer-validation", &[work::VALIDATION]);
    if let Ok(url) = std::env::var("WEBHOOK_URL") {
        let authority = std::env::var("WEBHOOK_CA").map(|file| std::fs::read_to_string(file).unwrap());
        peers::webhook(&cluster, "other", &url, &authority.unwrap_or_default());
        sides.push("other");
    }
    store_our_policies(&cluster);
    await_the_same_pod(&cluster, pod, &sides[1..]);

    let times = time_dry_runs(&cluster, pod, &sides);
    let rates = count_creations(&cluster, pod, &sides);
    let added = |side: &str| median(times[side].clone()) - median(times["none"].clone());
    println!("no admission: {:.2} ms", median(times["none"].clone()));
    for side in sides {
        let (added, tail, rate) = (added(side), times[side][SAMPLES * 99 / 100], rates[side]);
        println!("{side}: adds {added:.2} ms; 99th percentile {tail:.1} ms; {rate:.0} Pods a second");
    }
    report("added latency against the floor", added("one") / added("floor"), 1.1);
    report(
        "against the peer with its backstop",
        added("one") / added("backstop"),
        0.9,
    );
    report(
        "with a validation, against those with it",
        added("validation") / added("peer-validation"),
        1.0,
    );
    report("50 matching policies against 1", added("fifty") / added("one"), 1.15);
    report(
        "six overlapping selectors against one",
        added("six") / added("one"),
        1.15,
    );
    report("with the standby on against off", added("standby") / added("one"), 1.25);
}

fn store_our_policies(cluster: &ControlPlane) {
    cluster.store_policy("one", &work::policy(&work::side(cluster, "one")));
    let mut validating = work::policy(&work::side(cluster, "validation"));
    validating["rules"] = json!([{"name": "images", "validations": [{"expression": work::VALIDATION}]}]);
    cluster.store_policy("validation", &validating);
    let of_fifty = work::policy(&work::side(cluster, "fifty"));
    for number in 0..50 {
        cluster.store_policy(&format!("fifty{number}"), &of_fifty);
    }
    let labels: Vec<_> = (0..6).map(|number| format!("overlap{number}")).collect();
    cluster.namespace("six", &labels.iter().map(|label| (label.clone(), "yes")).collect());
    for label in &labels {
        cluster.store_policy(label, &work::policy(&json!({"matchLabels": {label: "yes"}})));
    }
    let mut standing_by = work::policy(&work::side(cluster, "standby"));
    standing_by["standby"] = true.into();
    cluster.set_endpoint_ready(true);
    cluster.store_policy("standby", &standing_by);
    cluster.await_all_ready();
    cluster.await_reason("standby", "Standby", "InForce");
}

fn await_the_same_pod(cluster: &ControlPlane, pod: &Value, sides: &[&str]) {
    let outcome = |side: &str| {
        let mut result = cluster.try_pod(side, pod).json();
        json_patch::merge(
            &mut result,
            &json!({"metadata": {"annotations": {"podusher.dev/applied": null}}}),
        );
        json!([
            result["metadata"]["labels"],
            result["metadata"]["annotations"],
            result["spec"]
        ])
    };
    assert_ne!(outcome("one"), outcome("none"));
    for side in sides {
        wait(&format!("{side} to give the same Pod"), || {
            outcome(side) == outcome("one")
        });
    }
}

fn create(cluster: &ControlPlane, side: &str, query: &str, body: &[u8]) {
    let path = format!("/api/v1/namespaces/{side}/pods{query}");
    let reply = cluster.send("POST", &path, "application/json", body.to_vec());
    assert!(reply.is_ok(), "{}", reply.text);
}

/// Each round starts with another side.
pub fn in_turns<'a>(
    sides: &[&'a str],
    rounds: usize,
    mut measure: impl FnMut(&str) -> f64,
) -> BTreeMap<&'a str, Vec<f64>> {
    let mut samples = BTreeMap::<_, Vec<_>>::new();
    for round in 0..rounds {
        for side in sides.iter().cycle().skip(round).take(sides.len()) {
            samples.entry(*side).or_default().push(measure(side));
        }
    }
    for samples in samples.values_mut() {
        samples.sort_by(f64::total_cmp);
    }
    samples
}

/// Milliseconds for one request at a time, in order.
fn time_dry_runs<'a>(cluster: &ControlPlane, pod: &Value, sides: &[&'a str]) -> BTreeMap<&'a str, Vec<f64>> {
    let body = pod.to_string().into_bytes();
    in_turns(sides, SAMPLES, |side| {
        milliseconds(|| create(cluster, side, "?dryRun=All", &body))
    })
}

/// The median number of Pods that are stored each second.
fn count_creations<'a>(cluster: &ControlPlane, pod: &Value, sides: &[&'a str]) -> BTreeMap<&'a str, f64> {
    let mut pod = pod.clone();
    json_patch::merge(
        &mut pod,
        &json!({"metadata": {"name": Value::Null, "generateName": "pod-"}}),
    );
    let body = pod.to_string().into_bytes();
    let pods = f64::from(u32::try_from(CLIENTS * PODS_PER_CLIENT).unwrap());
    let burst = |side: &str| {
        std::thread::scope(|scope| {
            for _ in 0..CLIENTS {
                scope.spawn(|| (0..PODS_PER_CLIENT).for_each(|_| create(cluster, side, "", &body)));
            }
        });
    };
    let rates = in_turns(sides, BURSTS, |side| 1000.0 * pods / milliseconds(|| burst(side)));
    rates.into_iter().map(|(side, rates)| (side, median(rates))).collect()
}
