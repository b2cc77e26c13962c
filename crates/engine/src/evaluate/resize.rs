//! Validates a resize. Only CPU and memory can change, which no feature reads, so it is left to rules.

use super::{
    attempt::{Effort, Interruption},
    decision::Decision,
    validation::{Advisor, Validation},
};
use crate::{
    model::review::Review,
    policy::snapshot::Snapshot,
    review::{attributes::Attributes, difference::Difference, needs::Call},
    subject::pod::PodView,
};

pub(super) fn check(
    snapshot: &Snapshot,
    review: &Review<'_>,
    effort: Effort,
    advisor: Advisor,
) -> Result<Decision, Interruption> {
    let pod = PodView::new(&review.object);
    let mut attributes = Attributes::new(review, pod)?;
    attributes.difference = Difference::between(Call::RESIZE, PodView::new(&review.stored), pod, |_| false);
    let mut candidates = snapshot.candidates(&attributes, Some(pod));
    candidates.retain(|policy| attributes.difference.concerns(policy.needs()));
    let validation = Validation::new(snapshot, review, &attributes, candidates, effort, advisor)?;
    let mut evaluator = validation.evaluator();
    let matched = evaluator.select_all(&validation.enforcing, pod);
    validation.conclude(evaluator, &matched)
}
