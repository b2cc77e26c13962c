//! What the mutating webhook does: first each enforcing policy's rules, and then the features for all of them at once.

use std::collections::BTreeSet;

use podusher_api::APPLIED_ANNOTATION;
use serde_json::Value;

use super::{
    attempt::{Attempt, Effort, Interruption, Purpose, attempt},
    cost::Allowance,
    decision::Decision,
    evaluator::Evaluator,
    exemptions,
};
use crate::{
    features::feature::Stage,
    model::{
        facts::Missing,
        finding::{Finding, Limit},
        review::{Operation, Review},
    },
    policy::{
        Policy,
        matching::{Matched, Selection},
        snapshot::Snapshot,
    },
    review::{
        attributes::Attributes,
        needs::{Call, Phase},
        report::Report,
    },
    subject::{Subject, edit::Edit, path::Path, pod::PodView},
};

/// How many pairs in the annotation of an earlier pass are read. The Pod's author can write it too.
const MAX_RECORDED: usize = 256;

/// Which of the two calls of the mutating webhook this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// Before other products' webhooks.
    Early,
    Main,
}

/// What the mutating webhook makes of a Pod.
#[derive(Debug)]
pub struct Mutated {
    /// What was found, and the patch.
    pub decision: Decision,
    /// The Pod with that patch. If it is denied, it may be half changed.
    pub pod: Value,
}

/// Applies the enforcing policies to the review's Pod. One that the review owns is changed in place.
pub fn mutate(snapshot: &Snapshot, review: Review<'_>, effort: Effort) -> Attempt<Mutated> {
    mutate_in_turn(Turn::Main, snapshot, review, effort).map(Mutated::into_answer)
}

/// Gives a new Pod what the policies with `spec.early` provide. No guard runs, and [`mutate`] must follow.
pub fn mutate_early(snapshot: &Snapshot, review: Review<'_>, effort: Effort) -> Attempt<Mutated> {
    mutate_in_turn(Turn::Early, snapshot, review, effort).map(Mutated::into_answer)
}

impl Mutated {
    fn into_answer(mut self) -> Self {
        self.decision.drop_changes_if_denied();
        self
    }
}

/// The changes stay in the decision even if the Pod is denied.
pub(super) fn mutate_in_turn(
    turn: Turn,
    snapshot: &Snapshot,
    mut review: Review<'_>,
    effort: Effort,
) -> Attempt<Mutated> {
    let mut subject = Subject::new(std::mem::take(&mut review.object));
    let outcome = match (review.operation, turn) {
        _ if snapshot.passes_over(&review.request(), subject.pod()).is_some() => Ok(Decision::default()),
        (Operation::Create, _) | (Operation::Debug, Turn::Main) => {
            change(turn, snapshot, &review, &mut subject, effort)
        }
        (Operation::Update, Turn::Main) => change_new_images(snapshot, &review, &mut subject, effort),
        _ => Ok(Decision::default()),
    };
    attempt(outcome).map(|mut decision| {
        let (pod, patch) = subject.finish();
        decision.patch = patch;
        Mutated { decision, pod }
    })
}

fn change(
    turn: Turn,
    snapshot: &Snapshot,
    review: &Review<'_>,
    subject: &mut Subject<'_>,
    effort: Effort,
) -> Result<Decision, Interruption> {
    let attributes = Attributes::new(review, subject.pod())?;
    // Under `kubectl debug` only the new containers can change. The API server drops whatever else is patched.
    let is_new_pod = review.operation == Operation::Create;
    let stages = if is_new_pod { Stage::ALL } else { &[Stage::Guard] };
    // Not narrowed by the Pod's labels yet, since a rule may add the one that a later policy selects.
    let mut with_rules = snapshot.candidates(&attributes, None);
    with_rules.retain(|policy| policy.is_enforced() && !policy.parts.rules.is_empty());
    if turn == Turn::Early {
        with_rules.retain(|policy| policy.needs().has_phase(Phase::Early));
    }
    let allowance = Allowance::new(effort, &with_rules)?;
    let mut evaluator = Evaluator::new(&attributes, &allowance.steps);
    for policy in with_rules {
        // What keeps a policy from being evaluated is reported below, once.
        if let Some(matched) = evaluator.select(policy, subject.pod()).matched() {
            evaluator.apply_rules(&matched, subject);
        }
    }

    let mut candidates = snapshot.candidates(&attributes, Some(subject.pod()));
    candidates.retain(|policy| policy.is_enforced());
    let policies = match turn {
        Turn::Early => select_for_early_turn(&mut evaluator, &candidates, subject.pod()),
        Turn::Main => evaluator.select_all(&candidates, subject.pod()),
    };
    match turn {
        Turn::Early => evaluator.apply_early_features(&policies, subject),
        Turn::Main => evaluator.apply_features(stages, &policies, &[], subject),
    }
    limit_changes(subject, &mut evaluator.report);
    let is_denied = evaluator.report.denies();
    if is_denied && turn == Turn::Main {
        // The validating webhook will not be called, and a denial lists every violation.
        for matched in &policies {
            evaluator.check_rules(matched, subject.pod());
        }
    }

    let mut missing = Missing::default();
    let mut findings = evaluator.report.into_findings(&mut missing);
    Interruption::unless_complete(missing, Purpose::Answer)?;
    allowance.check(0)?;
    let mut decision = Decision::default();
    if is_denied {
        findings.dedup_by(|next, previous| next.repeats(previous));
        exemptions::explain_denials(&mut findings, &candidates, &attributes, subject.pod());
    } else {
        // Otherwise the validating webhook records them.
        let is_last_to_see = |matched: &Matched<'_>| {
            !matched.exemptions.is_empty() && !matched.policy.needs().has(Call::pod(review.operation, Phase::Validate))
        };
        if turn == Turn::Main && policies.iter().any(is_last_to_see) {
            exemptions::note_needed(&mut decision, &attributes, &policies, subject.pod());
        }
        if is_new_pod && !subject.patch().is_empty() {
            record_changes(snapshot, subject, &findings);
        }
    }
    decision.findings = findings;
    Ok(decision)
}

