//! Reviews a workload, one template at a time.
//!
//! Each template takes its own turn and is parsed anew, so a workload with hundreds holds up no Pod for longer than one
//! Pod would, and nothing parsed waits in memory. When time runs out, the client is told how many are left.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;
use podusher_api::Mode;
use podusher_engine::{
    Finding, PresetLookup, Presets, Template, Templates,
    evaluate::{Attempt, Effort, Evaluation, Facts, Notice, Reaction, WorkloadRequest, decide, judge_template},
    items, printable,
};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Answer, MAX_AUDIT_ANNOTATION, MAX_LOGGED_REASON, MAX_NAME, slow_lane::SlowLane};
use crate::{
    sources::facts::Supply,
    state::{decisions::Verdict, policies::Loaded},
};

const UNREAD_FIELD: &[&str] = &["metadata", "managedFields"];
/// The most that are said of one workload. Denials come first.
const MAX_NOTICES: usize = 100;

pub(super) fn title(request: &Request<'_>) -> String {
    format!(
        "{} {}",
        printable(&request.kind.kind, MAX_NAME),
        printable(&request.name, MAX_NAME)
    )
}

pub(super) struct WorkloadReview<'a> {
    pub(super) request: &'a Request<'a>,
    /// The size of the call.
    pub(super) bytes: usize,
    pub(super) effort: Effort,
    pub(super) loaded: &'a Loaded,
    pub(super) slow_lane: &'a SlowLane,
}

/// What there is to do for one workload.
#[derive(Default)]
struct Agenda {
    /// Those of the templates that are new or changed.
    positions: Vec<usize>,
    lookups: BTreeSet<PresetLookup>,
    is_incomplete: bool,
}

#[derive(Default)]
pub(super) struct Judged {
    pub(super) notices: Vec<Notice>,
    /// What was left out, for the client.
    gaps: Vec<String>,
}

impl WorkloadReview<'_> {
    pub(super) async fn judge(&self, mut supply: Supply<'_>, deadline: Instant) -> Result<Judged, Refusal> {
        let agenda = self.in_turn(self.effort, || self.agenda()).await?;
        let mut judged = Judged::default();
        if agenda.is_incomplete {
            judged
                .gaps
                .push(format!("Podusher checks only {} of a workload", Templates::LIMITS));
        }
        // Only CEL reads what presets fill in.
        let mut presets = Presets::default();
        if self.loaded.snapshot.has_expressions() {
            presets = supply.presets(&self.request.namespace, agenda.lookups).await;
        }

        let mut facts = Facts::default();
        let mut left_out = 0;
        for (done, &position) in agenda.positions.iter().enumerate() {
            let template = TemplateReview {
                workload: self,
                position,
                presets: &presets,
            };
            let answer = timeout_at(deadline, decide(template, self.effort, &mut supply, &mut facts)).await;
            let done = done + usize::from(answer.is_ok());
            if let Ok(notices) = answer {
                left_out += judged.add(notices?);
            }
            let all = agenda.positions.len();
            if Instant::now() >= deadline && done < all {
                judged
                    .gaps
                    .push(format!("Podusher had time to check only {done} of {all} templates"));
                break;
            }
            tokio::task::yield_now().await;
        }
        if left_out > 0 {
            judged
                .gaps
                .push(format!("Podusher has left out {left_out} more findings like these"));
        }
        Ok(judged)
    }

    async fn in_turn<T>(&self, effort: Effort, work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
        let namespace = &self.request.namespace;
        self.slow_lane
            .run_unless_quick(effort, namespace, self.bytes, work)
            .await?
    }

    fn agenda(&self) -> Result<Agenda, Refusal> {
        let object = self.request.object(UNREAD_FIELD)?;
        // Its owner has been judged, and a controller reads no warning.
        let mut owners = items(&object["metadata"]["ownerReferences"]).iter();
        if owners.any(|owner| owner["controller"] == true) {
            return Ok(Agenda::default());
        }
        let mut stored = Value::Null;
        if self.request.operation == "UPDATE" {
            stored = self.request.old_object(UNREAD_FIELD)?;
        }

        let templates = Templates::of(&object);
        let stored = Templates::of(&stored);
        let mut agenda = Agenda {
            is_incomplete: templates.is_incomplete,
            ..Agenda::default()
        };
        for (position, template) in templates.found.iter().enumerate() {
            if !stored.has_same_as(template) {
                agenda.positions.push(position);
                agenda.lookups.extend(template.preset_lookups(&self.request.namespace));
            }
        }
        Ok(agenda)
    }
}

