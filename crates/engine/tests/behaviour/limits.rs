//! Sums that no single item's limit bounds: containers, findings, changes, steps and regular expressions.

use std::collections::BTreeMap;

use podusher_engine::{
    Effect, Policy, Problem, Snapshot,
    evaluate::{Decision, Examination, Operation, examine},
};
use serde_json::{Value, json};

use crate::support::{self, about, attempt_with_facts, changing, creation, mutate, snapshot};

const HOG: &str = "[lists.range(999)].all(l, l.all(a, l.all(b, l.all(c, true))))";

fn named(specs: impl IntoIterator<Item = Value>) -> Snapshot {
    let named: BTreeMap<_, _> = specs
        .into_iter()
        .enumerate()
        .map(|(index, spec)| (format!("p{index:03}"), spec))
        .collect();
    snapshot(&named)
}

fn guards(mode: &str) -> Value {
    let features = json!({"securityContext": {"privileged": "Mutate"}, "nvidiaGpuEnv": {"preventPodCreation": false}});
    json!({"mode": mode, "failurePolicy": "Ignore", "features": features})
}

fn rules(expressions: impl IntoIterator<Item = String>) -> Value {
    let rule =
        |(index, test): (usize, String)| json!({"name": format!("r{index}"), "validations": [{"expression": test}]});
    expressions.into_iter().enumerate().map(rule).collect()
}

fn pod_of(count: usize, container: &Value) -> Value {
    let mut containers = vec![container.clone(); count];
    for (index, container) in containers.iter_mut().enumerate() {
        container["name"] = format!("c{index}").into();
    }
    json!({"spec": {"containers": containers}})
}

fn create(snapshot: &Snapshot, pod: &Value) -> Decision {
    mutate(snapshot, &creation("ns", None), pod, &[]).0
}

fn validate_new(snapshot: &Snapshot, pod: &Value) -> Decision {
    support::validate(snapshot, &creation("ns", None), pod, &[])
}

fn validate_update(snapshot: &Snapshot, stored: &Value, pod: &Value) -> Decision {
    let request = changing(creation("ns", None), Operation::Update, stored);
    support::validate(snapshot, &request, pod, &[])
}

#[test]
fn a_pod_with_too_many_containers_is_denied_even_under_ignore() {
    let snapshot = named([guards("Enforce")]);
    assert_eq!(create(&snapshot, &pod_of(2500, &json!({}))).patch.len(), 5001);
    let denial = create(&snapshot, &pod_of(2501, &json!({}))).denial().unwrap();
    assert_eq!(
        denial,
        "policy \"p000\": the Pod is over the limit of 2,500 containers; make it smaller"
    );
}

#[test]
fn a_pod_with_too_many_findings_is_denied_and_no_update_excuses_that() {
    let snapshot = named([guards("Enforce")]);
    let mut stored = pod_of(1, &json!({}));
    stored["metadata"]["annotations"] = (0..11_000)
        .map(|number| (format!("cdi.k8s.io/{number}"), "all"))
        .collect();
    let mut updated = stored.clone();
    updated["metadata"]["annotations"]["nvidia.cdi.k8s.io"] = "all".into();
    for decision in [
        create(&snapshot, &stored),
        validate_update(&snapshot, &stored, &updated),
    ] {
        assert!(decision.denial().unwrap().contains("over the limit of 10,000 findings"));
        assert!(decision.findings.len() <= 10_001 && decision.patch.is_empty());
    }
}

#[test]
fn a_patch_that_the_api_server_would_refuse_is_a_denial_that_names_a_policy() {
    let labels = "lists.range(5000).map(n, JSONPatch{op: 'add', path: '/metadata/labels/a' + string(n), value: ''})";
    let mut spec = guards("Enforce");
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": labels}});
    let once = json!({"name": "once", "expression": "size(object.metadata.labels) == 0"});
    spec["rules"] = json!([{"name": "labels", "matchConditions": [once], "mutations": [mutation]}]);
    let mut pod = pod_of(2500, &json!({}));
    pod["metadata"]["labels"] = json!({});
    let denial = create(&named([spec]), &pod).denial().unwrap();
    assert!(
        denial.contains("\"p000\": the Pod is over the limit of 10,000 changes"),
        "{denial}"
    );
}

