//! What a policy costs the requests that cause no call. The API server still runs their entries' conditions.

use podusher_e2e::{ControlPlane, Reply};
use serde_json::{Value, json};

use crate::{latency::in_turns, median, milliseconds, report, work};

/// The median time of a request under the policy, against that without.
fn ratio(rounds: usize, send: impl Fn(&str) -> Reply) -> f64 {
    let times = in_turns(&["none", "guarded"], rounds, |side| {
        milliseconds(|| assert!(send(side).is_ok()))
    });
    let [without, with] = ["none", "guarded"].map(|side| median(times[side].clone()));
    println!("without a policy: {without:.2} ms; with: {with:.2} ms");
    with / without
}

pub fn compare() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    work::side(&cluster, "none");
    let tests = [
        "object.metadata.?labels.team.orValue('a') == 'a'",
        "object.spec.tolerations.all(t, t.key != 'nvidia.com/gpu')",
    ];
    let policy = json!({
        "match": {"namespaceSelector": work::side(&cluster, "guarded")},
        "features": {"accelerators": {}},
        "rules": [{"name": "r", "validations": tests.map(|test| json!({"expression": test}))}],
    });
    for side in ["none", "guarded"] {
        cluster.create_pod(side, &work::pod(3)).assert_ok();
    }
    cluster.apply_policy("guarded", &policy.to_string());

    // Each write is stored, as a user's is.
    for (keys, rounds, most) in [(20, 1000, 1.15), (50_000, 15, 2.0)] {
        let data: Value = (0..keys).map(|number| (format!("K{number}"), "v")).collect();
        let map = json!({"metadata": {"generateName": "settings-"}, "data": data});
        let figure = ratio(rounds, |side| {
            cluster.post(&format!("/api/v1/namespaces/{side}/configmaps"), &map)
        });
        report(&format!("writing a ConfigMap of {keys} keys"), figure, most);
    }
    let started = std::time::Instant::now();
    let update = |side: &str| {
        let patch = json!({"metadata": {"labels": {"step": started.elapsed().as_micros().to_string()}}});
        cluster.patch(&format!("/api/v1/namespaces/{side}/pods/pod"), &patch)
    };
    report("an update that no rule reads", ratio(1000, update), 1.15);
}
