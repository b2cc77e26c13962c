//! Tells the author of a workload what will become of its Pods.
//!
//! A template is made into the Pod that a webhook would get, and each policy gives its forecast of that. The
//! Pod is still the boundary, and nothing here protects anything. So whatever is uncertain only warns.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use podusher_api::{Mode, WorkloadAction};
use serde_json::Value;

use super::{
    attempt::{Attempt, Effort, Interruption, attempt},
    exemptions::explain_denials,
    forecast::Forecaster,
    lines,
    webhooks::Progress,
};
use crate::{
    model::exemption::Images,
    model::{
        facts::Facts,
        finding::{Check, Effect, Finding},
        review::{Origin, Review},
        text::quoted,
    },
    policy::{Policy, snapshot::Snapshot},
    review::attributes::Attributes,
    subject::{pod::PodView, presets::Presets, template::Template},
};

/// Defaults can make an empty container many times larger. Real templates have under a thousand.
const MAX_VALUES: usize = 10_000;
/// The most notices about one template. Denials come first.
const MAX_NOTICES: usize = 100;

/// The circumstances of a workload's admission.
#[derive(Clone, Copy, Debug)]
pub struct WorkloadRequest<'a> {
    /// The workload's namespace.
    pub namespace: &'a str,
    /// The API group of its kind.
    pub group: &'a str,
    /// The plural name of its kind.
    pub resource: &'a str,
    /// The time, against which exemptions expire.
    pub now: Timestamp,
}

/// What is done about a notice. Later variants are stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reaction {
    /// The client hears nothing, as the policy's mode is `Audit`.
    Record,
    /// The client is warned.
    Warn,
    /// The workload is refused.
    Deny,
}

/// Something that one policy would do to the Pods of one template.
#[derive(Debug)]
pub struct Notice {
    /// The template's path.
    pub template: String,
    /// What the policy finds in the Pod.
    pub finding: Finding,
    /// What is done about it now.
    pub reaction: Reaction,
    /// Why it may not come to that. It continues the sentence.
    caveat: Option<String>,
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { template, finding, .. } = self;
        let verb = match finding.effect {
            Effect::Deny => " would deny the Pods",
            Effect::Fill | Effect::Override => " would change the Pods",
            Effect::Fail => " would deny the Pods, as it could not be evaluated",
            Effect::Skip => " could not be evaluated",
            Effect::Warn => "",
        };
        let mode = if finding.mode == Mode::Enforce {
            ""
        } else {
            " (not enforced)"
        };
        let caveat = self.caveat.as_deref().unwrap_or_default();
        let policy = quoted(&finding.policy);
        write!(
            out,
            "{template}: policy {policy}{mode}{verb}{caveat}: {}",
            finding.describe()
        )
    }
}

impl Notice {
    /// Why a workload with these notices is refused, if it is.
    pub fn denial(notices: &[Self]) -> Option<String> {
        let denials = || notices.iter().filter(|notice| notice.reaction == Reaction::Deny);
        let help = denials().filter_map(|notice| notice.finding.help.as_deref());
        lines::one_denial("the workload", denials().map(Self::to_string).collect(), help)
    }

    /// The warnings for the client.
    pub fn warnings(notices: &[Self]) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut help = BTreeSet::new();
        for notice in notices.iter().filter(|notice| notice.reaction == Reaction::Warn) {
            warnings.push(notice.to_string());
            help.extend(notice.finding.help.as_deref());
        }
        warnings.extend(help.into_iter().map(|help| format!("Help: {help}")));
        warnings
    }
}

/// Judges one template as the Pod that it would make. Nothing is said of what would only be filled in.
pub fn judge_template(
    snapshot: &Snapshot,
    workload: WorkloadRequest<'_>,
    template: &Template<'_>,
    presets: &Presets,
    facts: &Facts,
    effort: Effort,
) -> Attempt<Vec<Notice>> {
    if snapshot.protected().contains(workload.namespace) {
        return Attempt::Decided(Vec::new());
    }
    attempt(judge(snapshot, workload, template, presets, facts, effort))
}

