//! Validates the ephemeral containers that a Pod gains.

use super::{
    attempt::{Effort, Interruption},
    decision::Decision,
    validation::{Advisor, Validation},
};
use crate::{
    features::feature::Stage, model::review::Review, policy::snapshot::Snapshot, review::attributes::Attributes,
    subject::pod::PodView,
};

pub(super) fn check(
    snapshot: &Snapshot,
    review: &Review<'_>,
    effort: Effort,
    advisor: Advisor,
) -> Result<Decision, Interruption> {
    let pod = PodView::new(&review.object);
    let attributes = Attributes::new(review, pod)?;
    let validation = Validation::new(
        snapshot,
        review,
        &attributes,
        snapshot.candidates(&attributes, Some(pod)),
        effort,
        advisor,
    )?;
    let mut evaluator = validation.evaluator();
    let matched = evaluator.select_all(&validation.enforcing, pod);
    evaluator.check_features(&[Stage::Guard], &matched, &[], pod);
    // The mutating webhook has given these.
    evaluator.report.drop_warnings();
    validation.conclude(evaluator, &matched)
}
