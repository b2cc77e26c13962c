//! The steps from which each evaluation is put together.

use crate::{
    cel::Steps,
    features::{
        self,
        feature::{Registration, Stage},
    },
    model::facts::Missing,
    policy::{
        Policy,
        matching::{Matched, Selection},
    },
    review::{
        attributes::Attributes,
        needs::Phase,
        report::Report,
        scope::{MatchedPolicy, Policies},
    },
    rules::{Environment, Rule},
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
                && let Some(finding) = rule.mutate(subject, self.environment(matched))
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
            let findings = rule.validate(pod, self.environment(matched), stored, &mut missing);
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
        let policies = Policies {
            deciding: &as_features_see(deciding),
            peers: &as_features_see(peers),
        };
        for feature in features::of_stages(stages) {
            self.apply_feature(feature, policies, subject);
        }
    }

    /// Runs the features that an early policy provides. Every policy has its usual say in those, so that running early
    /// does not put one policy before another of a higher priority.
    pub(super) fn apply_early_features(&mut self, matched: &[Matched<'_>], subject: &mut Subject<'_>) {
        let policies = Policies {
            deciding: &as_features_see(matched),
            peers: &[],
        };
        // A guard must not run early: it would take the work of other webhooks for the author's.
        for feature in features::of_stages(&[Stage::Provide]) {
            let wants_it_early = |matched: &Matched<'_>| {
                matched.policy.needs().has_phase(Phase::Early)
                    && matched.policy.parts.has_feature(feature.name)
                    && !matched.exempts_pod(feature.name, subject.pod())
            };
            if matched.iter().any(wants_it_early) {
                self.apply_feature(feature, policies, subject);
            }
        }
    }

    fn apply_feature(&mut self, feature: &Registration, policies: Policies<'_>, subject: &mut Subject<'_>) {
        (feature.review)(subject.pod(), self.attributes, policies, &mut self.report);
        for edit in self.report.take_edits() {
            subject.edit(edit);
        }
    }

    pub(super) fn check_features(
        &mut self,
        stages: &[Stage],
        deciding: &[Matched<'_>],
        peers: &[Matched<'_>],
        pod: PodView<'_>,
    ) {
        let policies = Policies {
            deciding: &as_features_see(deciding),
            peers: &as_features_see(peers),
        };
        for feature in features::of_stages(stages) {
            (feature.check)(pod, self.attributes, policies, &mut self.report);
        }
        self.report.take_edits();
    }

    /// Reports what a feature would still change, and changes nothing.
    pub(super) fn review_again(&mut self, feature: &Registration, deciding: &[Matched<'_>], pod: PodView<'_>) {
        let policies = Policies {
            deciding: &as_features_see(deciding),
            peers: &[],
        };
        (feature.review)(pod, self.attributes, policies, &mut self.report);
        self.report.take_edits();
    }

    fn environment<'e>(&'e self, matched: &Matched<'e>) -> Environment<'e> {
        matched.policy.environment(self.attributes, self.steps)
    }
}

fn as_features_see<'a>(policies: &'a [Matched<'_>]) -> Vec<&'a dyn MatchedPolicy> {
    policies.iter().map(|matched| matched as &dyn MatchedPolicy).collect()
}
