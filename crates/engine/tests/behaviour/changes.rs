//! A rule holds for the life of the Pod: over generated rules, Pods and changes.

use std::{collections::BTreeSet, sync::LazyLock};

use podusher_engine::{
    Author, Call, Operation, Presets, Snapshot, User, items, offload::conditions, operation_between, text,
};
use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use super::api_server::{Request, compile, parts};
use crate::support::{changing, creation, snapshot, validate};

static PARTS: LazyLock<Value> = LazyLock::new(|| parts(include_str!("../parts/changes.yaml")));

fn expression() -> impl Strategy<Value = String> {
    let one = || select(items(&PARTS["validations"])).prop_map(|test| text(&test).to_owned());
    let joined =
        (one(), select(&["&&", "||", "=="]), one()).prop_map(|(a, operator, b)| format!("({a}) {operator} ({b})"));
    prop_oneof![2 => one(), 1 => joined]
}

fn policy() -> impl Strategy<Value = Snapshot> {
    let selector = option::weighted(0.1, Just(json!({"matchLabels": {"tier": "a"}})));
    let operations = select(vec![
        Value::Null,
        Value::Null,
        json!(["Create", "Debug", "Update", "Resize"]),
    ]);
    (vec(expression(), 1..3), option::weighted(0.3, expression()), operations, selector).prop_map(|(tests, condition, operations, selector)| {
        let tests: Value = tests.into_iter().map(|test| json!({"expression": test})).collect();
        let conditions: Value = condition.into_iter().map(|test| json!({"name": "c", "expression": test})).collect();
        let mut spec = json!({"params": PARTS["params"], "rules": [{"name": "r", "variables": PARTS["variables"], "validations": tests}]});
        json_patch::merge(&mut spec, &json!({"match": {"podSelector": selector}}));
        json_patch::merge(&mut spec["rules"][0], &json!({"operations": operations, "matchConditions": conditions}));
        let snapshot = snapshot([(&"p".to_owned(), &spec)]);
        assert_eq!(snapshot.policies()[0].problems(), []);
        snapshot
    })
}

fn patched(pod: &Value, patch: Value) -> Value {
    let mut pod = pod.clone();
    json_patch::patch(&mut pod, &serde_json::from_value::<json_patch::Patch>(patch).unwrap()).unwrap();
    pod
}

/// A stored Pod, and what one request makes of it.
fn change() -> impl Strategy<Value = (Value, Value)> {
    let changes = [items(&PARTS["updates"]), items(&PARTS["otherChanges"])].concat();
    (vec(select(items(&PARTS["updates"])), 0..2), select(changes)).prop_map(|(history, change)| {
        let mut stored = PARTS["pod"].clone();
        Presets::default().fill(&mut stored, "ns");
        for patch in history {
            stored = patched(&stored, patch);
        }
        let pod = patched(&stored, change);
        (stored, pod)
    })
}

fn tenant() -> User {
    User {
        username: "tenant".into(),
        ..User::default()
    }
}

/// The checks that the Pod fails, were it new.
fn failures(snapshot: &Snapshot, pod: &Value) -> BTreeSet<(String, &'static str)> {
    let decision = validate(snapshot, &creation("ns", Some(&tenant())), pod, &[]);
    decision
        .findings
        .iter()
        .map(|finding| (finding.check_id(), finding.effect.name()))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_pod_that_a_tenant_has_changed_still_passes_what_it_passed(snapshot in policy(), (stored, pod) in change()) {
        if let Some(operation) = operation_between(&stored, &pod).unwrap()
            && failures(&snapshot, &stored).is_empty()
        {
            let request = changing(creation("ns", Some(&tenant())), operation, &stored);
            let is_denied = validate(&snapshot, &request, &pod, &[]).is_denied();
            prop_assert!(is_denied || failures(&snapshot, &pod).is_empty());
        }
    }

    #[test]
    fn a_change_that_causes_no_call_changes_no_result(snapshot in policy(), (stored, pod) in change()) {
        let call = match operation_between(&stored, &pod).unwrap() {
            Some(Operation::Update) => Call::UPDATE,
            Some(Operation::Resize) => Call::RESIZE,
            _ => return Ok(()),
        };
        let needs = snapshot.policies()[0].needs();
        let watched: BTreeSet<_> = needs.watched(call, Author::Anyone).chain(needs.watched(call, Author::Tenant)).cloned().collect();
        let calls = !watched.is_empty() && conditions::changes(&watched).is_none_or(|condition| {
            Request::change_of(stored.clone()).run(&compile(&condition, &[]), &[], &pod) == true
        });
        prop_assert!(calls || failures(&snapshot, &stored) == failures(&snapshot, &pod));
    }
}
