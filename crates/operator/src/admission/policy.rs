//! Refuses a policy that does not compile or could never work, before it is stored.

use podusher_engine::{Policy, Problem, text};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};

use super::Answer;
use crate::state::{
    decisions::Verdict,
    policies::{Loaded, not_understood},
    room::Room,
};

pub(super) fn review(request: &Request<'_>, loaded: &Loaded) -> Result<Answer, Refusal> {
    request.expect_kind("podusher.dev", "AdmissionPolicy")?;
    let object = request.object(&[])?;
    let mut policy = Policy::compile(text(&object["metadata"]["name"]), &object["spec"]);
    let room = Room::of(&policy);
    if !room.has_space_for(&policy, &loaded.by_name) {
        policy = room.turn_away(&policy);
    }
    // The labels and finalizers of a policy that is already broken can still be edited.
    let is_spec_untouched = request.old_object(&[]).is_ok_and(|old| old["spec"] == object["spec"]);
    let problems = [policy.problems(), policy.type_errors()].concat();
    let (verdict, denial) = if problems.is_empty() || is_spec_untouched {
        (Verdict::Allowed, None)
    } else {
        (Verdict::Denied, Some(Problem::summary(&problems)))
    };
    let mut response = Response::new(request, denial);
    if let Some(message) = not_understood(&policy) {
        response.warnings.push(message);
    } else if policy.needs().is_empty() {
        response
            .warnings
            .push("the policy turns nothing on, so it has no effect".into());
    }
    response
        .warnings
        .extend(policy.warnings().iter().map(Problem::to_string));
    Ok(Answer {
        verdict,
        body: response.encode()?,
    })
}
