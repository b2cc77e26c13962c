//! What would admission do with this Pod, if this policy were enforced beside those that are?
//!
//! [`Forecaster::of`] is the one answer. `Warn` and `Audit` policies, workloads, the audit and the plugin all get theirs
//! from it. It runs admission's own steps over the whole set of policies, and then says which findings are this one's:
//!
//! - those that it utters;
//! - those that it would utter, had another policy's guard not said the same first;
//! - another policy's denial that would not come without its changes.

use std::{borrow::Cow, rc::Rc, sync::Arc};

use super::{
    attempt::{Effort, Interruption, Purpose},
    evaluator::Evaluator,
    trial::{Trials, try_out},
    validation::Validation,
    webhooks::{self, Progress},
};
use crate::{
    cel::Steps,
    model::{
        facts::Missing,
        finding::{Check, Effect, Finding},
        review::{Operation, Origin, Review},
        text::quoted,
    },
    policy::{Policy, matching::Matched, protected::Protected, snapshot::Snapshot},
    review::attributes::Attributes,
    subject::pod::PodView,
};

/// What the `Warn` and `Audit` policies find in the Pod of a request that is under way.
pub(super) fn advise(validation: &Validation<'_>, peers: &[Matched<'_>]) -> Result<Vec<Finding>, Interruption> {
    let Validation {
        snapshot,
        review,
        attributes,
        pod,
        ..
    } = *validation;
    let mut unenforced = validation.candidates.clone();
    unenforced.retain(|policy| !policy.is_enforced() && policy.mismatch(pod, attributes).is_none());
    let mut findings = Vec::new();
    if unenforced.is_empty() {
        return Ok(findings);
    }
    let mut forecaster =
        Forecaster::new(snapshot, review, attributes, peers, Progress::Admitted).while_a_client_waits(Effort::Quick);
    for policy in unenforced {
        findings.extend(forecaster.of(policy)?);
    }
    Ok(findings)
}

/// Forecasts for one Pod.
pub(super) struct Forecaster<'a> {
    review: &'a Review<'a>,
    attributes: &'a Attributes<'a>,
    progress: Progress<'a>,
    /// The effort that the enforced policies may take.
    effort: Effort,
    /// The enforced policies that may act in the namespace.
    enforcing: Vec<Arc<Policy>>,
    /// The enforced policies that match the Pod as it is.
    peers: &'a [Matched<'a>],
    /// What they find, once that has been needed.
    today: Option<Rc<[Finding]>>,
    /// Whether they have had their way with the Pod already.
    is_final: bool,
    /// The budget of the policies that are not enforced, while a client waits.
    trials: Option<Trials<'a>>,
}

