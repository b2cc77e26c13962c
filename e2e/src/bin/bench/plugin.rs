//! `kubectl podusher test` beside `kyverno apply`, on the same policies and Pods.

use podusher_e2e::{
    kyverno::{Trial, classic},
    pod, tool, yaml,
};
use podusher_engine::Presets;
use serde_json::{Value, json};

use crate::{milliseconds, report};

const POLICIES: usize = 16;

pub fn compare() {
    tool("kyverno");
    let rules = yaml(include_str!("../../../tests/kyverno/validating.yaml"));
    let rules = rules.as_object().unwrap().iter().cycle().take(POLICIES).enumerate();
    let policies: Vec<_> = rules
        .map(|(number, (name, rule))| classic(&format!("{name}-{number}"), rule))
        .collect();
    for count in [72, 720] {
        let trial = Trial::new(&policies, &pods(count));
        trial.import().assert_ok();
        let (mut ours, mut kyvernos) = Default::default();
        let our_time = milliseconds(|| ours = trial.our_denials());
        let kyvernos_time = milliseconds(|| kyvernos = trial.kyvernos_report().denials);
        assert_eq!(ours, kyvernos);
        println!("{count} Pods, {POLICIES} policies: {our_time:.0} ms against Kyverno's {kyvernos_time:.0} ms");
        report("the time, against Kyverno's CLI", our_time / kyvernos_time, 1.0);
    }
}

fn pods(count: usize) -> Vec<Value> {
    let kinds = yaml(include_str!("../../../tests/kyverno/pods.yaml"));
    let mut pods = Vec::new();
    for (number, fields) in kinds.as_object().unwrap().values().cycle().take(count).enumerate() {
        let mut pod = pod("{}");
        json_patch::merge(&mut pod, fields);
        json_patch::merge(
            &mut pod,
            &json!({"metadata": {"name": format!("pod{number}"), "namespace": "default"}}),
        );
        Presets::default().fill(&mut pod, "default");
        pods.push(pod);
    }
    pods
}
