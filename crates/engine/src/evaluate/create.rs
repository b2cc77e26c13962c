//! Validates a new Pod.

use super::{
    attempt::{Effort, Interruption},
    decision::Decision,
    evaluator::Evaluator,
    validation::{Advisor, Validation},
};
use crate::{
    features::{self, feature::Stage},
    model::review::Review,
    policy::{Policy, matching::Matched, snapshot::Snapshot},
    review::{attributes::Attributes, scope::MatchedPolicy},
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
    evaluator.check_features(Stage::ALL, &matched, &[], pod);
    check_provisions(&mut evaluator, &validation.candidates, &matched, pod);
    // The mutating webhook has given these.
    evaluator.report.drop_warnings();
    validation.conclude(evaluator, &matched)
}

/// Under a standby the mutating webhook fails open, so a new Pod may have got past it without what it should be given.
fn check_provisions(evaluator: &mut Evaluator<'_>, candidates: &[&Policy], matched: &[Matched<'_>], pod: PodView<'_>) {
    for feature in features::of_stages(&[Stage::Provide]) {
        let relies_on_check = |matched: &Matched<'_>| {
            let mut provisions = matched.policy.provisions_under_standby().into_iter();
            provisions.any(|(own, _)| own.feature == feature.name && !matched.exempts_pod(own.name, pod))
        };
        if !matched.iter().any(relies_on_check) {
            continue;
        }
        // A policy that asks for no call still has its say in what the Pod is given.
        let mut deciding = Vec::new();
        for policy in candidates {
            if policy.is_enforced() && policy.parts.has_feature(feature.name) {
                deciding.extend(evaluator.select(policy, pod).matched());
            }
        }
        evaluator.review_again(feature, &deciding, pod);
    }
}
