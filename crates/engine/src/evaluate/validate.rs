//! What the validating webhook does. It alone sees the final Pod, after every mutating webhook.

use super::{
    attempt::{Attempt, Effort, attempt},
    decision::Decision,
    forecast::advise,
    webhooks,
};
use crate::{model::review::Review, policy::snapshot::Snapshot};

/// Checks the final Pod against the enforcing policies, and works out what the others would have done.
pub fn validate(snapshot: &Snapshot, review: &Review<'_>, effort: Effort) -> Attempt<Decision> {
    attempt(webhooks::check(snapshot, review, effort, advise))
}
