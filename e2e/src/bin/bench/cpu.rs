//! The operator's CPU for each review, with all sides interleaved.

use std::process::Command;

use podusher_e2e::{
    Api, Collector, ControlPlane, EXEMPTIONS, NAMESPACE, POLICIES, Replica, binary, exemption, free_port, review, says,
    wait,
};
use serde_json::{Value, json};

use crate::{median, peers, report, work};

/// Many short batches, so that each side meets the same drift in the speed of a shared machine.
const BATCHES: u16 = 200;
const BATCH_SIZE: u16 = 50;

/// Microseconds of the server's CPU for each review, for each side: the median of interleaved batches.
pub fn cpu_of<const N: usize>(sides: [(&Replica, &Api, &Value); N]) -> [f64; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..BATCHES {
        for ((server, client, review), samples) in sides.iter().zip(&mut samples) {
            let (before, body) = (server.cpu_microseconds(), review.to_string().into_bytes());
            for _ in 0..BATCH_SIZE {
                let reply = client.send("POST", "/mutate", "application/json", body.clone());
                assert!(reply.text.contains("JSONPatch"));
            }
            samples.push((server.cpu_microseconds() - before) / f64::from(BATCH_SIZE));
        }
    }
    samples.map(median)
}

pub fn compare() {
    // Every replica loads all of its cluster's policies, so the crowded side needs a cluster of its own.
    let clusters = [(); 2].map(|()| ControlPlane::start());
    let [operator, beside_others] = clusters.each_ref().map(|cluster| cluster.operator(&[]));
    let ([cluster, crowded], (floor, authority)) = (&clusters, peers::canned(&clusters[0]));
    let [usual, with_mounts, large] = [work::pod(3), work::pod_with_mounts(), work::pod(36)]
        .map(|pod| review(&cluster.try_pod("default", &pod).assert_ok()));
    clusters
        .iter()
        .for_each(|cluster| cluster.apply_policy("one", &work::policy(&json!({})).to_string()));
    work::bystanders(crowded, 1000);
    wait("the audit", || crowded.status("other999")["audit"].is_object());
    let (ours, theirs) = (
        cluster.direct(&operator),
        Api::at(&format!("https://127.0.0.1:{}", floor.port), &authority).with_token_of("canned", cluster),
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
    report("CPU against a canned patch", alone / canned, 1.75);
    let [mounted, canned] = cpu_of([(&operator, &ours, &with_mounts), (&floor, &theirs, &with_mounts)]);
    println!("the Pod with mounts: {mounted:.0} µs; canned: {canned:.0} µs");
    report("its CPU against a canned patch", mounted / canned, 1.75);
    report("a Pod ten times the size", tenfold / alone, 12.0);
    println!("beside 1,000 other policies: {among_many:.0} µs");
    report("1,000 policies that do not match against none", among_many / alone, 1.5);

    crowded.delete(POLICIES).assert_ok();
    let mut with_rule = work::policy(&json!({}));
    let label = "Object{metadata: Object.metadata{labels: {'team': request.namespace}}}";
    with_rule["rules"] = json!([{"name": "r", "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": label}}]}]);
    crowded.apply_policy("one", &with_rule.to_string());
    let [alone, ruled] = cpu_of([
        (&operator, &ours, &usual),
        (&beside_others, &crowded.direct(&beside_others), &usual),
    ]);
    println!("with a rule that adds a label: {ruled:.0} µs; without: {alone:.0} µs");
    report("a policy with a rule against one without", ruled / alone, 1.75);
}

/// 5,000 Exemptions over 500 namespaces, ten of them in the Pod's own.
pub fn exemptions() {
    const COUNT: usize = 5000;
    let clusters = [(); 2].map(|()| ControlPlane::start());
    let usual = review(&clusters[0].try_pod("default", &work::pod(3)).assert_ok());
    work::many(COUNT, |number| {
        let namespace = if number % 500 == 0 {
            "default".to_owned()
        } else {
            format!("team{}", number % 500)
        };
        let spec = json!({
            "policy": "one", "namespace": namespace, "from": ["podSecurity/hostIPC"], "reason": format!("OPS-{number}"),
            "podSelector": {"matchLabels": {"app": format!("app{number}")}}, "expires": "2099-01-01T00:00:00Z",
        });
        clusters[1]
            .post(EXEMPTIONS, &exemption(&format!("{namespace}.e{number}"), &spec))
            .assert_ok();
    });
    let mut policy = work::policy(&json!({}));
    json_patch::merge(
        &mut policy,
        &json!({"features": {"podSecurity": {}}, "grants": {"from": ["podSecurity/hostIPC"]}}),
    );
    let [without, with] = clusters.each_ref().map(|cluster| {
        cluster.store_policy("one", &policy);
        let operator = cluster.operator(&[]);
        cluster.await_all_ready();
        operator
    });
    wait("every status", || {
        std::thread::sleep(std::time::Duration::from_secs(3));
        clusters[1].get(EXEMPTIONS).text.matches("\"pods\":0").count() == COUNT
    });
    let [none, many] = cpu_of([
        (&without, &clusters[0].direct(&without), &usual),
        (&with, &clusters[1].direct(&with), &usual),
    ]);
    println!("without Exemptions: {none:.0} µs; with 5,000: {many:.0} µs");
    report("CPU with 5,000 Exemptions against none", many / none, 1.1);
    report(
        "MiB that they add",
        with.memory("VmHWM") - without.memory("VmHWM"),
        16.0,
    );
}

