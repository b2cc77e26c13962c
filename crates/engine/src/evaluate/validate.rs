//! What the validating webhook does. It alone sees the final Pod, after every mutating webhook.

use podusher_api::Mode;
use serde_json::Value;

use super::{
    attempt::{Attempt, Effort, Interruption, Purpose, attempt},
    cost::{Allowance, PodSize},
    decision::Decision,
    evaluator::Evaluator,
    exemptions, trial, update,
};
use crate::{
    features::{default_scheduler::DefaultScheduler, feature::Feature},
    model::{
        facts::{Facts, Missing},
        finding::{Effect, Finding, Limit},
        request::{Operation, Request},
    },
    policy::{Policy, matching::Matched, snapshot::Snapshot},
    review::{attributes::Attributes, scope::MatchedPolicy},
    subject::pod::PodView,
};

/// Checks the final Pod against the enforcing policies, and works out what the others would have done.
///
/// An update is judged only if it changes an image or a [reviewed annotation](crate::reviewed_annotations). One that
/// changes a sharing scheme's allocations is judged by the features of the policies that have that scheme.
/// A rule can ask for every update.
pub fn validate(
    snapshot: &Snapshot,
    request: Request<'_>,
    pod: &Value,
    facts: &Facts,
    effort: Effort,
) -> Attempt<Decision> {
    let pod = PodView::new(pod);
    if snapshot.passes_over(&request, pod).is_some() {
        return Attempt::Decided(Decision::default());
    }
    attempt(check(snapshot, request, pod, facts, effort))
}

fn check(
    snapshot: &Snapshot,
    request: Request<'_>,
    pod: PodView<'_>,
    facts: &Facts,
    effort: Effort,
) -> Result<Decision, Interruption> {
    let mut routine_update = None;
    if let Operation::Update(stored) = request.operation
        && !update::is_reviewed(PodView::new(stored), pod)
    {
        let keys = pod.annotations_changed_since(PodView::new(stored));
        if !snapshot
            .policies()
            .iter()
            .any(|policy| sees_routine_update(policy, &keys))
        {
            return Ok(Decision::default());
        }
        routine_update = Some(keys);
    }
    let mut attributes = Attributes::new(request, pod, facts)?;
    attributes.routine_update = routine_update;
    let mut candidates = snapshot.candidates(&attributes, Some(pod));
    if let Some(keys) = &attributes.routine_update {
        candidates.retain(|policy| sees_routine_update(policy, keys));
    }
    if let Operation::Resize(_) = request.operation {
        candidates.retain(|policy| policy.needs().resizes);
    }
    let (mut enforcing, unenforced): (Vec<_>, Vec<_>) =
        candidates.iter().copied().partition(|policy| policy.is_enforced());
    enforcing.retain(|policy| asks_for_call(policy, request.operation, pod));
    let allowance = Allowance::new(effort, &enforcing)?;
    let mut evaluator = Evaluator::new(&attributes, &allowance.steps);
    if let (Some(keys), Some(stored)) = (&attributes.routine_update, request.operation.stored()) {
        enforcing.retain(|policy| {
            update::changes_allocations(policy, keys)
                || !update::fails_already(&evaluator, policy, PodView::new(stored))
        });
    }
    let enforcing = evaluator.select_all(&enforcing, pod);

    if let Operation::Update(stored) = request.operation {
        check_update(&mut evaluator, &enforcing, PodView::new(stored), pod, &allowance)?;
    } else {
        evaluator.check_features(&enforcing, &[], pod);
        check_scheduler(&mut evaluator, &candidates, &enforcing, pod);
        // The mutating webhook has given these.
        evaluator.report.drop_warnings();
    }
    // The enforcing policies get their facts first, so that no other lookup is ahead of theirs.
    Interruption::unless_complete(std::mem::take(&mut evaluator.report.missing), Purpose::Answer)?;
    allowance.check(0)?;
    let advice = trial::of_unenforced(&attributes, &unenforced, &enforcing, pod)?;

    // Rules need no facts. They come last, so that an attempt that lacks some does not run them in vain.
    for matched in &enforcing {
        evaluator.check_rules(matched, pod);
    }
    allowance.check(0)?;
    let mut findings = evaluator.report.into_findings(&mut Missing::default());
    findings.extend(advice);
    for finding in &mut findings {
        deny_if_too_late(finding, request.operation);
    }
    exemptions::explain_denials(&mut findings, &candidates, &attributes, pod);
    let mut decision = Decision {
        findings,
        ..Decision::default()
    };
    if !decision.is_denied() {
        decision.exempted = exemptions::needed_at_admission(&attributes, &enforcing, pod);
    }
    Ok(decision)
}

