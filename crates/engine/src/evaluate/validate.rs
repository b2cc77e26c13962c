//! What the validating webhook does. It alone sees the final Pod, after every mutating webhook.

use super::{
    attempt::{Attempt, Effort, attempt},
    create, debug,
    decision::Decision,
    resize, update,
};
use crate::{
    model::review::{Operation, Review},
    policy::snapshot::Snapshot,
    subject::pod::PodView,
};

/// Checks the final Pod against the enforcing policies, and works out what the others would have done.
pub fn validate(snapshot: &Snapshot, review: &Review<'_>, effort: Effort) -> Attempt<Decision> {
    if snapshot
        .passes_over(&review.request(), PodView::new(&review.object))
        .is_some()
    {
        return Attempt::Decided(Decision::default());
    }
    attempt(match review.operation {
        Operation::Create => create::check(snapshot, review, effort),
        Operation::Debug => debug::check(snapshot, review, effort),
        Operation::Update => update::check(snapshot, review, effort),
        Operation::Resize => resize::check(snapshot, review, effort),
    })
}
