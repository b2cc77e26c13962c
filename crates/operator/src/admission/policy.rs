//! Refuses a policy that does not compile or could never work, before it is stored.

use jiff::Timestamp;
use podusher_engine::{LEVEL, Novelty, Policy, Problem, refused_nulls, text};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};
use serde_json::Value;

use super::Answer;
use crate::state::{
    policies::{Loaded, not_understood, too_new},
    room::Room,
};

pub(super) fn review(request: &Request<'_>, loaded: &Loaded, lowest_level: Option<u32>) -> Result<Answer, Refusal> {
    request.expect_kind("podusher.dev", "AdmissionPolicy")?;
    let object = request.object(&[])?;
    let mut policy = Policy::compile(text(&object["metadata"]["name"]), &object["spec"]);
    let room = Room::of(&policy);
    if !room.has_space_for(&policy, &loaded.by_name) {
        policy = room.turn_away(&policy);
    }
    let stored = request.old_object(&[]).unwrap_or_default();
    let mut problems = nulls_dropped_by_kubectl(&object, &stored, podusher_api::spec_schema());
    let mut denial = None;
    // The labels and finalizers of a policy that is already broken can still be edited.
    if stored["spec"] != object["spec"] && problems.is_empty() {
        problems = [policy.problems(), policy.type_errors()].concat();
        let novelties = policy.novelties_to(lowest_level.unwrap_or(LEVEL));
        if novelties.into_iter().any(Novelty::breaks_older_replicas) {
            denial = too_new(&policy, lowest_level);
        }
    }
    if !problems.is_empty() {
        denial = Some(Problem::summary(&problems));
    }
    let mut response = Response::new(request, denial);
    if let Some(message) = not_understood(&policy) {
        response.warnings.push(message);
    } else if policy.needs().is_empty() {
        response
            .warnings
            .push("the policy turns nothing on, so it has no effect".into());
    }
    for warning in [policy.warnings(), policy.expired_exemptions(Timestamp::now())].concat() {
        response.warnings.push(warning.to_string());
    }
    Answer::of(&response)
}

/// `kubectl apply` sends a manifest without its nulls, but keeps them in its annotation.
pub(super) fn nulls_dropped_by_kubectl(object: &Value, stored: &Value, schema: &Value) -> Vec<Problem> {
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let applied = &object["metadata"]["annotations"][LAST_APPLIED];
    if *applied == stored["metadata"]["annotations"][LAST_APPLIED] {
        return Vec::new();
    }
    let manifest: Value = serde_json::from_str(text(applied)).unwrap_or_default();
    refused_nulls(&manifest["spec"], schema)
}