fn sees_routine_update(policy: &Policy, changed_keys: &[&str]) -> bool {
    policy.needs().every_update || update::changes_allocations(policy, changed_keys)
}

/// Whether the policy would have this webhook called by itself. If not, another policy's call must not bring it in.
fn asks_for_call(policy: &Policy, operation: Operation<'_>, pod: PodView<'_>) -> bool {
    let needs = policy.needs();
    match (operation, &needs.only_pods_with) {
        (Operation::Update(_), _) => needs.updates || needs.every_update,
        (Operation::Resize(_), _) => needs.resizes,
        (Operation::Create | Operation::Debug(_), None) => needs.validation,
        (Operation::Debug(_), Some(_)) => false,
        (Operation::Create, Some(marks)) => needs.validation && marks.are_on(pod),
    }
}

/// Under a standby the mutating webhook fails open, so a new Pod may have got past it without its scheduler.
fn check_scheduler(evaluator: &mut Evaluator<'_>, candidates: &[&Policy], enforcing: &[Matched<'_>], pod: PodView<'_>) {
    let relies_on_check = |matched: &Matched<'_>| {
        let policy = matched.policy;
        policy.can_stand_by()
            && policy.scheduler().is_some_and(DefaultScheduler::changes_pods)
            && !matched.exempts_pod(DefaultScheduler::NAME, pod)
    };
    if !matches!(evaluator.attributes.request.operation, Operation::Create) || !enforcing.iter().any(relies_on_check) {
        return;
    }
    // A policy that asks for no call still has its say in which scheduler that is.
    let mut choosing = candidates.to_vec();
    choosing.retain(|policy| policy.is_enforced() && policy.scheduler().is_some());
    let choosing = evaluator.fork().select_all(&choosing, pod);
    evaluator.review_again::<DefaultScheduler>(&choosing, pod);
}

fn check_update(
    evaluator: &mut Evaluator<'_>,
    enforcing: &[Matched<'_>],
    stored: PodView<'_>,
    pod: PodView<'_>,
    allowance: &Allowance,
) -> Result<(), Interruption> {
    let size = PodSize::of(pod);
    let mut steps = 0_usize;
    for Matched { policy, .. } in enforcing
        .iter()
        .filter(|matched| !matched.policy.parts.features.is_empty())
    {
        steps = steps.saturating_add(size.steps_for(policy));
        allowance.check(steps)?;
        if steps > Limit::StepsOfUpdate.most() {
            evaluator.report.push(Finding::over_limit(
                policy.info.name.clone(),
                policy.mode(),
                Limit::StepsOfUpdate,
            ));
            return Ok(());
        }
    }
    update::check_features(evaluator, enforcing, enforcing, stored, pod);
    Ok(())
}

/// Nothing can be changed any more, so a change that is still needed is a denial.
fn deny_if_too_late(finding: &mut Finding, operation: Operation<'_>) {
    if !finding.effect.is_change() {
        return;
    }
    if matches!(operation, Operation::Update(_)) {
        finding.effect = Effect::Deny;
    } else if finding.mode == Mode::Enforce {
        finding.effect = Effect::Deny;
        finding.remedy = format!("{}, or mend the mutating webhook that undoes this", finding.remedy).into();
    }
}