impl<'a> Forecaster<'a> {
    pub(super) fn new(
        snapshot: &Snapshot,
        review: &'a Review<'a>,
        attributes: &'a Attributes<'a>,
        peers: &'a [Matched<'a>],
        progress: Progress<'a>,
    ) -> Self {
        Self {
            review,
            attributes,
            progress,
            effort: Effort::Full,
            enforcing: snapshot.enforcing_in(attributes),
            peers,
            today: None,
            is_final: false,
            trials: None,
        }
    }

    /// For a request that is under way, whose answer the unenforced policies must not delay.
    pub(super) fn while_a_client_waits(mut self, effort: Effort) -> Self {
        self.effort = effort;
        self.is_final = matches!(self.progress, Progress::Admitted);
        self.trials = Some(Trials::new(self.attributes, self.pod()));
        self
    }

    /// The policy's findings, in its own mode.
    pub(super) fn of(&mut self, policy: &Policy) -> Result<Vec<Finding>, Interruption> {
        let mut findings = match &policy.if_enforced {
            None => {
                let today = self.today()?;
                self.share_of(policy, &today, None)?
            }
            Some(enforced) => self.of_unenforced(policy, enforced)?,
        };
        for finding in &mut findings {
            finding.mode = policy.mode();
            if self.cannot_tell(policy, finding) {
                finding.take_for_unknown();
            }
        }
        Ok(findings)
    }

    fn of_unenforced(&mut self, policy: &Policy, enforced: &Arc<Policy>) -> Result<Vec<Finding>, Interruption> {
        let mut alone = self.alone(policy)?;
        if !self.may_interact(policy, &alone)? {
            return Ok(alone);
        }
        let policies = [&self.enforcing[..], std::slice::from_ref(enforced)].concat();
        let outcome = self
            .admit_on_trial(policies)
            .and_then(|together| self.share_of(policy, &together, Some(&alone)));
        match outcome {
            Err(Interruption::Time) => {
                let mut failure = policy
                    .info
                    .total_failure(&"there was no time to try it beside the enforcing policies");
                failure.take_for_unknown();
                alone.push(failure);
                Ok(alone)
            }
            outcome => outcome,
        }
    }

    /// Policies meet only through changes to the Pod. Without any, each one's own steps are all of admission's.
    fn may_interact(&mut self, policy: &Policy, alone: &[Finding]) -> Result<bool, Interruption> {
        if matches!(self.review.operation, Operation::Update | Operation::Resize) {
            return Ok(false);
        }
        if matches!(self.progress, Progress::Manifest(_)) {
            return Ok(true);
        }
        if has_changes(alone) {
            return Ok(!self.enforcing.is_empty() || policy.has_expressions());
        }
        Ok(!self.is_final && has_changes(&self.today()?))
    }

    /// What is the policy's among the findings of all `together`.
    fn share_of(
        &mut self,
        policy: &Policy,
        together: &[Finding],
        alone: Option<&[Finding]>,
    ) -> Result<Vec<Finding>, Interruption> {
        let (own, others): (Vec<_>, Vec<_>) = together.iter().partition(|finding| *finding.policy == *policy.name());
        let mut own: Vec<_> = own.into_iter().cloned().collect();
        if others.is_empty() {
            return Ok(own);
        }
        let alone = match alone {
            Some(alone) => Cow::Borrowed(alone),
            None => Cow::Owned(self.alone(policy)?),
        };
        let is_mended_in_a_new_pod = matches!(*self.review.origin, Origin::Existing) && has_changes(together);
        for finding in alone.iter() {
            let is_said = |by: &Finding| by.is_like(finding);
            match finding.check {
                Check::Feature(_) if others.iter().copied().any(is_said) && !own.iter().any(is_said) => {
                    own.push(finding.clone())
                }
                Check::Validation(_)
                    if is_mended_in_a_new_pod
                        && finding.would_deny()
                        && !own.iter().any(|own| own.repeats(finding)) =>
                {
                    own.push(Finding {
                        effect: Effect::Fill,
                        remedy: "another policy mends this in a new Pod".into(),
                        ..finding.clone()
                    });
                }
                _ => {}
            }
        }
        if !own.iter().any(Finding::would_deny) {
            let consequences = self.consequences(policy, &own, &others)?;
            own.extend(consequences);
        }
        Ok(own)
    }

    /// The other policies' denials that there would not be without this one.
    fn consequences(
        &mut self,
        policy: &Policy,
        own: &[Finding],
        others: &[&Finding],
    ) -> Result<Vec<Finding>, Interruption> {
        let mut denials: Vec<_> = others.iter().filter(|finding| finding.denies()).collect();
        let change = own.iter().find(|finding| finding.effect.is_change());
        if denials.is_empty() || (policy.is_enforced() && change.is_none()) {
            return Ok(Vec::new());
        }
        let mut rest = self.enforcing.clone();
        rest.retain(|other| other.name() != policy.name());
        let without = match (policy.is_enforced(), self.is_final) {
            (true, _) => self.admit(rest, self.effort)?,
            (false, true) => self.admit_on_trial(rest)?,
            (false, false) => self.today()?,
        };
        denials.retain(|denial| !without.iter().any(|known| known.denies() && known.repeats(denial)));

        let mut consequences = Vec::new();
        for denial in denials {
            let cause = change.map_or("is enforced".to_owned(), |change| {
                format!("has made its change ({})", change.describe())
            });
            let problem = format!(
                "denied by policy {} once this one {cause}: {}",
                quoted(&denial.policy),
                denial.describe()
            );
            let part = change.map(|change| change.feature.clone()).unwrap_or_default();
            consequences.push(Finding {
                may_quote_pod: denial.may_quote_pod,
                ..policy
                    .info
                    .finding(part, Check::Consequence, Effect::Deny, problem.into())
            });
        }
        Ok(consequences)
    }

    /// Whether an error lies in what the forecast does not know, and admission would.
    fn cannot_tell(&self, policy: &Policy, finding: &Finding) -> bool {
        let lacks_requester =
            !matches!(*self.review.origin, Origin::Requested(_)) && policy.parts.reads_requester_for(&finding.feature);
        let lacks_fact = matches!(finding.check, Check::Lookup(_)) || self.attributes.namespace_error.is_some();
        // An enforcing policy's lookup that fails while a client waits would fail for the Pod too.
        lacks_requester || (lacks_fact && !(policy.is_enforced() && self.trials.is_some()))
    }

    fn today(&mut self) -> Result<Rc<[Finding]>, Interruption> {
        if self.today.is_none() && !self.enforcing.is_empty() {
            self.today = Some(self.admit(self.enforcing.clone(), self.effort)?);
        }
        Ok(self.today.clone().unwrap_or_default())
    }

    fn admit(&self, policies: Vec<Arc<Policy>>, effort: Effort) -> Result<Rc<[Finding]>, Interruption> {
        let snapshot = Snapshot::new(policies, Protected::default());
        let admitted = webhooks::run(&snapshot, self.review, self.progress, effort, |_, _| Ok(Vec::new()))?;
        Ok(admitted.decision.findings.into())
    }

    /// Runs an admission for the sake of a policy that is not enforced.
    fn admit_on_trial(&mut self, policies: Vec<Arc<Policy>>) -> Result<Rc<[Finding]>, Interruption> {
        let Some(trials) = &mut self.trials else {
            return self.admit(policies, Effort::Full);
        };
        trials.pay_for_admission(&policies)?;
        self.admit(policies, Effort::Quick).map_err(Interruption::into_advice)
    }

    /// The policy's own steps, on the Pod as it is.
    fn alone(&mut self, policy: &Policy) -> Result<Vec<Finding>, Interruption> {
        let (pod, peers) = (self.pod(), self.peers);
        let mut missing = Missing::default();
        if let Some(trials) = &mut self.trials {
            let findings = trials.run(policy, &mut missing, |evaluator| try_out(evaluator, policy, peers, pod));
            Interruption::unless_complete(missing, Purpose::Advice)?;
            return Ok(findings);
        }
        let steps = Steps::enforced();
        let mut evaluator = Evaluator::new(self.attributes, &steps);
        try_out(&mut evaluator, policy, peers, pod);
        let findings = evaluator.report.into_findings(&mut missing);
        Interruption::unless_complete(missing, Purpose::Answer)?;
        Ok(findings)
    }

    fn pod(&self) -> PodView<'a> {
        PodView::new(&self.review.object)
    }
}

fn has_changes(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.effect.is_change())
}
