//! Latency and CPU, with all sides interleaved.

use std::process::Command;

use podusher_e2e::{Api, ControlPlane, MUTATING, NAMESPACE, Replica, binary, free_port, review, says, wait};
use serde_json::{Value, json};

use crate::{median, milliseconds, report, work};

const SAME_WORK: &str = "Object{spec: Object.spec{schedulerName: 't9k-scheduler', containers: object.spec.containers.map(c,
  Object.spec.containers{name: c.name, securityContext: Object.spec.containers.securityContext{allowPrivilegeEscalation: false},
    env: [Object.spec.containers.env{name: 'NVIDIA_VISIBLE_DEVICES', value: 'void'}]})}}";

fn canned(cluster: &ControlPlane) -> (Replica, String) {
    let port = free_port();
    (
        cluster
            .spawn(Command::new(binary("canned-webhook")), port, port)
            .ready(),
        cluster.secret(NAMESPACE, "canned-webhook-cert", "ca.crt"),
    )
}

pub fn latency() {
    let cluster = ControlPlane::start();
    let (_operator, (floor, authority)) = (cluster.operator(&[]), canned(&cluster));
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}]);
    let mut sides = vec!["none", "one", "fifty", "builtin"];
    let selectors: Vec<_> = sides.iter().map(|name| work::side(&cluster, name)).collect();
    cluster.store_policy("one", &work::policy(&selectors[1]));
    (0..50).for_each(|number| cluster.store_policy(&format!("fifty{number}"), &work::policy(&selectors[2])));
    let builtin = json!({
        "matchConstraints": {"namespaceSelector": selectors[3], "resourceRules": rules}, "reinvocationPolicy": "IfNeeded",
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": SAME_WORK}}],
    });
    for (plural, spec) in [
        ("policies", builtin),
        ("policybindings", json!({"policyName": "builtin"})),
    ] {
        cluster
            .post(
                &format!("/apis/admissionregistration.k8s.io/v1beta1/mutatingadmission{plural}"),
                &json!({"metadata": {"name": "builtin"}, "spec": spec}),
            )
            .ok();
    }
    let other = std::env::var("WEBHOOK_URL").ok().map(|url| {
        (
            "other",
            url,
            std::env::var("WEBHOOK_CA")
                .map(|file| std::fs::read_to_string(file).unwrap())
                .unwrap_or_default(),
        )
    });
    for (name, url, authority) in [("canned", format!("https://127.0.0.1:{}/", floor.port), authority)]
        .into_iter()
        .chain(other)
    {
        let entry = json!({
            "name": format!("{name}.example.com"), "rules": rules, "namespaceSelector": work::side(&cluster, name), "sideEffects": "None",
            "admissionReviewVersions": ["v1"], "clientConfig": {"url": url, "caBundle": k8s_openapi::ByteString(authority.into())},
        });
        cluster
            .post(
                MUTATING,
                &json!({"metadata": {"name": format!("bench-{name}")}, "webhooks": [entry]}),
            )
            .ok();
        sides.push(name);
    }
    cluster.await_all_ready();

    let pod = work::pod(3);
    let outcome = |side: &str| {
        let mut result = cluster.try_pod(side, &pod).json();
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
    sides[1..].iter().for_each(|side| {
        wait(&format!("{side} to give the same Pod"), || {
            outcome(side) == outcome("one")
        })
    });
    let (body, mut samples) = (pod.to_string().into_bytes(), vec![Vec::new(); sides.len()]);
    for turn in 0..800 * sides.len() {
        // Each round starts with another side.
        let side = (turn + turn / sides.len()) % sides.len();
        let (path, body) = (
            format!("/api/v1/namespaces/{}/pods?dryRun=All", sides[side]),
            body.clone(),
        );
        samples[side].push(milliseconds(|| {
            assert!(cluster.send("POST", &path, "application/json", body).is_ok())
        }));
    }
    let medians: Vec<_> = samples.into_iter().map(median).collect();
    let added: Vec<_> = medians.iter().map(|time| time - medians[0]).collect();
    println!("no admission: {:.2} ms", medians[0]);
    sides
        .iter()
        .zip(&added)
        .skip(1)
        .for_each(|(side, added)| println!("{side}: adds {added:.2} ms"));
    report(
        "added latency against a MutatingAdmissionPolicy",
        added[1] / added[3],
        1.0,
    );
    report("50 matching policies against 1", added[2] / added[1], 1.15);
}

