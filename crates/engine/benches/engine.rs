//! The engine alone, on a Pod of three containers.

use std::{borrow::Cow, sync::Arc};

use criterion::{BatchSize, Criterion};
use podusher_engine::{
    FactKey, Policy, Protected, Snapshot,
    evaluate::{Effort, Facts, Review, mutate},
};
use serde_json::json;

fn main() {
    let container = |name: &str| json!({"name": name, "image": "example/app:1", "env": [{"name": "A", "value": "b"}]});
    let pod = json!({"metadata": {"name": "pod", "namespace": "ns"}, "spec": {"containers": (["a", "b", "c"].map(container))}});
    let guards = json!({"features": {"securityContext": {}, "nvidiaGpuEnv": {}, "defaultScheduler": {"schedulerName": "batch"}}});
    let elsewhere =
        json!({"match": {"namespaceSelector": {"matchLabels": {"team": "other"}}}, "features": guards["features"]});
    let expression = "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, tty: true})}}";
    let rule = json!({"rules": [{"name": "r", "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}]}]});
    let mut facts = Facts::default();
    facts.assume(FactKey::Exemptions("ns".into()), None);
    facts.assume(
        FactKey::Namespace("ns".into()),
        Some(&json!({"metadata": {"name": "ns"}})),
    );

    let question = Review::of_existing(&pod, jiff::Timestamp::UNIX_EPOCH);
    let review = question.knowing(&facts);

    let mut criterion = Criterion::default().configure_from_args();
    for (name, spec, count) in [
        ("one policy", &guards, 1),
        ("50 that match", &guards, 50),
        ("1000 that do not", &elsewhere, 1000),
        ("one rule", &rule, 1),
    ] {
        let snapshot = Snapshot::new(
            (0..count).map(|number| Arc::new(Policy::compile(&format!("p{number}"), spec))),
            Protected::default(),
        );
        criterion.bench_function(name, |bench| {
            bench.iter_batched(
                || pod.clone(),
                |pod| mutate(&snapshot, review.about(Cow::Owned(pod)), Effort::Full),
                BatchSize::SmallInput,
            )
        });
    }
    criterion.final_summary();
}
