//! Why each policy does or does not apply to a Pod, and what it makes of it. The audit and the plugin ask this.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    attempt::{Attempt, Interruption, attempt},
    evaluator::Evaluator,
    exemptions::{explain_denials, run_without_exemptions, that_lift},
    forecast::Forecaster,
    webhooks::Progress,
};
use crate::{
    cel::Steps,
    model::exemption::Exemption,
    model::{
        facts::Missing,
        finding::{Check, Effect, Finding},
        review::{Origin, Review},
    },
    policy::{
        Policy,
        matching::{Matched, Mismatch, Selection},
        snapshot::Snapshot,
    },
    review::attributes::Attributes,
    rules::Rule,
    subject::pod::PodView,
};

/// How many findings about one Pod are kept in full, over all policies.
const MAX_KEPT: usize = 10_000;

/// What one policy makes of one Pod, as if it were enforced and the Pod were new.
#[derive(Debug)]
pub struct Examination<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// Why it does not match, if it does not.
    pub mismatch: Option<Mismatch<'a>>,
    /// Its own exemptions, and the namespace's objects that it does not void.
    pub exemptions: Vec<(Arc<Exemption>, Coverage)>,
    /// Those without which it would change or refuse the Pod.
    pub needed_exemptions: Vec<Arc<Exemption>>,
    /// What it finds, denials first.
    pub findings: Vec<Finding>,
}

/// What kind of violation a Pod is. The graver one comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It would be refused.
    Denied,
    /// It would be admitted, with changes.
    Changed,
}

impl Verdict {
    /// Its name in queries and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "Denied",
            Self::Changed => "Changed",
        }
    }
}

/// Whether an exemption covers a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
            needed_exemptions: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Whether the policy would change or refuse the Pod.
    pub fn is_violation(&self) -> bool {
        self.findings.iter().any(Finding::is_violation)
    }

    /// `None` if it is no violation.
    pub fn verdict(&self) -> Option<Verdict> {
        if self.findings.iter().any(Finding::would_deny) {
            return Some(Verdict::Denied);
        }
        self.is_violation().then_some(Verdict::Changed)
    }

    /// An exemption that would lift every finding, if it were known who made the Pod.
    pub fn unless_exemption(&self) -> Option<&str> {
        if self.findings.is_empty() {
            return None;
        }
        for (exemption, coverage) in &self.exemptions {
            let lifts_all = || self.findings.iter().all(|finding| exemption.lifts_source_of(finding));
            if *coverage == Coverage::DependsOnCreator && lifts_all() {
                return Some(exemption.name());
            }
        }
        None
    }
}

/// Forecasts a Pod under each policy. Each has the full budget, so this never needs more time.
///
/// Pass a Pod that exists through [`as_authored`](super::as_authored) first.
pub fn examine<'a>(snapshot: &'a Snapshot, review: &Review<'_>) -> Attempt<Vec<Examination<'a>>> {
    if let Some(mismatch) = snapshot.passes_over(&review.request(), PodView::new(&review.object)) {
        let unmatched = snapshot
            .policies()
            .iter()
            .map(|policy| Examination::unmatched(policy, mismatch));
        return Attempt::Decided(unmatched.collect());
    }
    attempt(examine_by(Among::All, snapshot, review, Progress::Admitted))
}

/// Examines a Pod under just the policies that match it, so that the others cost nothing.
pub fn examine_matching<'a>(
    snapshot: &'a Snapshot,
    review: &Review<'_>,
    progress: Progress<'_>,
) -> Attempt<Vec<Examination<'a>>> {
    if snapshot
        .passes_over(&review.request(), PodView::new(&review.object))
        .is_some()
    {
        return Attempt::Decided(Vec::new());
    }
    attempt(examine_by(Among::Matching, snapshot, review, progress))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Among {
    All,
    Matching,
}

fn examine_by<'a>(
    among: Among,
    snapshot: &'a Snapshot,
    review: &Review<'_>,
    progress: Progress<'_>,
) -> Result<Vec<Examination<'a>>, Interruption> {
    let pod = PodView::new(&review.object);
    let attributes = Attributes::new(review, pod)?;
    // A rule may add the label by which another policy selects.
    let mut policies = snapshot.candidates(&attributes, None);
    if !policies
        .iter()
        .any(|policy| policy.parts.rules.iter().any(Rule::mutates))
    {
        policies = snapshot.candidates(&attributes, Some(pod));
    }
    let enforcing: Vec<_> = policies.iter().copied().filter(|policy| policy.is_enforced()).collect();
    let peers = Evaluator::new(&attributes, &Steps::enforced()).select_all(&enforcing, pod);
    let candidates: BTreeSet<_> = policies.iter().map(|policy| policy.name()).collect();
    if among == Among::All {
        policies = snapshot.policies().iter().map(AsRef::as_ref).collect();
    }

    let mut forecaster = Forecaster::new(snapshot, review, &attributes, &peers, progress);
    let mut examinations = Vec::new();
    let mut room = MAX_KEPT;
    for policy in policies {
        let mut findings = Vec::new();
        if candidates.contains(policy.name()) {
            findings = forecaster.of(policy)?;
        }
        let needed_exemptions = match policy.select(pod, &attributes, &Steps::enforced()) {
            Selection::Matches(matched) => needed_exemptions(&matched, &peers, &attributes, pod)?,
            Selection::Mismatch(mismatch) if findings.is_empty() => {
                examinations.extend((among == Among::All).then(|| Examination::unmatched(policy, mismatch)));
                continue;
            }
            _ => Vec::new(),
        };
        findings.sort_by_key(|finding| !finding.would_deny());
        explain_denials(&mut findings, &[policy], &attributes, pod);
        let findings = abridge(policy, findings, room);
        room = room.saturating_sub(findings.len());
        let mut exemptions = Vec::new();
        for exemption in policy.exemptions_for(&attributes) {
            exemptions.push((exemption.clone(), coverage(exemption, pod, &attributes)));
        }
        examinations.push(Examination {
            policy,
            mismatch: None,
            exemptions,
            needed_exemptions,
            findings,
        });
    }
    Ok(examinations)
}

fn needed_exemptions(
    matched: &Matched<'_>,
    peers: &[Matched<'_>],
    attributes: &Attributes<'_>,
    pod: PodView<'_>,
) -> Result<Vec<Arc<Exemption>>, Missing> {
    if matched.exemptions.is_empty() {
        return Ok(Vec::new());
    }
    let steps = Steps::enforced();
    let mut evaluator = Evaluator::new(attributes, &steps);
    run_without_exemptions(&mut evaluator, matched, peers, pod);
    let mut missing = Missing::default();
    let findings = evaluator.report.into_findings(&mut missing);
    if !missing.0.is_empty() {
        return Err(missing);
    }
    Ok(that_lift(&findings, matched, pod))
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
        Origin::Existing | Origin::Expected(_) => Coverage::DependsOnCreator,
        Origin::Requested(_) => Coverage::Unrelated,
    }
}
