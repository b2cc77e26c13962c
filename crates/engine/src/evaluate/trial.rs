//! The steps of one policy by itself, and the budget for those on which no answer depends.
//!
//! At admission, `Warn` and `Audit` policies share a small budget of their own. It is small enough for the thread that
//! read the review, so their cost can neither delay an answer nor use up what the enforcing policies need.

use std::{borrow::Cow, sync::Arc};

use super::{
    attempt::Interruption,
    cost::{PodSize, QUICK_STEPS, steps_to_compile_patterns},
    evaluator::Evaluator,
    update_findings,
};
use crate::{
    cel::{Budget, Steps},
    features::feature::Stage,
    model::{facts::Missing, finding::Finding, review::Change},
    policy::{
        Policy,
        matching::{Matched, Selection},
    },
    review::attributes::Attributes,
    subject::{Subject, pod::PodView},
};

const STEPS_FOR_ONE: u64 = 50_000;
const STEPS_FOR_ALL: u64 = 250_000;
/// Findings are paid for too, which bounds their memory.
const STEPS_PER_FINDING: u64 = 25;

/// The budget of one request for what does not decide its answer.
pub(super) struct Trials<'a> {
    attributes: &'a Attributes<'a>,
    pod: PodView<'a>,
    size: Option<PodSize>,
    left: u64,
}

impl<'a> Trials<'a> {
    pub(super) fn new(attributes: &'a Attributes<'a>, pod: PodView<'a>) -> Self {
        Self {
            attributes,
            pod,
            size: None,
            left: STEPS_FOR_ALL,
        }
    }

    /// What `work` finds for one policy. If the budget cannot pay for that, it finds an error.
    pub(super) fn run(
        &mut self,
        policy: &Policy,
        missing: &mut Missing,
        work: impl FnOnce(&mut Evaluator<'_>),
    ) -> Vec<Finding> {
        let steps = if self.left >= STEPS_FOR_ONE {
            Steps::at_most(STEPS_FOR_ONE, "50,000 steps for a policy that is not enforced")
        } else {
            Steps::at_most(self.left, "250,000 steps for all policies that are not enforced")
        };
        let granted = steps.left();

        let size = self.size.get_or_insert_with(|| PodSize::of(self.pod));
        let mut evaluator = Evaluator::new(self.attributes, &steps);
        let payment = Budget::new(&steps).step(size.steps_for(policy) + steps_to_compile_patterns(policy));
        let is_unpaid = payment.is_err();
        match payment {
            Ok(()) => work(&mut evaluator),
            Err(error) => evaluator.report.push(policy.info.total_failure(&error)),
        }
        let mut findings = evaluator.report.into_findings(missing);
        if is_unpaid || steps.left() == 0 {
            findings.iter_mut().for_each(Finding::take_for_unknown);
        }

        let spent = granted - steps.left() + STEPS_PER_FINDING * findings.len() as u64;
        self.left = self.left.saturating_sub(spent);
        findings
    }

    /// Pays beforehand for a quick admission under some policies.
    pub(super) fn pay_for_admission(&mut self, policies: &[Arc<Policy>]) -> Result<(), Interruption> {
        let size = self.size.get_or_insert_with(|| PodSize::of(self.pod));
        let mut steps = 0;
        for policy in policies {
            steps += size.steps_for(policy) as u64;
        }
        if policies.iter().any(|policy| policy.has_expressions()) {
            steps += QUICK_STEPS / 2;
        }
        self.left = self.left.checked_sub(steps).ok_or(Interruption::Time)?;
        Ok(())
    }
}

/// Reports what one policy would do beside the enforcing `peers`.
pub(super) fn try_out(evaluator: &mut Evaluator<'_>, policy: &Policy, peers: &[Matched<'_>], pod: PodView<'_>) {
    match evaluator.select(policy, pod) {
        Selection::Matches(matched) => run_alone(evaluator, &matched, peers, pod),
        Selection::Fails(finding) => evaluator.report.push(finding),
        Selection::Mismatch(_) | Selection::Exempt => {}
    }
}

/// Reports what a policy that matches would do beside the enforcing `peers`.
pub(super) fn run_alone(evaluator: &mut Evaluator<'_>, matched: &Matched<'_>, peers: &[Matched<'_>], pod: PodView<'_>) {
    let alone = std::slice::from_ref(matched);
    // Its changes are made to a copy, which its own validations then see.
    let mut copy = Subject::new(Cow::Borrowed(pod.json()));
    match evaluator.attributes.request.change {
        Change::Create => {
            evaluator.apply_rules(matched, &mut copy);
            evaluator.apply_features(Stage::ALL, alone, peers, &mut copy);
        }
        Change::Debug(_) => {
            evaluator.apply_rules(matched, &mut copy);
            evaluator.check_features(&[Stage::Guard], alone, peers, copy.pod());
        }
        Change::Resize(_) => {}
        Change::Update(stored) => {
            // Whatever this denies, the check denies again.
            let mut fixer = evaluator.fork();
            fixer.apply_to_new_images(alone, &mut copy);
            update_findings::check_features(evaluator, alone, peers, PodView::new(stored), copy.pod());
        }
    }
    evaluator.check_rules(matched, copy.pod());
}