struct TemplateReview<'a> {
    workload: &'a WorkloadReview<'a>,
    position: usize,
    presets: &'a Presets,
}

impl TemplateReview<'_> {
    fn evaluate(&self, template: &Template<'_>, facts: &Facts, effort: Effort) -> Attempt<Vec<Notice>> {
        let WorkloadReview { request, loaded, .. } = self.workload;
        let request = WorkloadRequest {
            namespace: &request.namespace,
            group: &request.resource.group,
            resource: &request.resource.resource,
            now: Timestamp::now(),
        };
        judge_template(&loaded.snapshot, request, template, self.presets, facts, effort)
    }
}

impl Evaluation for TemplateReview<'_> {
    type Answer = Result<Vec<Notice>, Refusal>;

    async fn attempt(&mut self, facts: &Facts, effort: Effort) -> Attempt<Self::Answer> {
        let evaluate = || {
            let object = self.workload.request.object(UNREAD_FIELD)?;
            Ok(self.evaluate(&Templates::of(&object).found[self.position], facts, effort))
        };
        match self.workload.in_turn(effort, evaluate).await {
            Ok(attempt) => attempt.map(Ok),
            Err(refusal) => Attempt::Decided(Err(refusal)),
        }
    }
}

impl Judged {
    /// Returns how many warnings and denials did not fit.
    fn add(&mut self, notices: Vec<Notice>) -> usize {
        self.notices.extend(notices);
        self.notices.sort_by_key(|notice| Reverse(notice.reaction));
        let dropped = self.notices.drain(self.notices.len().min(MAX_NOTICES)..);
        dropped.filter(|notice| notice.reaction != Reaction::Record).count()
    }

    fn with(&self, reaction: Reaction) -> impl Iterator<Item = &Notice> {
        self.notices.iter().filter(move |notice| notice.reaction == reaction)
    }

    pub(super) fn count(&self, loaded: &Loaded) {
        let findings = |reaction| self.with(reaction).map(|notice| &notice.finding);
        loaded.count_once(findings(Reaction::Deny), |counts| &counts.denials);
        loaded.count_once(findings(Reaction::Warn), |counts| &counts.workload_warnings);
    }

    pub(super) fn respond(&self, request: &Request<'_>) -> Result<Answer, Refusal> {
        let (uid, namespace) = (&*request.uid, &*request.namespace);
        let workload = title(request);
        let denial = Notice::denial(&self.notices);
        let mut verdict = Verdict::Allowed;
        if let Some(reason) = &denial {
            tracing::info!(
                uid,
                namespace,
                workload,
                reason = printable(reason, MAX_LOGGED_REASON),
                "denied"
            );
            verdict = Verdict::Denied;
        }
        let mut response = Response::new(request, denial);
        // Past 4,096 characters the API server drops warnings, and these must not be the ones.
        response.warnings.clone_from(&self.gaps);
        response.warnings.extend(Notice::warnings(&self.notices));

        let recorded: Vec<_> = self.with(Reaction::Record).map(Notice::to_string).collect();
        if !recorded.is_empty() {
            let findings = printable(&recorded.join(" | "), MAX_AUDIT_ANNOTATION);
            tracing::info!(uid, namespace, workload, findings, "not enforced");
            response.audit_annotations.insert("not-enforced", findings);
        }
        Ok(Answer {
            verdict,
            body: response.encode()?,
        })
    }

    /// For the record of decisions, where a finding reads as what did happen unless its mode says otherwise.
    pub(super) fn into_findings(self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for Notice {
            mut finding, reaction, ..
        } in self.notices
        {
            if reaction == Reaction::Warn {
                finding.mode = Mode::Warn;
            }
            findings.push(finding);
        }
        findings
    }
}
