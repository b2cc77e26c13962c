//! The steps from which each evaluation is put together.

use super::operations::{EARLY, Schedule, schedule};
use crate::{
    cel::Steps,
    features::{
        self,
        feature::{Feature, Registration, Stage},
    },
    policy::{
        Policy,
        matching::{Matched, Mismatch, Selection},
    },
    review::{
        attributes::Attributes,
        report::Report,
        scope::{MatchedPolicy, Policies, Scope},
    },
    rules::{Environment, Rule},
    subject::{Subject, pod::PodView},
};

/// Runs features and rules for one request, on one budget, into one report.
pub(super) struct Evaluator<'a> {
    pub(super) attributes: &'a Attributes<'a>,
    pub(super) schedule: Schedule,
    pub(super) report: Report,
    steps: &'a Steps,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(attributes: &'a Attributes<'a>, steps: &'a Steps) -> Self {
        Self {
            attributes,
            schedule: schedule(attributes.request.operation),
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

    /// Matches a policy, or says why it does not match. One that cannot be evaluated is reported, and has no reason.
    pub(super) fn select<'p>(
        &mut self,
        policy: &'p Policy,
        pod: PodView<'_>,
    ) -> Result<Matched<'p>, Option<Mismatch<'p>>> {
        match policy.select(pod, self.attributes, self.steps) {
            Selection::Matches(matched) => Ok(matched),
            Selection::Mismatch(mismatch) => Err(Some(mismatch)),
            Selection::Exempt => Err(None),
            Selection::Fails(finding) => {
                self.report.push(finding);
                Err(None)
            }
        }
    }

    pub(super) fn select_all<'p>(&mut self, policies: &[&'p Policy], pod: PodView<'_>) -> Vec<Matched<'p>> {
        policies
            .iter()
            .filter_map(|policy| self.select(policy, pod).ok())
            .collect()
    }

    pub(super) fn apply_rules(&mut self, matched: &Matched<'_>, subject: &mut Subject<'_>) {
        if !self.schedule.mutates_by_rules {
            return;
        }
        for rule in matched.rules(subject.pod()) {
            if rule.mutates_on(self.attributes.request.operation)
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
            let findings = rule.validate(pod, self.environment(matched), || {
                self.stored_under(matched.policy, rule)
            });
            for finding in findings {
                self.report.push(finding);
            }
        }
    }

    /// The stored Pod, if the rule covered it. A change that brings a Pod under a rule is excused nothing.
    fn stored_under(&self, policy: &Policy, rule: &Rule) -> Option<PodView<'a>> {
        let stored = PodView::new(self.attributes.request.operation.stored()?);
        let matched = self.fork().select(policy, stored).ok()?;
        (!matched.exempts_pod(&rule.name, stored)).then_some(stored)
    }

    /// Runs each feature on the Pod as the one before left it.
    pub(super) fn apply_features(
        &mut self,
        deciding: &[Matched<'_>],
        peers: &[Matched<'_>],
        subject: &mut Subject<'_>,
    ) {
        let policies = Policies {
            deciding: &as_features_see(deciding),
            peers: &as_features_see(peers),
        };
        for feature in features_of(self.schedule.changes) {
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
        for feature in features_of(EARLY) {
            let wants_it_early = |matched: &Matched<'_>| {
                matched.policy.needs().early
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

    pub(super) fn check_features(&mut self, deciding: &[Matched<'_>], peers: &[Matched<'_>], pod: PodView<'_>) {
        let policies = Policies {
            deciding: &as_features_see(deciding),
            peers: &as_features_see(peers),
        };
        for feature in features_of(self.schedule.checks) {
            (feature.check)(pod, self.attributes, policies, &mut self.report);
        }
        self.report.take_edits();
    }

    /// Reports what a feature would still change, and changes nothing.
    pub(super) fn review_again<F: Feature>(&mut self, deciding: &[Matched<'_>], pod: PodView<'_>) {
        let policies = Policies {
            deciding: &as_features_see(deciding),
            peers: &[],
        };
        if let Some(scope) = Scope::new(self.attributes, policies) {
            F::review(pod, &scope, &mut self.report);
        }
        self.report.take_edits();
    }

    fn environment<'e>(&'e self, matched: &Matched<'e>) -> Environment<'e> {
        matched.policy.environment(self.attributes, self.steps)
    }
}

fn features_of(stages: &[Stage]) -> impl Iterator<Item = &'static Registration> {
    stages.iter().flat_map(|stage| {
        let runs = move |feature: &&Registration| feature.stage == *stage && feature.spelling_of.is_none();
        features::ALL.iter().filter(runs)
    })
}

fn as_features_see<'a>(policies: &'a [Matched<'_>]) -> Vec<&'a dyn MatchedPolicy> {
    policies.iter().map(|matched| matched as &dyn MatchedPolicy).collect()
}
