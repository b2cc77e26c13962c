//! Where features and rules write what they find.

use podusher_api::Widening;

use super::scope::Setting;
use crate::{
    model::{
        facts::{LookupError, Missing},
        finding::{Check, CheckId, Effect, Finding, Limit, Text},
        names::MAX_LABEL,
        text::printable,
    },
    subject::{edit::Edit, pod::Container},
};

/// Something that a feature found, before a policy's settings decide what becomes of it.
pub(crate) struct Issue {
    check: &'static str,
    container: Option<String>,
    about: Vec<String>,
    problem: Text,
    remedy: Text,
    is_provisional: bool,
    widening: Option<Box<Widening>>,
}

impl Issue {
    /// `check` is among those that the feature lists. With the container and what the issue is [about](Self::about), it
    /// tells an update's new findings from those of the stored Pod.
    pub(crate) fn in_pod(check: &'static str, problem: impl Into<Text>) -> Self {
        Self {
            check,
            container: None,
            about: Vec::new(),
            problem: problem.into(),
            remedy: Text::default(),
            is_provisional: false,
            widening: None,
        }
    }

    /// The container is the subject of `problem`, as in "sets a".
    pub(crate) fn in_container(check: &'static str, container: Container<'_>, problem: impl Into<Text>) -> Self {
        Self {
            container: Some(printable(container.name(), MAX_LABEL)),
            ..Self::in_pod(check, problem)
        }
    }

    /// Adds what the check was applied to, for one that can find several things in one place.
    pub(crate) fn about(mut self, value: impl Into<String>) -> Self {
        self.about.push(value.into());
        self
    }

    /// Says that it rests on another object, which may yet come or change before a workload makes its Pods.
    pub(crate) fn provisional(self) -> Self {
        Self {
            is_provisional: true,
            ..self
        }
    }

    /// Says what an exemption's `allow` would need, to cover it.
    pub(crate) fn widened_by(mut self, widening: Option<Widening>) -> Self {
        self.widening = widening.map(Box::new);
        self
    }

    /// Says what mends it, as an instruction.
    pub(crate) fn remedy(self, remedy: impl Into<Text>) -> Self {
        Self {
            remedy: remedy.into(),
            ..self
        }
    }
}

/// What has been found, the edits that go with it, and the facts that were lacking.
#[derive(Default)]
pub(crate) struct Report {
    findings: Vec<Finding>,
    /// Each with the number of findings that came before it.
    edits: Vec<(usize, Edit)>,
    pub(crate) missing: Missing,
}

impl Report {
    pub(crate) fn deny<F>(&mut self, by: Setting<'_, F>, issue: Issue) {
        self.add(by, Effect::Deny, issue);
    }

    pub(crate) fn warn<F>(&mut self, by: Setting<'_, F>, issue: Issue) {
        self.add(by, Effect::Warn, issue);
    }

    /// Fills in what the author left unset.
    pub(crate) fn fill<F>(&mut self, by: Setting<'_, F>, issue: Issue, edit: Edit) {
        self.add(by, Effect::Fill, issue);
        self.edit(edit);
    }

    /// Changes what the author wrote.
    pub(crate) fn overrule<F>(&mut self, by: Setting<'_, F>, issue: Issue, edit: Edit) {
        self.add(by, Effect::Override, issue);
        self.edit(edit);
    }

    /// Reports a change of what the author wrote, where one [edit](Self::edit) serves several findings.
    pub(crate) fn note_override<F>(&mut self, by: Setting<'_, F>, issue: Issue) {
        self.add(by, Effect::Override, issue);
    }

    /// An edit that does not go with exactly one finding.
    pub(crate) fn edit(&mut self, edit: Edit) {
        if !self.is_full() {
            self.edits.push((self.findings.len(), edit));
        }
    }

    /// Says once, for the policy with the strictest failure policy, that the feature lacks an object.
    pub(crate) fn fail<F>(&mut self, settings: &[Setting<'_, F>], error: &LookupError) {
        let fails_closed = settings.iter().find(|setting| setting.policy.info().fails_closed());
        let Some(by) = fails_closed.or(settings.first()) else {
            return;
        };
        let failure = by
            .policy
            .info()
            .failure(by.enabled.name.into(), Check::Lookup(error.key.clone()), error);
        if !self.findings.iter().any(|known| known.repeats(&failure)) {
            self.push(failure);
        }
    }

    /// Refuses a Pod that is too large for the feature to judge.
    pub(crate) fn over_limit<F>(&mut self, by: Setting<'_, F>, limit: Limit) {
        let policy = by.policy.info();
        self.push(Finding::over_limit(policy.name.clone(), policy.mode, limit));
    }

    fn add<F>(&mut self, by: Setting<'_, F>, effect: Effect, issue: Issue) {
        debug_assert!(
            by.enabled.checks.contains(&issue.check),
            "{} is not listed",
            issue.check
        );
        let check = Check::Feature(CheckId {
            feature: by.enabled.feature,
            name: issue.check,
        });
        let finding = by
            .policy
            .info()
            .finding(by.enabled.name.into(), check, effect, issue.problem);
        self.push(Finding {
            container: issue.container,
            remedy: issue.remedy,
            about: issue.about,
            alias: by.alias,
            is_provisional: issue.is_provisional,
            widening: issue.widening,
            ..finding
        });
    }

    /// Adds a finding. Past the limit, one denial stands for all the rest, so that none of them can go unseen.
    pub(crate) fn push(&mut self, finding: Finding) {
        if self.findings.len() < Limit::Findings.most() {
            self.findings.push(finding);
        } else if !self.is_full() {
            self.findings
                .push(Finding::over_limit(finding.policy, finding.mode, Limit::Findings));
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.findings.len() > Limit::Findings.most()
    }

    pub(crate) fn denies(&self) -> bool {
        self.findings.iter().any(Finding::denies)
    }

    pub(crate) fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub(crate) fn drop_warnings(&mut self) {
        self.findings.retain(|finding| finding.effect != Effect::Warn);
    }

    pub(crate) fn take_edits(&mut self) -> Vec<Edit> {
        self.edits.drain(..).map(|(_, edit)| edit).collect()
    }

    /// Takes some findings out. An edit goes too if all the changes that were reported since the edit before it do. With
    /// no such change, it completes that edit, and shares its fate.
    pub(crate) fn drop_findings(&mut self, is_dropped: impl Fn(&Finding) -> bool) {
        let (mut start, mut is_kept) = (0, true);
        self.edits.retain(|&(end, _)| {
            let served = &self.findings[std::mem::replace(&mut start, end)..end];
            let mut changes = served.iter().filter(|finding| finding.effect.is_change()).peekable();
            if changes.peek().is_some() {
                is_kept = !changes.all(&is_dropped);
            }
            is_kept
        });
        self.findings.retain(|finding| !is_dropped(finding));
    }

    /// The findings. What was lacking is added to `missing`.
    pub(crate) fn into_findings(mut self, missing: &mut Missing) -> Vec<Finding> {
        missing.0.append(&mut self.missing.0);
        self.findings
    }
}
