//! The steps from which each evaluation is put together.

use crate::{
    cel::Steps,
    features::{
        self,
        feature::{Pass, Registration, Stage},
    },
    model::{facts::Missing, finding::Finding},
    policy::{
        Policy,
        matching::{Matched, Selection},
    },
    review::{
        attributes::Attributes,
        needs::{Call, Phase},
        report::Report,
        scope::{MatchedPolicy, Policies},
    },
    rules::Rule,
    subject::{Subject, pod::PodView},
};

/// Runs features and rules for one request, on one budget, into one report.
pub(super) struct Evaluator<'a> {
    pub(super) attributes: &'a Attributes<'a>,
    pub(super) report: Report,
    steps: &'a Steps,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(attributes: &'a Attributes<'a>, steps: &'a Steps) -> Self {
        Self {
            attributes,
            report: Report::default(),
            steps,
        }
    }

    /// Another on the same budget, for findings that must be kept apart.
    pub(super) fn fork(&self) -> Self {
        Self::new(self.attributes, self.steps)
    }

    pub(super) fn has_steps_left(&self) -> bool {
        self.steps.left() > 0
    }

    /// Reports nothing. That is for whoever knows what a failure should mean.
    pub(super) fn select<'p>(&self, policy: &'p Policy, pod: PodView<'_>) -> Selection<'p> {
        policy.select(pod, self.attributes, self.steps)
    }

    /// The policies that match. Each that cannot be evaluated is reported.
    pub(super) fn select_all<'p>(&mut self, policies: &[&'p Policy], pod: PodView<'_>) -> Vec<Matched<'p>> {
        let mut all = Vec::new();
        for policy in policies {
            match self.select(policy, pod) {
                Selection::Matches(matched) => all.push(matched),
                Selection::Fails(finding) => self.report.push(finding),
                Selection::Mismatch(_) | Selection::Exempt => {}
            }
        }
        all
    }

    pub(super) fn apply_rules(&mut self, matched: &Matched<'_>, subject: &mut Subject<'_>) {
        for rule in matched.rules(subject.pod()) {
            if rule.mutates_on(self.attributes.request.change.operation())
                && !matched.lifts_from_rule(rule, &"mutations", subject.pod())
                && let Some(finding) = rule.mutate(subject, matched.environment(self.attributes, self.steps))
            {
                self.report.push(finding);
            }
        }
    }

    pub(super) fn check_rules(&mut self, matched: &Matched<'_>, pod: PodView<'_>) {
        for rule in matched.rules(pod) {
            if !rule.validates_on(self.attributes) {
                continue;
            }
            let mut missing = Missing::default();
            let stored = || self.stored_under(matched.policy, rule);
            let is_lifted = |position: usize| matched.lifts_from_rule(rule, &position, pod);
            let environment = matched.environment(self.attributes, self.steps);
            let findings = rule.validate(pod, environment, stored, &is_lifted, &mut missing);
            self.report.missing.0.append(&mut missing.0);
            for finding in findings {
                self.report.push(finding);
            }
        }
    }

    /// The stored Pod, if the rule covered it. A change that brings a Pod under a rule is excused nothing.
    fn stored_under(&self, policy: &Policy, rule: &Rule) -> Option<PodView<'a>> {
        let stored = PodView::new(self.attributes.request.change.stored()?);
        let matched = self.select(policy, stored).matched()?;
        (!matched.exempts_pod(&rule.name, stored)).then_some(stored)
    }

    /// Runs each feature on the Pod as the one before left it.
    pub(super) fn apply_features(
        &mut self,
        stages: &[Stage],
        deciding: &[Matched<'_>],
        peers: &[Matched<'_>],
        subject: &mut Subject<'_>,
    ) {
        for feature in features::of_stages(stages) {
            self.apply_feature(feature, deciding, peers, subject);
        }
    }

    /// Runs the features that an early policy provides. Every policy has its usual say in those, so that running early
    /// does not put one policy before another of a higher priority.
    pub(super) fn apply_early_features(&mut self, matched: &[Matched<'_>], subject: &mut Subject<'_>) {
        // A guard must not run early: it would take the work of other webhooks for the author's.
        for feature in features::of_stages(&[Stage::Provide]) {
            let wants_it_early = |matched: &Matched<'_>| {
                matched.policy.needs().has_phase(Phase::Early)
                    && matched.policy.parts.has_feature(feature.name)
                    && !matched.exempts_pod(feature.name, subject.pod())
            };
            if matched.iter().any(wants_it_early) {
                self.apply_feature(feature, matched, &[], subject);
            }
        }
    }

    /// Runs the features that change the images of an update.
    pub(super) fn apply_to_new_images(&mut self, matched: &[Matched<'_>], subject: &mut Subject<'_>) {
        for feature in features::of_stages(Stage::ALL) {
            let mut enabled = matched.iter().flat_map(|matched| &matched.policy.parts.features);
            if enabled.any(|own| own.feature == feature.name && own.needs.has(Call::NEW_IMAGE)) {
                self.apply_feature(feature, matched, &[], subject);
            }
        }
    }

    fn apply_feature(
        &mut self,
        feature: &Registration,
        deciding: &[Matched<'_>],
        peers: &[Matched<'_>],
        subject: &mut Subject<'_>,
    ) {
        let Lineup { together, apart, peers } = Lineup::new(feature, deciding, peers, subject.pod());
        // A denial is stricter than a change, so each must see the Pod before any other has mended it.
        let mut fixers = Vec::new();
        for matched in apart {
            let report = self.run_apart(feature.review, matched, &peers, subject.pod());
            if report.findings().iter().any(Finding::would_deny) {
                self.take_over(report);
            } else {
                fixers.push(matched);
            }
        }
        let policies = Policies {
            deciding: &together,
            peers: &peers,
        };
        (feature.review)(subject.pod(), self.attributes, policies, &mut self.report);
        for edit in self.report.take_edits() {
            subject.edit(edit);
        }
        for matched in &fixers {
            let report = self.run_apart(feature.review, matched, &peers, subject.pod());
            self.apply(report, subject);
        }
        if !fixers.is_empty() {
            // What those have changed, the others may have to complete.
            let mut report = Report::default();
            (feature.review)(subject.pod(), self.attributes, policies, &mut report);
            report.drop_findings(|finding| !finding.effect.is_change());
            self.apply(report, subject);
        }
    }

    fn apply(&mut self, mut report: Report, subject: &mut Subject<'_>) {
        for edit in report.take_edits() {
            subject.edit(edit);
        }
        self.take_over(report);
    }

    pub(super) fn check_features(
        &mut self,
        stages: &[Stage],
        deciding: &[Matched<'_>],
        peers: &[Matched<'_>],
        pod: PodView<'_>,
    ) {
        for feature in features::of_stages(stages) {
            self.run_without_edits(feature.check, Lineup::new(feature, deciding, peers, pod), pod);
        }
    }

    /// Reports what a feature would still change, and changes nothing.
    pub(super) fn review_again(&mut self, feature: &Registration, deciding: &[Matched<'_>], pod: PodView<'_>) {
        self.run_without_edits(feature.review, Lineup::new(feature, deciding, &[], pod), pod);
    }

    fn run_without_edits(&mut self, pass: Pass, lineup: Lineup<'_>, pod: PodView<'_>) {
        let Lineup { together, apart, peers } = lineup;
        pass(
            pod,
            self.attributes,
            Policies {
                deciding: &together,
                peers: &peers,
            },
            &mut self.report,
        );
        self.report.take_edits();
        for matched in apart {
            let report = self.run_apart(pass, matched, &peers, pod);
            self.take_over(report);
        }
    }

    /// What a feature finds for one policy, less the checks that its exemptions lift.
    fn run_apart(&self, pass: Pass, matched: &Matched<'_>, peers: &[&dyn MatchedPolicy], pod: PodView<'_>) -> Report {
        let mut report = Report::default();
        pass(
            pod,
            self.attributes,
            Policies {
                deciding: &[matched],
                peers,
            },
            &mut report,
        );
        let images = pod.images();
        report.drop_findings(|finding| matched.lifts_check(finding, &images));
        report
    }

    fn take_over(&mut self, report: Report) {
        for finding in report.into_findings(&mut self.report.missing) {
            self.report.push(finding);
        }
    }
}

/// The policies of one feature's run.
///
/// A feature runs once for all, and says each thing in the name of just one. Were that one's check lifted, the others'
/// would be too. So a policy with an exemption from single checks runs by itself.
struct Lineup<'a> {
    together: Vec<&'a dyn MatchedPolicy>,
    apart: Vec<&'a Matched<'a>>,
    peers: Vec<&'a dyn MatchedPolicy>,
}

impl<'a> Lineup<'a> {
    fn new(feature: &Registration, deciding: &'a [Matched<'a>], peers: &'a [Matched<'a>], pod: PodView<'_>) -> Self {
        let as_features_see = |matched: &'a Matched<'a>| matched as &dyn MatchedPolicy;
        let (apart, together): (Vec<_>, Vec<_>) = deciding
            .iter()
            .partition(|matched| matched.lifts_checks_of(feature.name, pod));
        let beside = if apart.is_empty() { &[] } else { deciding };
        Self {
            together: together.into_iter().map(as_features_see).collect(),
            apart,
            peers: peers.iter().chain(beside).map(as_features_see).collect(),
        }
    }
}