/// The rest of the spec is immutable by now, so any other patch would leave the Pod stuck on its finalizers.
fn change_new_images(
    snapshot: &Snapshot,
    review: &Review<'_>,
    subject: &mut Subject<'_>,
    effort: Effort,
) -> Result<Decision, Interruption> {
    if PodView::new(&review.stored).images() == subject.pod().images() {
        return Ok(Decision::default());
    }
    let attributes = Attributes::new(review, subject.pod())?;
    let mut candidates = snapshot.candidates(&attributes, Some(subject.pod()));
    candidates.retain(|policy| policy.is_enforced() && policy.needs().has(Call::NEW_IMAGE));
    let allowance = Allowance::new(effort, &candidates)?;
    let mut evaluator = Evaluator::new(&attributes, &allowance.steps);
    let policies = evaluator.select_all(&candidates, subject.pod());
    evaluator.apply_to_new_images(&policies, subject);

    let mut missing = Missing::default();
    let mut findings = evaluator.report.into_findings(&mut missing);
    Interruption::unless_complete(missing, Purpose::Answer)?;
    allowance.check(0)?;
    exemptions::explain_denials(&mut findings, &candidates, &attributes, subject.pod());
    Ok(Decision {
        findings,
        ..Decision::default()
    })
}

/// A policy that is not early may count on what other webhooks add, so it is no failure if it cannot be evaluated yet.
fn select_for_early_turn<'p>(
    evaluator: &mut Evaluator<'_>,
    candidates: &[&'p Policy],
    pod: PodView<'_>,
) -> Vec<Matched<'p>> {
    let mut matched = Vec::new();
    for policy in candidates {
        match evaluator.select(policy, pod) {
            Selection::Matches(policy) => matched.push(policy),
            Selection::Fails(finding) if policy.needs().has_phase(Phase::Early) => evaluator.report.push(finding),
            Selection::Fails(_) | Selection::Mismatch(_) | Selection::Exempt => {}
        }
    }
    matched
}

fn limit_changes(subject: &Subject<'_>, report: &mut Report) {
    // One more operation is kept for our annotation.
    if subject.patch().len() < Limit::Changes.most() {
        return;
    }
    if let Some(last) = report.findings().iter().rfind(|finding| finding.effect.is_change()) {
        report.push(Finding::over_limit(last.policy.clone(), last.mode, Limit::Changes));
    }
}

/// Writes who changed the Pod into its annotation, keeping what an earlier pass wrote there.
fn record_changes(snapshot: &Snapshot, subject: &mut Subject<'_>, findings: &[Finding]) {
    let pod = subject.pod();
    let earlier = pod.annotation(APPLIED_ANNOTATION).unwrap_or_default();
    let mut pairs = BTreeSet::new();
    for finding in findings.iter().filter(|finding| finding.effect.is_change()) {
        pairs.insert(format!("{}/{}", finding.policy, finding.feature));
    }
    for pair in earlier.split(',').take(MAX_RECORDED) {
        if names_known_part(snapshot, pair) {
            pairs.insert(pair.to_owned());
        }
    }
    let value = Vec::from_iter(pairs).join(",");
    // The annotation only informs, so it must not be what makes a Pod invalid.
    let fits = APPLIED_ANNOTATION.len() + value.len() <= pod.annotation_room();
    if value != earlier && fits {
        subject.edit(Edit::Set(Path::annotation(APPLIED_ANNOTATION), value.into()));
    }
}

/// Whether `policy/part` names a feature or a rule that the policy has.
fn names_known_part(snapshot: &Snapshot, pair: &str) -> bool {
    let Some((name, part)) = pair.split_once('/') else {
        return false;
    };
    let Some(policy) = snapshot.named(name) else {
        return false;
    };
    policy.part_names().any(|own| own == part)
}
