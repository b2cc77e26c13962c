//! Reviews a workload, a few templates at a time.
//!
//! Each turn parses the workload anew, so nothing parsed waits in memory, and judges templates for a few times as long
//! as that took. So the whole costs in proportion to its size, and Pods get their turns in between. When time runs out,
//! the client is told how many templates are left.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use jiff::Timestamp;
use podusher_api::Mode;
use podusher_engine::{
    Finding, PresetLookup, Presets, Snapshot, Templates,
    evaluate::{Attempt, Effort, Evaluation, Facts, Notice, Reaction, WorkloadRequest, decide, judge_template},
    printable, was_judged_with_its_owner,
};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};
use tokio::time::{Instant, timeout_at};

use super::{Answer, MAX_AUDIT_ANNOTATION, MAX_LOGGED_REASON, MAX_NAME, record::Recorder, slow_lane::SlowLane};
use crate::{
    sources::facts::Supply,
    state::{decisions::Verdict, policies::Loaded},
};

const UNREAD_FIELD: &[&str] = &["metadata", "managedFields"];
/// The most that are said of one workload. Denials come first.
const MAX_NOTICES: usize = 100;
/// How many times as long as its parsing one turn may last.
const TURN_PER_PARSE: u32 = 5;
/// What the policies that are not enforced may add to the review of several templates.
const TIME_FOR_UNENFORCED: Duration = Duration::from_millis(300);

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
    /// The positions of the templates that are new or changed.
    positions: Vec<usize>,
    lookups: BTreeSet<PresetLookup>,
    is_incomplete: bool,
}

#[derive(Default)]
pub(super) struct Judged {
    pub(super) notices: Vec<Notice>,
    /// What was left out, for the client.
    gaps: Vec<String>,
    /// How many warnings and denials did not fit.
    left_out: usize,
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

        let mut pass = Pass {
            workload: self,
            snapshot: &self.loaded.snapshot,
            presets: &presets,
            left: &agenda.positions,
            only_unenforced: false,
            judged: &mut judged,
        };
        let (all, enforced) = (agenda.positions.len(), self.loaded.enforced());
        // Those that are enforced go through every template first, so that the others cannot use up their time.
        let takes_two_passes = all > 1 && enforced.policies().len() < pass.snapshot.policies().len();
        if takes_two_passes {
            pass.snapshot = enforced;
        }
        let mut facts = Facts::default();
        pass.run(&mut supply, &mut facts, deadline).await?;
        if !pass.left.is_empty() {
            let done = all - pass.left.len();
            judged
                .gaps
                .push(format!("Podusher had time to check only {done} of {all} templates"));
        } else if takes_two_passes {
            pass.snapshot = &self.loaded.snapshot;
            pass.left = &agenda.positions;
            pass.only_unenforced = true;
            let deadline = deadline.min(Instant::now() + TIME_FOR_UNENFORCED);
            pass.run(&mut supply, &mut facts, deadline).await?;
            let done = all - pass.left.len();
            if done < all {
                judged.gaps.push(format!(
                    "Podusher had time to try only {done} of {all} templates under the policies that are not enforced"
                ));
            }
        }
        if judged.left_out > 0 {
            judged.gaps.push(format!(
                "Podusher has left out {} more findings like these",
                judged.left_out
            ));
        }
        Ok(judged)
    }

    async fn in_turn<T: Send>(
        &self,
        effort: Effort,
        work: impl FnOnce() -> Result<T, Refusal> + Send,
    ) -> Result<T, Refusal> {
        let namespace = &self.request.namespace;
        self.slow_lane
            .run_unless_quick(effort, namespace, self.bytes, work)
            .await?
    }

    fn agenda(&self) -> Result<Agenda, Refusal> {
        // By their hashes, so that the two objects are never in memory together.
        let hasher = RandomState::new();
        let mut stored = BTreeSet::new();
        if self.request.operation == "UPDATE" {
            for template in Templates::of(&self.request.old_object(UNREAD_FIELD)?).found {
                stored.insert(hasher.hash_one(template));
            }
        }
        let object = self.request.object(UNREAD_FIELD)?;
        if was_judged_with_its_owner(&object) {
            return Ok(Agenda::default());
        }
        let templates = Templates::of(&object);
        let mut agenda = Agenda {
            is_incomplete: templates.is_incomplete,
            ..Agenda::default()
        };
        for (position, template) in templates.found.iter().enumerate() {
            if !stored.contains(&hasher.hash_one(template)) {
                agenda.positions.push(position);
                agenda.lookups.extend(template.preset_lookups(&self.request.namespace));
            }
        }
        Ok(agenda)
    }
}

