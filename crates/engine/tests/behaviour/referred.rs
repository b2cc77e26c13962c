//! The conditions for claims and sources, held to the engine. In an outage, what they spare is written.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use podusher_cel::Program;
use podusher_engine::{
    Author, Call, Operation, Pipeline, Snapshot, User, Watched, evaluate::judge_referred, items, text,
};
use serde_json::{Value, json};

use super::api_server::{Request, compile, parts};
use crate::support::{about, attempt_with_facts, creation, snapshot};

fn guard(settings: &Value) -> Snapshot {
    snapshot([(&"p".to_owned(), &json!({"features": {"accelerators": settings}}))])
}

/// Any one of them causes a call. The requester is a tenant, whom the authorizer would refuse.
fn clauses(snapshot: &Snapshot, pipeline: &'static str) -> Vec<(String, Program)> {
    let mut clauses = Vec::new();
    for watched in snapshot.policies()[0]
        .needs()
        .watched(Call::referred(pipeline), Author::Anyone)
    {
        let Watched::Test(test, _) = watched else {
            panic!("{watched:?} is no test")
        };
        let test = test.split(" && !authorizer.").next().unwrap();
        clauses.push((test.to_owned(), compile(test, &[])));
    }
    clauses
}

fn is_denied(snapshot: &Snapshot, user: &str, stored: &Value, object: &Value) -> bool {
    let user = User {
        username: user.into(),
        ..User::default()
    };
    let mut request = creation("ns", Some(&user));
    if !stored.is_null() {
        (request.operation, request.stored) = (Operation::Update, Cow::Borrowed(stored));
    }
    let pipeline = Pipeline::of_object(object).unwrap();
    let decision = attempt_with_facts(&[], |facts| {
        judge_referred(snapshot, pipeline, &about(&request, object, facts))
    });
    decision.unwrap().is_denied()
}

/// Each with the object that it replaces, or null.
fn writes_of_claims(parts: &Value) -> Vec<(Value, Value)> {
    let object = |kind, spec| json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {}, "spec": spec});
    let mut writes = Vec::new();
    for devices in items(&parts["claims"]).iter().chain(items(&parts["futureClaims"])) {
        writes.push((Value::Null, object("ResourceClaim", json!({"devices": devices}))));
        writes.push((
            Value::Null,
            object("ResourceClaimTemplate", json!({"spec": {"devices": devices}})),
        ));
    }
    let mut held = writes[2].1.clone();
    held["metadata"]["finalizers"] = json!(["resource.kubernetes.io/delete-protection"]);
    for change in [
        json!({"metadata": {"finalizers": null}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"status": {"allocation": {}}}),
    ] {
        let mut changed = held.clone();
        json_patch::merge(&mut changed, &change);
        writes.push((held.clone(), changed));
    }
    writes
}

#[test]
fn a_claim_causes_a_call_just_when_it_is_denied_and_each_clause_is_needed_for_that() {
    let parts = parts(include_str!("../parts/referred.yaml"));
    for settings in items(&parts["claimSettings"]) {
        let snapshot = guard(settings);
        let clauses = clauses(&snapshot, "claims");
        let mut is_needed = vec![false; clauses.len()];
        for (stored, claim) in writes_of_claims(&parts) {
            let request = Request::change_of(stored);
            let mut holding: Vec<_> = (0..clauses.len()).collect();
            holding.retain(|&position| request.run(&clauses[position].1, &[], &claim) == true);
            let is_denied = is_denied(&snapshot, "tenant", &request.stored, &claim);
            assert_eq!(!holding.is_empty(), is_denied, "{settings}: {claim}");
            if let [only] = holding[..] {
                is_needed[only] = true;
            }
        }
        for ((clause, _), is_needed) in clauses.iter().zip(is_needed) {
            assert!(is_needed, "add a claim to parts/ that only this catches: {clause}");
        }
    }
}

fn source(kind: &str, data: &Value) -> Value {
    let mut data = data.clone();
    if kind == "Secret" {
        for value in data.as_object_mut().unwrap().values_mut() {
            *value = STANDARD.encode(text(value)).into();
        }
    }
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "env"}, "data": data})
}

#[test]
fn a_source_causes_a_call_just_when_it_is_denied() {
    let parts = parts(include_str!("../parts/referred.yaml"));
    let mut denials = 0;
    for settings in items(&parts["sourceSettings"]) {
        let snapshot = guard(settings);
        let clauses = clauses(&snapshot, "sources");
        for (kind, user) in [("ConfigMap", "tenant"), ("Secret", "tenant"), ("ConfigMap", "writer")] {
            let sources: Vec<_> = items(&parts["sources"]).iter().map(|data| source(kind, data)).collect();
            for stored in sources.iter().chain([&Value::Null]) {
                let mut request = Request::change_of(stored.clone());
                request.attributes = json!({"kind": {"kind": kind}, "userInfo": {"username": user}});
                for source in &sources {
                    let calls = clauses
                        .iter()
                        .any(|(_, clause)| request.run(clause, &[], source) == true);
                    assert_eq!(
                        calls,
                        is_denied(&snapshot, user, stored, source),
                        "{settings}: {stored} to {source}"
                    );
                    denials += usize::from(calls);
                }
            }
        }
    }
    assert!(denials > 100);
}