fn judge(
    snapshot: &Snapshot,
    workload: WorkloadRequest<'_>,
    template: &Template<'_>,
    presets: &Presets,
    facts: &Facts,
    effort: Effort,
) -> Result<Vec<Notice>, Interruption> {
    let origin = Origin::Expected(template.creator().unwrap_or_default());
    let question = Review::creation(workload.namespace, &origin, &Value::Null, workload.now);
    let review = question.knowing(facts);
    let attributes = Attributes::new(&review, PodView::new(&Value::Null))?;
    let mut judges = snapshot.candidates(&attributes, None);
    judges.retain(|policy| policy.workload_action(workload.group, workload.resource) != WorkloadAction::Ignore);
    let Some(first) = judges.first() else {
        return Ok(Vec::new());
    };

    let mut pod = Value::Null;
    let findings = if template.count_values() > MAX_VALUES {
        let loudest = judges
            .iter()
            .find(|policy| policy.mode() != Mode::Audit)
            .unwrap_or(first);
        vec![loudest.info.total_failure(&"the template holds over 10,000 values")]
    } else {
        let written = template.to_pod(workload.namespace);
        pod = written.clone();
        presets.fill(&mut pod, workload.namespace);
        let mut review = review.about(Cow::Borrowed(&pod));
        review.partial_template = template.is_partial().then_some(Cow::Owned(written));
        let attributes = Attributes::new(&review, PodView::new(&pod))?;
        let mut forecaster = Forecaster::new(snapshot, &review, &attributes, &[], Progress::Manifest(presets))
            .while_a_client_waits(effort);
        let mut findings = Vec::new();
        for policy in &judges {
            findings.extend(forecaster.of(policy)?);
        }
        explain_denials(&mut findings, &judges, &attributes, PodView::new(&pod));
        findings
    };

    let pod = PodView::new(&pod);
    let circumstances = Circumstances {
        workload,
        template: template.path(),
        presets,
        attributes: &attributes,
        pod,
        images: pod.images(),
    };
    Ok(circumstances.notices(findings, &judges))
}

/// Decides what becomes of the findings about one template's Pod.
struct Circumstances<'a> {
    workload: WorkloadRequest<'a>,
    template: &'a str,
    presets: &'a Presets,
    attributes: &'a Attributes<'a>,
    pod: PodView<'a>,
    images: Images<'a>,
}

impl Circumstances<'_> {
    fn notices(&self, findings: Vec<Finding>, judges: &[&Policy]) -> Vec<Notice> {
        let by_name: BTreeMap<_, _> = judges.iter().map(|policy| (policy.name(), *policy)).collect();
        let mut notices = Vec::new();
        for finding in findings.into_iter().filter(|finding| finding.effect != Effect::Fill) {
            if let Some(policy) = by_name.get(&*finding.policy) {
                notices.push(self.notice(finding, policy));
            }
        }
        notices.sort_by_key(|notice| {
            let is_denial = notice.finding.denies();
            std::cmp::Reverse((notice.reaction, is_denial, notice.caveat.is_none()))
        });
        // What several policies' guards find is said once, by the strictest.
        let mut said = BTreeSet::new();
        notices.retain(|Notice { finding, reaction, .. }| {
            let is_shared = matches!(finding.check, Check::Feature(_)) && *reaction != Reaction::Record;
            let owner = if is_shared { None } else { Some(finding.policy.clone()) };
            said.insert((finding.identity(), owner))
        });
        notices.truncate(MAX_NOTICES);
        notices
    }

    fn notice(&self, finding: Finding, policy: &Policy) -> Notice {
        let caveat = self.caveat(&finding, policy);
        let action = policy.workload_action(self.workload.group, self.workload.resource);
        let is_certain_denial = finding.effect == Effect::Deny && caveat.is_none() && !finding.is_provisional;
        let reaction = match policy.mode() {
            Mode::Audit => Reaction::Record,
            Mode::Enforce if action == WorkloadAction::Deny && is_certain_denial => Reaction::Deny,
            Mode::Enforce | Mode::Warn => Reaction::Warn,
        };
        Notice {
            template: self.template.to_owned(),
            finding,
            reaction,
            caveat,
        }
    }

    fn caveat(&self, finding: &Finding, policy: &Policy) -> Option<String> {
        if finding.effect.is_error() {
            return None;
        }
        for exemption in policy.exemptions() {
            // One that needs nothing of the creator has had its effect already.
            if !exemption.fits_requester(&Origin::Existing)
                && !exemption.has_expired(self.workload.now)
                && exemption.fits_pod(self.pod, self.attributes)
                && exemption.lifts_finding(finding, &self.images)
            {
                let name = quoted(&exemption.source.name);
                return Some(format!(", unless the exemption {name} covers their controller"));
            }
        }
        if policy.parts.reads_requester_for(&finding.feature) {
            return Some(", depending on who creates them".into());
        }
        if self.presets.is_incomplete && matches!(finding.check, Check::Validation(_)) {
            return Some(", unless the namespace's defaults mend them".into());
        }
        None
    }
}
