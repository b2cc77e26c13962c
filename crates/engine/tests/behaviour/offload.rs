//! What the API server runs for us, run on our own evaluator and held to the engine. In an outage it is the
//! enforcement, so a clause that lets too much pass fails open.

use std::collections::BTreeMap;

use podusher_cel::Program;
use podusher_engine::{Policy, Settled, Snapshot, User, fill_defaults, items, offload::Standby};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    api_server::{Request, compile, parts},
    generators::{is_valid, objects, pods, policies_without_rules},
};
use crate::support::{creation, mutate, snapshot, validate};

struct Condition(Program);

impl Condition {
    fn of(settled: &Settled) -> Self {
        Self(compile(&settled.expression(), &[]))
    }

    fn holds(&self, pod: &Value) -> bool {
        Request::creation().run(&self.0, &[], pod) == true
    }
}

/// The Pod as the API server hands it on. `None` if it refuses the Pod by itself.
fn decoded(mut pod: Value) -> Option<Value> {
    fill_defaults(&mut pod);
    is_valid(&pod).then_some(pod)
}

fn is_faultless(snapshot: &Snapshot, pod: &Value) -> bool {
    validate(snapshot, &creation("ns", Some(&User::default())), pod, &objects())
        .findings
        .is_empty()
}

fn fixed(snapshot: &Snapshot, pod: &Value) -> Value {
    mutate(snapshot, &creation("ns", Some(&User::default())), pod, &objects()).1
}

fn with_standby(features: &Value) -> Snapshot {
    snapshot([(&"p".to_owned(), &json!({"standby": true, "features": features}))])
}

/// The Pod after the standby's mutations.
fn filled(standby: &Standby, mut pod: Value) -> Value {
    let names: Vec<_> = standby.variables.iter().map(|(name, _)| name.as_str()).collect();
    let mut variables = Vec::new();
    for (position, (_, source)) in standby.variables.iter().enumerate() {
        variables.push(compile(source, &names[..position]));
    }
    for mutation in &standby.mutations {
        let patch: json_patch::Patch =
            serde_json::from_value(Request::creation().run(&compile(mutation, &names), &variables, &pod)).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
    }
    pod
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(500))]

    #[test]
    fn the_engine_finds_nothing_in_a_settled_pod(pod in pods(), mut policies in policies_without_rules()) {
        let snapshot = with_standby(&policies.pop_first().unwrap().1["features"]);
        let (Some(settled), Some(pod)) = (snapshot.policies()[0].settled(), decoded(pod)) else {
            return Ok(());
        };
        let condition = Condition::of(&settled);
        // One that has been fixed is the likeliest to pass.
        for pod in decoded(fixed(&snapshot, &pod)).into_iter().chain([pod]) {
            prop_assert!(!condition.holds(&pod) || is_faultless(&snapshot, &pod), "{pod}");
        }
    }

    #[test]
    fn what_the_standby_lets_through_is_what_the_webhook_makes(pod in pods(), mut policies in policies_without_rules()) {
        let snapshot = with_standby(&policies.pop_first().unwrap().1["features"]);
        let (Some(settled), Some(pod)) = (snapshot.policies()[0].settled(), decoded(pod)) else {
            return Ok(());
        };
        let stand_in = filled(&Standby::new(&snapshot), pod.clone());
        if snapshot.policies()[0].standby() == Some(Ok(())) && Condition::of(&settled).holds(&stand_in) {
            prop_assert_eq!(&stand_in["spec"], &fixed(&snapshot, &pod)["spec"]);
        }
    }
}

/// The Pod with one of the changes in `parts/`.
fn changed(pod: &Value, change: &Value) -> Option<Value> {
    let mut pod = pod.clone();
    if let Some(patch) = change.get("pod") {
        json_patch::merge(&mut pod, patch);
    }
    let container = &mut pod["spec"]["containers"][0];
    if let Some(patch) = change.get("container") {
        json_patch::merge(container, patch);
    }
    if let Some(entry) = change.get("env") {
        container["env"] = items(&container["env"]).iter().chain([entry]).cloned().collect();
    }
    decoded(pod)
}

/// Pods with and without a GPU, each with one change before or after it was fixed.
fn near_misses(snapshot: &Snapshot, changes: &[&Value]) -> Vec<Value> {
    let mut pods = Vec::new();
    for limits in [json!({}), json!({"nvidia.com/gpu": "1"})] {
        let container = json!({"name": "main", "image": "app", "resources": {"limits": limits}});
        let plain = json!({"metadata": {"name": "pod"}, "spec": {"containers": [container]}});
        let sound = fixed(snapshot, &plain);
        for change in changes {
            pods.extend(changed(&sound, change));
            pods.extend(changed(&plain, change).and_then(|pod| decoded(fixed(snapshot, &pod))));
        }
    }
    pods
}

#[test]
fn no_clause_lets_a_fault_pass_and_without_any_one_of_them_a_fault_does() {
    let generated = parts(include_str!("../parts/generated.yaml"));
    let of_pod_security = parts(include_str!("../parts/pod_security.yaml"));
    let lists = of_pod_security
        .as_object()
        .unwrap()
        .values()
        .chain([&generated["changes"]]);
    let changes: Vec<_> = lists.flat_map(items).collect();

    let mut is_needed = BTreeMap::new();
    for (feature, choices) in generated["features"].as_object().unwrap() {
        for settings in items(choices).iter().filter(|settings| !settings.is_null()) {
            let snapshot = with_standby(&json!({feature: settings}));
            let Some(settled) = snapshot.policies()[0].settled() else {
                assert_eq!(feature, "images", "no other feature has every Pod sent to it");
                continue;
            };
            let mut faulty = near_misses(&snapshot, &changes);
            faulty.retain(|pod| !is_faultless(&snapshot, pod));
            let whole = Condition::of(&settled);
            assert_eq!(
                faulty.iter().find(|pod| whole.holds(pod)),
                None,
                "{feature}: {settings}"
            );
            for (clause, rest) in settled.with_each_clause_dropped() {
                let rest = Condition::of(&rest);
                let known = is_needed.entry(clause.to_owned()).or_insert(false);
                *known = *known || faulty.iter().any(|pod| rest.holds(pod));
            }
        }
    }
    assert!(is_needed.len() > 40);
    is_needed.retain(|_, is_needed| !*is_needed);
    assert!(
        is_needed.is_empty(),
        "add a change to parts/ that only this catches: {is_needed:#?}"
    );
}

#[test]
fn the_heaviest_settings_leave_room_for_a_condition() {
    let schemes =
        ["kai", "hami", "volcano", "koordinator", "gpushare", "ascendVolcano"].map(|name| json!({"scheme": name}));
    let vendors = ["nvidia", "amd", "gaudi", "ascend", "iluvatar"];
    let features = json!({
        "securityContext": {},
        "podSecurity": {"level": "Restricted"},
        "accelerators": {"vendors": vendors, "sharing": schemes, "envFrom": "Deny"},
    });
    assert_eq!(with_standby(&features).policies()[0].standby(), Some(Ok(())));
}

/// So that a change of it shows in a review. It is written one clause to a line.
#[test]
fn the_condition_of_the_first_sample_is_the_one_on_file() {
    let sample = parts(include_str!("../../../../config/samples/tenants.yaml"));
    let condition = Policy::compile("tenants", &sample["spec"])
        .settled()
        .unwrap()
        .expression();
    let on_file = include_str!("../parts/tenants.cel");
    let lines = condition.replace(") && (", ")\n&& (") + "\n";
    assert!(
        lines == on_file,
        "if this is meant, put it in parts/tenants.cel:\n{lines}"
    );
}
