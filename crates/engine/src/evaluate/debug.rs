//! Validates the ephemeral containers that a Pod gains.

use super::{
    attempt::{Effort, Interruption},
    decision::Decision,
    validation::Validation,
};
use crate::{
    features::feature::Stage, model::review::Review, policy::snapshot::Snapshot, review::attributes::Attributes,
    subject::pod::PodView,
};

pub(super) fn check(snapshot: &Snapshot, review: &Review<'_>, effort: Effort) -> Result<Decision, Interruption> {
    let pod = PodView::new(&review.object);
    let attributes = Attributes::new(review, pod)?;
    let validation = Validation::new(&attributes, pod, snapshot.candidates(&attributes, Some(pod)), effort)?;
    let mut evaluator = validation.evaluator();
    let matched = evaluator.select_all(&validation.enforcing, pod);
    evaluator.check_features(&[Stage::Guard], &matched, &[], pod);
    // The mutating webhook has given these.
    evaluator.report.drop_warnings();
    validation.conclude(evaluator, &matched)
}
