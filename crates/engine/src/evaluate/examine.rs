//! Why each policy does or does not apply to a Pod, and what it makes of it. The audit and the plugin ask this.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    attempt::{Attempt, Effort, Interruption, Purpose, attempt},
    evaluator::Evaluator,
    exemptions::{explain_denials, run_without_exemptions, that_lift},
    mutate::mutate,
    trial::run_alone,
};
use crate::{
    cel::Steps,
    model::{
        facts::Missing,
        finding::{Check, Effect, Finding},
        review::{Origin, Review},
    },
    policy::{
        Policy,
        exemption::Exemption,
        matching::{Matched, Mismatch, Selection},
        snapshot::Snapshot,
    },
    review::attributes::Attributes,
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
    /// Each of its exemptions, by name.
    pub exemptions: Vec<(&'a str, Coverage)>,
    /// Those without which it would change or refuse the Pod.
    pub needed_exemptions: Vec<&'a str>,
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
        if self.findings.iter().any(|finding| finding.effect == Effect::Deny) {
            return Some(Verdict::Denied);
        }
        self.is_violation().then_some(Verdict::Changed)
    }

    /// An exemption that would lift every finding, if it were known who made the Pod.
    pub fn unless_exemption(&self) -> Option<&'a str> {
        if self.findings.is_empty() {
            return None;
        }
        for (exemption, (name, coverage)) in self.policy.parts.exemptions.iter().zip(&self.exemptions) {
            let lifts_all = || self.findings.iter().all(|finding| exemption.lifts_source_of(finding));
            if *coverage == Coverage::DependsOnCreator && lifts_all() {
                return Some(name);
            }
        }
        None
    }
}

/// Examines a Pod under each policy on its own. Each has the full budget, so this never needs more time.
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
    attempt(examine_by(Among::All, snapshot, review))
}

/// Examines a Pod under just the policies that match it, so that the others cost nothing.
pub fn examine_matching<'a>(snapshot: &'a Snapshot, review: &Review<'_>) -> Attempt<Vec<Examination<'a>>> {
    if snapshot
        .passes_over(&review.request(), PodView::new(&review.object))
        .is_some()
    {
        return Attempt::Decided(Vec::new());
    }
    attempt(examine_by(Among::Matching, snapshot, review))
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
) -> Result<Vec<Examination<'a>>, Interruption> {
    let pod = PodView::new(&review.object);
    let attributes = Attributes::new(review, pod)?;
    let mut policies = snapshot.candidates(&attributes, Some(pod));
    let enforcing: Vec<_> = policies.iter().copied().filter(|policy| policy.is_enforced()).collect();
    let peers = Evaluator::new(&attributes, &Steps::enforced()).select_all(&enforcing, pod);
    if among == Among::All {
        policies = snapshot.policies().iter().map(AsRef::as_ref).collect();
    }

    let mut examiner = Examiner {
        snapshot,
        review,
        attributes: &attributes,
        peers,
        pod,
        mended: None,
        missing: Missing::default(),
    };
    let mut examinations = Vec::new();
    let mut room = MAX_KEPT;
    for policy in policies {
        let mut examination = examiner.examine(policy)?;
        if among == Among::Matching && examination.mismatch.is_some() {
            continue;
        }
        examination.findings = abridge(policy, examination.findings, room);
        room = room.saturating_sub(examination.findings.len());
        examinations.push(examination);
    }
    Interruption::unless_complete(examiner.missing, Purpose::Answer)?;
    Ok(examinations)
}

struct Examiner<'a> {
    snapshot: &'a Snapshot,
    review: &'a Review<'a>,
    attributes: &'a Attributes<'a>,
    /// The enforcing policies that match.
    peers: Vec<Matched<'a>>,
    pod: PodView<'a>,
    /// The Pod as those would change it, once that is needed.
    mended: Option<Value>,
    missing: Missing,
}

impl Examiner<'_> {
    fn examine<'p>(&mut self, policy: &'p Policy) -> Result<Examination<'p>, Interruption> {
        let (attributes, pod) = (self.attributes, self.pod);
        let steps = Steps::enforced();
        let mut evaluator = Evaluator::new(attributes, &steps);
        let matched = match evaluator.select(policy, pod) {
            Selection::Matches(matched) => Some(matched),
            Selection::Mismatch(mismatch) => return Ok(Examination::unmatched(policy, mismatch)),
            Selection::Exempt => None,
            Selection::Fails(finding) => {
                evaluator.report.push(finding);
                None
            }
        };
        let mut needed_exemptions = Vec::new();
        if let Some(matched) = &matched {
            run_alone(&mut evaluator, matched, &self.peers, pod);
            needed_exemptions = self.needed_exemptions(matched);
        }
        let mut findings = evaluator.report.into_findings(&mut self.missing);
        if let Some(matched) = &matched {
            self.excuse_what_peers_mend(matched, &mut findings)?;
        }
        findings.sort_by_key(|finding| finding.effect != Effect::Deny);
        explain_denials(&mut findings, &[policy], attributes, pod);

        let mut exemptions = Vec::new();
        for exemption in &policy.parts.exemptions {
            exemptions.push((exemption.source.name.as_str(), coverage(exemption, pod, attributes)));
        }
        Ok(Examination {
            policy,
            mismatch: None,
            exemptions,
            needed_exemptions,
            findings,
        })
    }

    fn needed_exemptions<'p>(&mut self, matched: &Matched<'p>) -> Vec<&'p str> {
        if matched.exemptions.is_empty() {
            return Vec::new();
        }
        let steps = Steps::enforced();
        let mut evaluator = Evaluator::new(self.attributes, &steps);
        run_without_exemptions(&mut evaluator, matched, &self.peers, self.pod);
        let findings = evaluator.report.into_findings(&mut self.missing);
        let needed = that_lift(&findings, matched, self.pod).into_iter();
        needed.map(|exemption| exemption.source.name.as_str()).collect()
    }

    /// A validation that another policy's change would satisfy does not get a new Pod denied.
    fn excuse_what_peers_mend(&mut self, matched: &Matched<'_>, findings: &mut [Finding]) -> Result<(), Interruption> {
        let is_failed_validation =
            |finding: &Finding| finding.effect == Effect::Deny && matches!(finding.check, Check::Validation(_));
        let may_mend =
            |peer: &Matched<'_>| peer.policy.needs().mutates() && peer.policy.name() != matched.policy.name();
        if !findings.iter().any(is_failed_validation) || !self.peers.iter().any(may_mend) {
            return Ok(());
        }
        if self.mended.is_none() {
            let review = self.review.knowing(&self.review.facts);
            self.mended = Some(mutate(self.snapshot, review, Effort::Full).answer()?.pod);
        }

        let steps = Steps::enforced();
        let mut evaluator = Evaluator::new(self.attributes, &steps);
        let mended = PodView::new(self.mended.as_ref().unwrap_or(&Value::Null));
        run_alone(&mut evaluator, matched, &self.peers, mended);
        let remaining = evaluator.report.into_findings(&mut self.missing);
        let remaining: BTreeSet<_> = remaining.iter().map(Finding::identity).collect();
        for finding in findings {
            if is_failed_validation(finding) && !remaining.contains(&finding.identity()) {
                finding.effect = Effect::Fill;
                finding.remedy = "another policy mends this in a new Pod".into();
            }
        }
        Ok(())
    }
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
