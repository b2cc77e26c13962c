//! Runs the files in `cases/`.

use std::{collections::BTreeSet, path::PathBuf};

use podusher_engine::{Policy, User, evaluate::Operation, fill_defaults};
use serde_json::json;

use crate::{
    case::{self, Case, Outcome},
    support::{changing, creation, every_feature, mutate, snapshot, validate},
};

fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn admit(case: &Case) -> Outcome {
    let snapshot = snapshot(&case.policies);
    let user = User {
        username: case.user().into(),
        groups: case.groups.clone(),
        ..User::default()
    };
    let request = creation(&case.namespace, Some(&user));
    let request = &match (&case.debug, &case.update) {
        (Some(_), _) => changing(request, Operation::Debug, &case.pod),
        (None, Some(_)) if case.resize => changing(request, Operation::Resize, &case.pod),
        (None, Some(_)) => changing(request, Operation::Update, &case.pod),
        (None, None) => request,
    };
    let mut objects = case.objects.clone();
    objects.push(json!({"kind": "Namespace", "metadata": {"name": case.namespace, "labels": case.namespace_labels}}));

    let (mut decision, pod) = mutate(&snapshot, request, &case.submitted(case.pod.clone()), &objects);
    if !decision.is_denied() {
        decision
            .findings
            .extend(validate(&snapshot, request, &pod, &objects).findings);
    }
    (decision.denial().map_or(Ok(pod), Err), decision.warnings())
}

#[test]
fn every_case_holds() {
    let mut cases = case::load(&root());
    // Rules count on the API server's defaults. Features must do without them.
    let has_rules = |case: &&mut Case| case.policies.values().any(|spec| spec["rules"].is_array());
    cases
        .iter_mut()
        .filter(has_rules)
        .for_each(|case| fill_defaults(&mut case.pod));
    let faults: Vec<_> = cases
        .iter()
        .flat_map(|case| case.faults(&case.submitted(case.pod.clone()), admit(case)))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_feature_has_a_case() {
    let mut with_case = BTreeSet::new();
    for case in case::load(&root()) {
        for (name, spec) in &case.policies {
            with_case.extend(Policy::compile(name, spec).features());
        }
    }
    assert_eq!(with_case, every_feature(), "add a case to crates/engine/tests/cases");
}
