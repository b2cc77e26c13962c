//! Why each policy does or does not apply to a Pod, and what it makes of it. The audit and the plugin ask this.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    attempt::{Attempt, Interruption, Purpose, attempt},
    evaluator::Evaluator,
    trial::try_out,
};
use crate::{
    cel::Steps,
    model::{
        facts::{Facts, Missing},
        finding::{Check, Effect, Finding},
        request::{Origin, Request},
    },
    policy::{Policy, exemption::Exemption, matching::Mismatch, snapshot::Snapshot},
    review::attributes::Attributes,
    subject::pod::PodView,
};

/// How many findings about one Pod are kept in full, over all policies.
const MAX_KEPT: usize = 10_000;

/// What one policy makes of one Pod, as if it were enforced and the Pod were new.
#[derive(Debug)]
#[non_exhaustive]
pub struct Examination<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// Why it does not match, if it does not.
    pub mismatch: Option<Mismatch<'a>>,
    /// Each of its exemptions, by name.
    pub exemptions: Vec<(&'a str, Coverage)>,
    /// What it finds.
    pub findings: Vec<Finding>,
}

/// Whether an exemption covers a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// It covers the Pod, or some of its containers.
    Covers,
    /// It would if a certain requester made the Pod, and that is not known.
    DependsOnCreator,
    /// Its time has passed.
    Expired,
    /// One of its conditions does not hold.
    Unrelated,
}

impl<'a> Examination<'a> {
    fn unmatched(policy: &'a Policy, mismatch: Mismatch<'a>) -> Self {
        Self {
            policy,
            mismatch: Some(mismatch),
            exemptions: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Whether the policy would change or refuse the Pod.
    pub fn is_violation(&self) -> bool {
        self.findings.iter().any(Finding::is_violation)
    }

    /// An exemption that would lift every finding, if it were known who made the Pod.
    pub fn unless_exemption(&self) -> Option<&'a str> {
        let undecided = self
            .exemptions
            .iter()
            .map(|(_, coverage)| *coverage == Coverage::DependsOnCreator);
        exemption_that_may_cover(self.policy, undecided, &self.findings)
    }
}

/// `undecided` says of each of the policy's exemptions whether it depends on the Pod's creator.
pub(crate) fn exemption_that_may_cover<'a>(
    policy: &'a Policy,
    undecided: impl Iterator<Item = bool>,
    findings: &[Finding],
) -> Option<&'a str> {
    if findings.is_empty() {
        return None;
    }
    for (exemption, is_undecided) in policy.parts.exemptions.iter().zip(undecided) {
        if is_undecided && findings.iter().all(|finding| exemption.lifts_source_of(finding)) {
            return Some(&exemption.source.name);
        }
    }
    None
}

/// Examines a Pod under each policy on its own. Each has the full budget, so this never needs more time.
pub fn examine<'a>(
    snapshot: &'a Snapshot,
    request: Request<'_>,
    pod: &Value,
    facts: &Facts,
) -> Attempt<Vec<Examination<'a>>> {
    let pod = PodView::new(pod);
    if let Some(mismatch) = snapshot.passes_over(&request, pod) {
        let unmatched = snapshot
            .policies()
            .iter()
            .map(|policy| Examination::unmatched(policy, mismatch));
        return Attempt::Decided(unmatched.collect());
    }
    attempt(examine_by_each(snapshot, request, pod, facts))
}

fn examine_by_each<'a>(
    snapshot: &'a Snapshot,
    request: Request<'_>,
    pod: PodView<'_>,
    facts: &Facts,
) -> Result<Vec<Examination<'a>>, Interruption> {
    let attributes = Attributes::new(request, pod, facts)?;
    let mut enforcing = snapshot.candidates(&attributes, Some(pod));
    enforcing.retain(|policy| policy.is_enforced());
    let peers = Evaluator::new(&attributes, &Steps::enforced()).select_all(&enforcing, pod);

    let mut examinations = Vec::new();
    let mut missing = Missing::default();
    let mut room = MAX_KEPT;
    for policy in snapshot.policies() {
        let steps = Steps::enforced();
        let mut evaluator = Evaluator::new(&attributes, &steps);
        if let Some(mismatch) = try_out(&mut evaluator, policy, &peers, pod) {
            examinations.push(Examination::unmatched(policy, mismatch));
            continue;
        }
        let findings = abridge(policy, evaluator.report.into_findings(&mut missing), room);
        room = room.saturating_sub(findings.len());
        let mut exemptions = Vec::new();
        for exemption in &policy.parts.exemptions {
            exemptions.push((exemption.source.name.as_str(), coverage(exemption, pod, &attributes)));
        }
        examinations.push(Examination {
            policy,
            mismatch: None,
            exemptions,
            findings,
        });
    }
    Interruption::unless_complete(missing, Purpose::Answer)?;
    Ok(examinations)
}

/// Where findings do not fit, keeps one of each effect for each feature and rule. That leaves the verdict as it is.
fn abridge(policy: &Policy, mut findings: Vec<Finding>, room: usize) -> Vec<Finding> {
    let found = findings.len();
    if found <= room {
        return findings;
    }
    let mut kinds = BTreeSet::new();
    findings.retain(|finding| kinds.insert((finding.feature.clone(), finding.effect)));
    if findings.len() < found {
        let note = format!("{} more findings like these are left out", found - findings.len());
        findings.push(
            policy
                .info
                .finding(findings[0].feature.clone(), Check::Policy, Effect::Warn, note.into()),
        );
    }
    findings.shrink_to_fit();
    findings
}

fn coverage(exemption: &Exemption, pod: PodView<'_>, attributes: &Attributes<'_>) -> Coverage {
    let request = attributes.request;
    if exemption.has_expired(request.now) {
        return Coverage::Expired;
    }
    let fits_an_image = pod
        .containers()
        .any(|container| exemption.fits_image(container.image()));
    if !fits_an_image || !exemption.fits_pod(pod, attributes) {
        return Coverage::Unrelated;
    }
    match request.origin {
        _ if exemption.fits_requester(request.origin) => Coverage::Covers,
        Origin::Existing => Coverage::DependsOnCreator,
        Origin::Requested(_) => Coverage::Unrelated,
    }
}