#[test]
fn rules_cannot_grow_a_pod_without_end() {
    let copy = |number: usize| {
        let patch =
            format!("[JSONPatch{{op: 'copy', from: '/spec/hostname', path: '/spec/containers/{number}/image'}}]");
        json!({"name": format!("r{number}"), "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}]})
    };
    let snapshot = named([json!({"rules": (0..32).map(copy).collect::<Value>()})]);
    let mut pod = pod_of(32, &json!({}));
    pod["spec"]["hostname"] = "a".repeat(1 << 20).into();
    let denial = create(&snapshot, &pod).denial().unwrap();
    assert!(denial.contains("16 MiB of changes to a Pod"), "{denial}");
}

#[test]
fn unenforced_policies_record_a_skip_past_their_budget() {
    let costly = json!({"mode": "Audit", "rules": rules([HOG.into()])});
    let findings = validate_new(&named(vec![costly; 6]), &pod_of(1, &json!({}))).findings;
    assert!(findings.iter().all(|finding| finding.effect == Effect::Skip) && findings.len() == 6);
    assert!(
        findings[0]
            .problem
            .ends_with("50,000 steps for a policy that is not enforced")
    );
    assert!(
        findings[5]
            .problem
            .ends_with("250,000 steps for all policies that are not enforced")
    );

    let findings = validate_new(&named(vec![guards("Audit"); 100]), &pod_of(2500, &json!({}))).findings;
    assert!(findings.len() <= 11_000, "{}", findings.len());
    assert_eq!(
        findings.last().map(|last| (&*last.policy, last.effect)),
        Some(("p099", Effect::Skip))
    );
}

#[test]
fn a_costly_audit_policy_gets_no_update_denied() {
    let condition = json!({"name": "c", "expression": "lists.range(3000).all(n, true)"});
    let guard = json!({"match": {"matchConditions": [condition]}, "features": {"securityContext": {}}});
    let costly = json!({"mode": "Audit", "rules": rules(vec![HOG.into(); 11])});
    let [stored, updated] = ["a", "b"].map(|image| pod_of(1, &json!({"image": image})));
    assert_eq!(
        validate_update(&named([costly, guard]), &stored, &updated).denial(),
        None
    );
}

#[test]
fn a_costly_policy_does_not_turn_off_anothers_cheap_rule() {
    let costly = "size(object.metadata.name) > 0 && lists.range(99).all(n, size(object.metadata.name) > 0)";
    let costly = json!({"failurePolicy": "Ignore", "rules": rules(vec![costly.into(); 11])});
    let cheap = json!({"failurePolicy": "Ignore", "rules": rules(["false".into()])});
    let decision = validate_new(
        &named([costly, cheap]),
        &json!({"metadata": {"name": "a".repeat(200_000)}}),
    );
    assert!(decision.warnings().concat().contains("10,000,000 steps for all rules"));
    assert!(decision.denial().unwrap().contains("\"p001\""));
}

#[test]
fn the_audit_keeps_every_verdict_when_it_cannot_keep_every_finding() {
    let snapshot = named(vec![guards("Audit"); 5]);
    let pod = pod_of(2500, &json!({}));
    let examinations = attempt_with_facts(&[], |facts| {
        examine(&snapshot, &about(&creation("ns", None), &pod, facts))
    })
    .unwrap();
    let counts: Vec<_> = examinations
        .iter()
        .map(|examination| examination.findings.len())
        .collect();
    assert_eq!(counts, [5000, 5000, 3, 3, 3]);
    assert!(examinations.iter().all(Examination::is_violation));
    assert_eq!(
        examinations[4].findings[2].problem,
        "4998 more findings like these are left out"
    );
}

#[test]
fn regexes_are_bounded_for_a_whole_policy() {
    let with_regexes = |count: usize| {
        let hundred = |first: usize| {
            let searches: Vec<_> = (first..first + 100)
                .map(|n| format!("'a'.matches('.{{200}}{n}')"))
                .collect();
            format!("![{}].exists(found, found)", searches.join(","))
        };
        json!({"rules": rules((0..count).step_by(100).map(hundred))})
    };
    let summary = Problem::summary(Policy::compile("p", &with_regexes(3000)).problems());
    assert!(summary.contains("MiB of compiled regexes in a policy"), "{summary}");
    assert_eq!(validate_new(&named([with_regexes(1000)]), &json!({})).findings, []);
}

#[test]
fn an_update_of_nothing_that_is_guarded_is_not_judged() {
    let snapshot = named([json!({"rules": rules(["false".into()])})]);
    let annotated = |key: &str| json!({"metadata": {"annotations": {key: "a"}}});
    let is_denied = |key| validate_update(&snapshot, &json!({}), &annotated(key)).is_denied();
    assert!(is_denied("devices.gke.io/container.a") && is_denied("k8s.v1.cni.cncf.io/networks"));
    assert!(!is_denied("owner") && !is_denied("k8s.v1.cni.cncf.io/networks-status"));
}

#[test]
fn the_gpu_guard_searches_no_more_than_a_hundred_resources() {
    let with_resources = |count: usize| {
        let limits: Value = (0..count)
            .map(|number| (format!("example.com/r{number}"), "1"))
            .collect();
        create(
            &named([guards("Enforce")]),
            &pod_of(1, &json!({"resources": {"limits": limits}})),
        )
        .denial()
    };
    assert_eq!(with_resources(100), None);
    assert!(
        with_resources(101)
            .unwrap()
            .contains("100 different extended resources")
    );
}

#[test]
fn an_update_that_is_too_large_to_judge_by_each_policy_is_refused() {
    let large = |image: &str| pod_of(1, &json!({"image": image, "args": vec![""; 50_000]}));
    let (stored, updated) = (large("a"), large("b"));
    let denial = |policies| validate_update(&named(vec![guards("Enforce"); policies]), &stored, &updated).denial();
    assert_eq!(denial(1), None);
    assert!(denial(1000).unwrap().contains("10,000,000 steps to judge an update"));
}

#[test]
fn the_call_for_an_audit_policy_brings_in_no_enforcing_one() {
    // Its condition cannot be evaluated. That counts at the mutating webhook, the only one that it needs.
    let condition = json!({"name": "c", "expression": "object.spec.absent"});
    let mutating = json!({"match": {"matchConditions": [condition]}, "features": {"defaultScheduler": {"schedulerName": "batch"}}});
    let snapshot = named([mutating, guards("Audit")]);
    let pod = pod_of(1, &json!({}));
    assert!(create(&snapshot, &pod).is_denied());
    assert_eq!(validate_new(&snapshot, &pod).denial(), None);
}