/// Microseconds of the server's CPU for each review, for each side: the median of interleaved batches.
fn cpu_of<const N: usize>(sides: [(&Replica, &Api, &Value); N]) -> [f64; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..15 {
        for ((server, client, review), samples) in sides.iter().zip(&mut samples) {
            let (before, body) = (server.cpu_microseconds(), review.to_string().into_bytes());
            (0..200).for_each(|_| {
                assert!(
                    client
                        .send("POST", "/mutate", "application/json", body.clone())
                        .text
                        .contains("JSONPatch")
                )
            });
            samples.push((server.cpu_microseconds() - before) / 200.0);
        }
    }
    samples.map(median)
}

pub fn cpu() {
    // Every replica loads all of its cluster's policies, so the crowded side needs a cluster of its own.
    let clusters = [(); 2].map(|()| ControlPlane::start());
    let [operator, beside_others] = clusters.each_ref().map(|cluster| cluster.operator(&[]));
    let ([cluster, crowded], (floor, authority)) = (&clusters, canned(&clusters[0]));
    let [usual, large] = [3, 36].map(|containers| review(&cluster.try_pod("default", &work::pod(containers)).ok()));
    clusters
        .iter()
        .for_each(|cluster| cluster.apply_policy("one", &work::policy(&json!({})).to_string()));
    work::bystanders(crowded, 1000);
    wait("the audit", || crowded.status("other999")["audit"].is_object());
    let (ours, theirs) = (
        cluster.direct(&operator),
        Api::at(&format!("https://127.0.0.1:{}", floor.port), &authority),
    );
    let [alone, canned, tenfold, among_many] = cpu_of([
        (&operator, &ours, &usual),
        (&floor, &theirs, &usual),
        (&operator, &ours, &large),
        (&beside_others, &crowded.direct(&beside_others), &usual),
    ]);
    println!(
        "reviews of {} and {} bytes: {alone:.0} and {tenfold:.0} µs; canned: {canned:.0} µs",
        usual.to_string().len(),
        large.to_string().len()
    );
    report("CPU against a canned patch", alone / canned, 2.5);
    report("a Pod ten times the size", tenfold / alone, 12.0);
    println!("beside 1,000 other policies: {among_many:.0} µs");
    report("1,000 policies that do not match against none", among_many / alone, 1.5);
}

/// The CPU for each review under the usual policy, with each side's changes to its features. A side's word must be in
/// the Pod that it gives.
fn cpu_with_features<const N: usize>(sides: [(&str, Value, &str); N]) -> [f64; N] {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let reviews = sides.map(|(side, features, word)| {
        let mut policy = work::policy(&work::side(&cluster, side));
        let mut review = review(&cluster.try_pod(side, &work::pod(3)).ok());
        review["request"]["namespace"] = side.into();
        json_patch::merge(&mut policy["features"], &features);
        cluster.apply_policy(side, &policy.to_string());
        says(&cluster.try_pod(side, &work::pod(3)).text, &[word]);
        review
    });
    let client = cluster.direct(&operator);
    cpu_of(reviews.each_ref().map(|review| (&operator, &client, review)))
}

pub fn vendors() {
    let with = |vendors: &[&str]| json!({"nvidiaGpuEnv": null, "accelerators": {"vendors": vendors}});
    let [one, five] = cpu_with_features([
        ("one", with(&["nvidia"]), "NVIDIA"),
        (
            "five",
            with(&["nvidia", "amd", "gaudi", "ascend", "iluvatar"]),
            "HABANA",
        ),
    ]);
    println!("one vendor: {one:.0} µs; five: {five:.0} µs");
    report("CPU with five vendors against one", five / one, 1.3);
}

pub fn pod_security() {
    let [without, baseline, restricted] = cpu_with_features([
        ("without", json!({}), "NVIDIA"),
        ("baseline", json!({"podSecurity": {}}), "NVIDIA"),
        (
            "restricted",
            json!({"podSecurity": {"level": "Restricted"}}),
            "RuntimeDefault",
        ),
    ]);
    println!("without podSecurity: {without:.0} µs; Baseline: {baseline:.0} µs; Restricted: {restricted:.0} µs");
    report("CPU with Baseline against without", baseline / without, 1.25);
    report(
        "CPU with Restricted, which fixes each container, against without",
        restricted / without,
        1.25,
    );
}
