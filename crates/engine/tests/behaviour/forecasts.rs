//! A forecast is what admission then does.

use podusher_engine::{
    Effect, Presets, Snapshot, User,
    evaluate::{Admitted, Effort, Progress, Verdict, admit, examine_matching},
    items,
};
use proptest::{prelude::*, sample::subsequence};
use serde_json::{Value, json};

use super::{
    api_server::parts,
    generators::{Policies, objects, pods, policies, policy},
};
use crate::support::{about, attempt_with_facts, creation, snapshot, validate};

/// Gives each policy some rules that write what others read.
fn entangled(spec: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let rules = parts(include_str!("../parts/generated.yaml"))["entangledRules"].take();
    (spec, subsequence(items(&rules).to_vec(), 0..3)).prop_map(|(mut spec, rules)| {
        spec["rules"] = [items(&spec["rules"]), &rules].concat().into();
        spec
    })
}

/// Guards refuse most generated Pods, which would leave a draft little to decide.
fn mild_or_any(modes: &Value) -> impl Strategy<Value = Value> + use<> {
    let mode = modes[0].clone();
    entangled(prop_oneof![2 => Just(json!({"mode": mode})), 1 => policy(modes.clone())])
}

fn beside() -> impl Strategy<Value = Policies> {
    prop_oneof![3 => proptest::collection::btree_map("[b-d]", mild_or_any(&json!(["Enforce"])), 1..3), 1 => policies()]
}

fn with(policies: &Policies, name: &str, draft: &Value, mode: &str) -> Snapshot {
    let mut policies = policies.clone();
    policies.entry(name.to_owned()).or_insert(draft.clone())["mode"] = mode.into();
    snapshot(&policies)
}

fn admission(snapshot: &Snapshot, pod: &Value) -> Admitted {
    let request = creation("ns", Some(&User::default()));
    let presets = Presets::default();
    attempt_with_facts(&objects(), |facts| {
        admit(snapshot, &about(&request, pod, facts), &presets, Effort::Full)
    })
    .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(600))]

    #[test]
    fn a_draft_is_said_to_deny_just_the_pods_that_it_then_does(
        mut pod in pods(),
        policies in beside(),
        name in proptest::sample::select(&["a", "z"]),
        draft in mild_or_any(&json!(["Audit"])),
        mode in proptest::sample::select(&["Enforce", "Audit"]),
    ) {
        let presets = Presets::default();
        presets.fill(&mut pod, "ns");
        let was_denied = admission(&snapshot(&policies), &pod).decision.is_denied();
        let is_denied = admission(&with(&policies, name, &draft, "Enforce"), &pod).decision.is_denied();

        let (drafted, request) = (with(&policies, name, &draft, mode), creation("ns", Some(&User::default())));
        let examined = attempt_with_facts(&objects(), |facts| examine_matching(&drafted, &about(&request, &pod, facts), Progress::Manifest(&presets)));
        let foretold = examined.unwrap().iter().any(|own| own.policy.name() == name && own.verdict() == Some(Verdict::Denied));
        prop_assert!(is_denied || !foretold);
        prop_assert!(was_denied || foretold == is_denied);
    }

    #[test]
    fn warn_says_of_an_admitted_pod_whether_it_would_be_denied(
        mut pod in pods(),
        policies in beside(),
        name in proptest::sample::select(&["a", "z"]),
        draft in mild_or_any(&json!(["Warn"])),
    ) {
        Presets::default().fill(&mut pod, "ns");
        let Admitted { decision, pod, imitated } = admission(&snapshot(&policies), &pod);
        let enforced = admission(&with(&policies, name, &draft, "Enforce"), &pod);
        let is_stable = !admission(&snapshot(&policies), &pod).decision.is_denied();
        if !decision.is_denied() && is_stable && imitated.is_empty() && enforced.imitated.is_empty() {
            let mut findings = validate(&with(&policies, name, &draft, "Warn"), &creation("ns", Some(&User::default())), &pod, &objects()).findings;
            findings.retain(|finding| *finding.policy == *name);
            let was_skipped = findings.iter().any(|finding| finding.effect == Effect::Skip);
            prop_assert!(was_skipped || findings.iter().any(podusher_engine::Finding::would_deny) == enforced.decision.is_denied(), "{findings:?}");
        }
    }
}
