//! Why each policy does or does not apply to a Pod, and what it makes of it. The audit and the plugin use this.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use crate::{
    Effect, Facts, Finding, Missing, Policy, Request, Snapshot, cel::Steps, exemption::Exemption, matching::Scene, pod,
    quoted, review::Report, trial::try_out,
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
    pub exemptions: Vec<(&'a str, Standing)>,
    /// What it finds.
    pub findings: Vec<Finding>,
}

/// Why a policy does not match a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch<'a> {
    /// No policy touches the namespace.
    Protected,
    /// A kubelet made the Pod for a static one.
    Mirror,
    /// A selector does not compile.
    BrokenSelector,
    /// This label of the namespace fails `namespaceSelector`.
    NamespaceLabel(&'a str),
    /// This label of the Pod fails `podSelector`.
    PodLabel(&'a str),
    /// This one of `matchConditions` is false.
    Condition(&'a str),
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Protected => out.write_str("the namespace is protected"),
            Self::Condition(name) => write!(out, "the matchCondition {} is false", quoted(name)),
            Self::Mirror => out.write_str("it is a mirror Pod"),
            Self::BrokenSelector => out.write_str("a selector does not compile"),
            Self::NamespaceLabel(key) => write!(out, "namespaceSelector fails on the label {}", quoted(key)),
            Self::PodLabel(key) => write!(out, "podSelector fails on the label {}", quoted(key)),
        }
    }
}

/// How an exemption stands to a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It covers the Pod, or some of its containers.
    Covers,
    /// It would if a certain requester made the Pod, and that is not known.
    Unknown,
    /// Its time has passed.
    Expired,
    /// One of its conditions does not hold.
    Unrelated,
}

impl Examination<'_> {
    /// Whether the policy would change or refuse the Pod.
    pub fn is_violation(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.effect.is_change() || finding.effect == Effect::Deny)
    }

    /// An exemption that would lift every finding, if it were known who made the Pod.
    pub fn doubt(&self) -> Option<&str> {
        let lifts = |exemption: &Exemption| {
            !self.findings.is_empty() && self.findings.iter().all(|finding| exemption.lifts(&finding.feature))
        };
        let mut paired = self.exemptions.iter().zip(&self.policy.exemptions);
        paired
            .find(|((_, standing), exemption)| *standing == Standing::Unknown && lifts(exemption))
            .map(|((name, _), _)| *name)
    }
}

impl Snapshot {
    /// Examines a Pod under each policy on its own.
    pub fn examine<'a>(
        &'a self,
        request: Request<'_>,
        pod: &Value,
        facts: &Facts,
    ) -> Result<Vec<Examination<'a>>, Missing> {
        let unmatched = |policy, mismatch| Examination {
            policy,
            mismatch: Some(mismatch),
            exemptions: Vec::new(),
            findings: Vec::new(),
        };
        if let Some(mismatch) = self.passes_over(&request, pod) {
            return Ok(self.policies.iter().map(|policy| unmatched(policy, mismatch)).collect());
        }
        let scene = Scene::new(request, pod, facts)?;
        let peers = self.enforcing(&scene, pod, &Steps::enforced(), &mut Report::default());
        let (mut examinations, mut missing, mut room) = (Vec::new(), Missing::default(), MAX_KEPT);
        for policy in &self.policies {
            let mut report = Report::default();
            if let Some(mismatch) = try_out(&scene, policy, &peers, pod, &Steps::enforced(), &mut report) {
                examinations.push(unmatched(policy, mismatch));
                continue;
            }
            missing.0.append(&mut report.missing.0);
            let findings = abridge(policy, report.findings, room);
            room = room.saturating_sub(findings.len());
            let exemptions = policy
                .exemptions
                .iter()
                .map(|exemption| (exemption.source.name.as_str(), standing(exemption, &scene, pod)));
            examinations.push(Examination {
                policy,
                mismatch: None,
                exemptions: exemptions.collect(),
                findings,
            });
        }
        missing.or(examinations)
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
        findings.push(Finding {
            effect: Effect::Warn,
            ..policy.failure(findings[0].feature.clone(), &note)
        });
    }
    findings.shrink_to_fit();
    findings
}

fn standing(exemption: &Exemption, scene: &Scene<'_>, pod: &Value) -> Standing {
    let request = &scene.request;
    let fits = exemption.fits(request, &scene.namespace, pod)
        && pod::containers(pod).any(|container| exemption.fits_image(container.image()));
    match (fits, exemption.fits_requester(request)) {
        _ if exemption.source.expires.is_some_and(|expires| expires <= request.now) => Standing::Expired,
        (true, true) => Standing::Covers,
        (true, false) if request.user.is_none() => Standing::Unknown,
        _ => Standing::Unrelated,
    }
}
