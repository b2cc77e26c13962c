//! Drives the engine as the operator does.

use std::sync::Arc;

use podusher_engine::{Decision, FactKey, Facts, Missing, Operation, Policy, Protected, Request, Snapshot, User};
use serde_json::Value;

pub fn snapshot<'a>(policies: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Snapshot {
    let compiled = policies
        .into_iter()
        .map(|(name, spec)| Arc::new(Policy::compile(name, spec)));
    Snapshot::new(compiled, Protected::new(Protected::DEFAULT).unwrap())
}

pub fn creation<'a>(namespace: &'a str, user: Option<&'a User>) -> Request<'a> {
    Request {
        namespace,
        operation: Operation::Create,
        user,
        dry_run: false,
        now: "2030-01-01T00:00:00Z".parse().unwrap(),
    }
}

/// Evaluates until the engine has its facts, which come from `objects`.
pub fn with_facts<T>(objects: &[Value], evaluate: impl Fn(&Facts) -> Result<T, Missing>) -> T {
    let mut facts = Facts::default();
    loop {
        match evaluate(&facts) {
            Ok(result) => return result,
            Err(missing) => {
                for key in missing.0 {
                    let found = objects.iter().find(|object| FactKey::of(object).as_ref() == Some(&key));
                    facts.insert(key, Ok(found));
                }
            }
        }
    }
}

pub fn mutate(snapshot: &Snapshot, request: Request<'_>, pod: &Value, objects: &[Value]) -> (Decision, Value) {
    with_facts(objects, |facts| {
        let mut result = pod.clone();
        Ok((snapshot.mutate(request, &mut result, facts)?, result))
    })
}