/// The CPU for each review under the usual policy, with each side's changes to its features. A side's word must be in
/// the Pod that it gives.
fn cpu_with_features<const N: usize>(sides: [(&str, Value, &str); N]) -> [f64; N] {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let reviews = sides.map(|(side, features, word)| {
        let mut policy = work::policy(&work::side(&cluster, side));
        let mut review = review(&cluster.try_pod(side, &work::pod(3)).assert_ok());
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

/// One way to run the operator, in a cluster of its own with the usual policy.
struct Alone {
    operator: Replica,
    client: Api,
    review: Value,
    _cluster: ControlPlane,
}

impl Alone {
    fn start(command: Command) -> Self {
        let cluster = ControlPlane::start();
        let port = free_port();
        let operator = cluster.spawn(command, port, port).ready();
        let review = review(&cluster.try_pod("default", &work::pod(3)).assert_ok());
        cluster.apply_policy("one", &work::policy(&json!({})).to_string());
        // The former release has no token.
        let has_token = cluster
            .get(&format!("/api/v1/namespaces/{NAMESPACE}/secrets/podusher-webhook-cert"))
            .json()["data"]["token"]
            .is_string();
        let client = if has_token {
            cluster.direct(&operator)
        } else {
            cluster.stranger(&operator)
        };
        Self {
            operator,
            client,
            review,
            _cluster: cluster,
        }
    }

    fn side(&self) -> (&Replica, &Api, &Value) {
        (&self.operator, &self.client, &self.review)
    }
}

/// The target is for a log that goes into a pipe, as a container's does. A file also costs the replica its disk's work.
pub fn record() {
    let mut silent = Command::new(binary("podusher"));
    silent.arg("--disable-record");
    let mut piped = Command::new("bash");
    piped
        .args(["-c", r#"exec "$0" "$@" 2> >(exec cat >&2)"#])
        .arg(binary("podusher"));

    let sides = [silent, piped, Command::new(binary("podusher"))].map(Alone::start);
    let [without, into_pipe, into_file] = cpu_of(sides.each_ref().map(Alone::side));
    println!(
        "without the record: {without:.0} µs; with it, into a pipe: {into_pipe:.0} µs; into a file: {into_file:.0} µs"
    );
    println!("into a file against without: {:.2}", into_file / without);
    report("CPU with the record against without", into_pipe / without, 1.1);
}

/// Traces off and on, against the operator in `BASELINE`. Without one, the baseline is this build, which shows the noise.
pub fn traces() {
    let collector = Collector::start(None);
    let baseline = std::env::var_os("BASELINE").map_or(binary("podusher"), Into::into);
    let mut traced = Command::new(binary("podusher"));
    traced.env(
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        format!("http://127.0.0.1:{}", collector.http_port),
    );

    let sides = [Command::new(baseline), Command::new(binary("podusher")), traced].map(Alone::start);
    let [baseline, off, on] = cpu_of(sides.each_ref().map(Alone::side));
    wait("the spans", || {
        collector.spans().len() >= usize::from(BATCHES * BATCH_SIZE)
    });
    println!(
        "the baseline: {baseline:.0} µs; traces off: {off:.0} µs; on: {on:.0} µs, or {:.2} of off",
        on / off
    );
    let [baseline_memory, off_memory, on_memory] = sides.each_ref().map(|side| side.operator.memory("VmHWM"));
    println!("peak memory, in the same order: {baseline_memory:.1}, {off_memory:.1} and {on_memory:.1} MiB");
    report("CPU with traces off against the baseline", off / baseline, 1.05);
}