/// Goes through the templates under some of the policies.
struct Pass<'a> {
    workload: &'a WorkloadReview<'a>,
    snapshot: &'a Snapshot,
    presets: &'a Presets,
    /// The positions of the templates that are still to be judged.
    left: &'a [usize],
    /// Whether the enforcing policies have had their say.
    only_unenforced: bool,
    judged: &'a mut Judged,
}

impl Pass<'_> {
    async fn run(&mut self, supply: &mut Supply<'_>, facts: &mut Facts, deadline: Instant) -> Result<(), Refusal> {
        while !self.left.is_empty() && Instant::now() < deadline {
            let effort = self.workload.effort;
            if let Ok(outcome) = timeout_at(deadline, decide(&mut *self, effort, supply, facts)).await {
                outcome?;
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Judges at least one template, or says what that one needs.
    fn take_turn(&mut self, facts: &Facts, effort: Effort) -> Result<Attempt<()>, Refusal> {
        let request = self.workload.request;
        let started = Instant::now();
        let object = request.object(UNREAD_FIELD)?;
        let templates = Templates::of(&object);
        let ends = started + started.elapsed() * TURN_PER_PARSE;
        let request = WorkloadRequest {
            namespace: &request.namespace,
            group: &request.resource.group,
            resource: &request.resource.resource,
            now: Timestamp::now(),
        };
        for (done, &position) in self.left.iter().enumerate() {
            let template = &templates.found[position];
            let mut notices = match judge_template(self.snapshot, request, template, self.presets, facts, effort) {
                Attempt::Decided(notices) => notices,
                unfinished if done == 0 => return Ok(unfinished.map(drop)),
                // It begins the next turn, so that each template has all the rounds of questions.
                _ => break,
            };
            notices.retain(|notice| !self.only_unenforced || notice.finding.mode != Mode::Enforce);
            self.judged.add(notices);
            self.left = &self.left[1..];
            if Instant::now() >= ends {
                break;
            }
        }
        Ok(Attempt::Decided(()))
    }
}

impl Evaluation for &mut Pass<'_> {
    type Answer = Result<(), Refusal>;

    async fn attempt(&mut self, facts: &Facts, effort: Effort) -> Attempt<Self::Answer> {
        match self.workload.in_turn(effort, || self.take_turn(facts, effort)).await {
            Ok(attempt) => attempt.map(Ok),
            Err(refusal) => Attempt::Decided(Err(refusal)),
        }
    }
}

impl Judged {
    fn add(&mut self, notices: Vec<Notice>) {
        self.notices.extend(notices);
        self.notices.sort_by_key(|notice| Reverse(notice.reaction));
        let dropped = self.notices.drain(self.notices.len().min(MAX_NOTICES)..);
        self.left_out += dropped.filter(|notice| notice.reaction != Reaction::Record).count();
    }

    fn with(&self, reaction: Reaction) -> impl Iterator<Item = &Notice> {
        self.notices.iter().filter(move |notice| notice.reaction == reaction)
    }

    pub(super) fn count(&self, loaded: &Loaded) {
        let findings = |reaction| self.with(reaction).map(|notice| &notice.finding);
        loaded.count_once(findings(Reaction::Deny), |counts| &counts.denials);
        loaded.count_once(findings(Reaction::Warn), |counts| &counts.workload_warnings);
    }

    pub(super) fn respond(&self, recorder: &Recorder<'_>) -> Result<Answer, Refusal> {
        let request = recorder.request;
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

        let findings = self
            .notices
            .iter()
            .map(|notice| (&notice.finding, Some(notice.template.as_str())));
        recorder.write(findings.collect(), Vec::new(), verdict, &mut response);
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
