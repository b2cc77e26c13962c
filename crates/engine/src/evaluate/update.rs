//! Validates an update of a Pod. A policy sees it only if it changes something that the policy watches.

use super::{
    attempt::{Effort, Interruption},
    cost::{Allowance, PodSize},
    decision::Decision,
    evaluator::Evaluator,
    update_findings,
    validation::{Advisor, Validation},
};
use crate::{
    features,
    model::{
        finding::{Finding, Limit},
        review::Review,
    },
    policy::{
        Policy,
        matching::{Matched, Selection},
        snapshot::Snapshot,
    },
    review::{attributes::Attributes, difference::Difference, mutable::only_removes_finalizers, needs::Call},
    subject::pod::PodView,
};

pub(super) fn check(
    snapshot: &Snapshot,
    review: &Review<'_>,
    effort: Effort,
    advisor: Advisor,
) -> Result<Decision, Interruption> {
    let (stored, pod) = (PodView::new(&review.stored), PodView::new(&review.object));
    if only_removes_finalizers(stored.json(), pod.json()) {
        return Ok(Decision::default());
    }
    let difference = Difference::between(Call::UPDATE, stored, pod, features::is_reviewed_annotation);
    // The API server calls for more updates than it must, and those should need no lookup.
    if !snapshot
        .policies()
        .iter()
        .any(|policy| difference.concerns(policy.needs()))
    {
        return Ok(Decision::default());
    }
    let mut attributes = Attributes::new(review, pod)?;
    attributes.difference = difference;
    let mut candidates = snapshot.candidates(&attributes, Some(pod));
    candidates.retain(|policy| attributes.difference.concerns(policy.needs()));
    let validation = Validation::new(snapshot, review, &attributes, candidates, effort, advisor)?;

    let mut evaluator = validation.evaluator();
    let mut enforcing = validation.enforcing.clone();
    enforcing.retain(|policy| !is_excused(&evaluator, policy, stored));
    let matched = evaluator.select_all(&enforcing, pod);
    match first_past_the_limit(&matched, pod, &validation.allowance)? {
        Some(policy) => evaluator.report.push(Finding::over_limit(
            policy.info.name.clone(),
            policy.mode(),
            Limit::StepsOfUpdate,
        )),
        None => update_findings::check_features(&mut evaluator, &matched, &matched, stored, pod),
    }
    validation.conclude(evaluator, &matched)
}

/// A policy that cannot be evaluated even for the stored Pod must not freeze it.
fn is_excused(evaluator: &Evaluator<'_>, policy: &Policy, stored: PodView<'_>) -> bool {
    let attributes = evaluator.attributes;
    let difference = &attributes.difference;
    if difference.is_guarded
        || policy
            .parts
            .features
            .iter()
            .any(|feature| difference.concerns(&feature.needs))
    {
        return false;
    }
    let fails = match evaluator.select(policy, stored) {
        Selection::Fails(finding) => finding.effect.is_error(),
        Selection::Matches(_) | Selection::Mismatch(_) | Selection::Exempt => false,
    };
    // A namespace that cannot be read, or steps that have run out, say nothing of the Pod.
    fails && attributes.namespace_error.is_none() && evaluator.has_steps_left()
}

/// Features run once for each policy here, so their cost is added up beforehand.
fn first_past_the_limit<'p>(
    matched: &[Matched<'p>],
    pod: PodView<'_>,
    allowance: &Allowance,
) -> Result<Option<&'p Policy>, Interruption> {
    let size = PodSize::of(pod);
    let mut steps = 0_usize;
    for Matched { policy, .. } in matched
        .iter()
        .filter(|matched| !matched.policy.parts.features.is_empty())
    {
        steps = steps.saturating_add(size.steps_for(policy));
        allowance.check(steps)?;
        if steps > Limit::StepsOfUpdate.most() {
            return Ok(Some(policy));
        }
    }
    Ok(None)
}
