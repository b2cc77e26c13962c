//! The steps that the validation of every operation has.
//!
//! Each operation chooses its policies and runs the features that it calls for. The rest is the same: the policies that
//! are not enforced are tried, the rules run, and the findings become a decision.

use podusher_api::Mode;

use super::{
    attempt::{Effort, Interruption, Purpose},
    cost::Allowance,
    decision::Decision,
    evaluator::Evaluator,
    exemptions,
};
use crate::{
    model::{
        facts::Missing,
        finding::{Effect, Finding},
        review::{Operation, Review},
    },
    policy::{Policy, matching::Matched, snapshot::Snapshot},
    review::{
        attributes::Attributes,
        needs::{Call, Phase},
    },
    subject::pod::PodView,
};

/// Finds what the policies that are not enforced would do, beside the enforcing ones that match.
///
/// It is a parameter because a forecast runs a validation too, which needs none.
pub(super) type Advisor = fn(&Validation<'_>, &[Matched<'_>]) -> Result<Vec<Finding>, Interruption>;

pub(super) struct Validation<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) review: &'a Review<'a>,
    pub(super) attributes: &'a Attributes<'a>,
    pub(super) pod: PodView<'a>,
    advisor: Advisor,
    /// The policies whose selectors may pass, in any mode.
    pub(super) candidates: Vec<&'a Policy>,
    /// The enforcing ones that would have had this webhook called by themselves. Another's call must not bring one in.
    pub(super) enforcing: Vec<&'a Policy>,
    pub(super) allowance: Allowance,
}

impl<'a> Validation<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        review: &'a Review<'a>,
        attributes: &'a Attributes<'a>,
        candidates: Vec<&'a Policy>,
        effort: Effort,
        advisor: Advisor,
    ) -> Result<Self, Interruption> {
        let (operation, pod) = (review.operation, PodView::new(&review.object));
        let mut enforcing = candidates.clone();
        enforcing.retain(|policy| {
            let needs = policy.needs();
            let is_marked = operation != Operation::Create || needs.admits_marks_of(pod);
            policy.is_enforced() && needs.has(Call::pod(operation, Phase::Validate)) && is_marked
        });
        Ok(Self {
            allowance: Allowance::new(effort, &enforcing)?,
            snapshot,
            review,
            advisor,
            attributes,
            pod,
            candidates,
            enforcing,
        })
    }

    pub(super) fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self.attributes, &self.allowance.steps)
    }

    /// `evaluator` holds what the features of the `matched` policies have found.
    pub(super) fn conclude(
        &self,
        mut evaluator: Evaluator<'_>,
        matched: &[Matched<'_>],
    ) -> Result<Decision, Interruption> {
        let (attributes, pod) = (self.attributes, self.pod);
        // The enforcing policies get their facts first, so that no other lookup is ahead of theirs.
        Interruption::unless_complete(std::mem::take(&mut evaluator.report.missing), Purpose::Answer)?;
        self.allowance.check(0)?;
        let advice = (self.advisor)(self, matched)?;

        // Rules are the costliest, so they come last, when an attempt is least likely to start over.
        for matched in matched {
            evaluator.check_rules(matched, pod);
        }
        self.allowance.check(0)?;
        let mut missing = Missing::default();
        let mut findings = evaluator.report.into_findings(&mut missing);
        Interruption::unless_complete(missing, Purpose::Answer)?;

        findings.extend(advice);
        for finding in &mut findings {
            deny_if_too_late(finding, attributes.request.change.operation());
        }
        exemptions::explain_denials(&mut findings, &self.candidates, attributes, pod);
        let mut decision = Decision {
            findings,
            ..Decision::default()
        };
        if !decision.is_denied() {
            exemptions::note_needed(&mut decision, attributes, matched, pod);
        }
        Ok(decision)
    }
}

/// Nothing can be changed any more, so a change that is still needed is a denial.
fn deny_if_too_late(finding: &mut Finding, operation: Operation) {
    if !finding.effect.is_change() {
        return;
    }
    if operation == Operation::Update {
        finding.effect = Effect::Deny;
    } else if finding.mode == Mode::Enforce {
        finding.effect = Effect::Deny;
        finding.remedy = format!("{}, or mend the mutating webhook that undoes this", finding.remedy).into();
    }
}
