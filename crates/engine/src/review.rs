//! What a feature is given to read, and where it writes what it finds.

use std::{borrow::Cow, cmp::Ordering};

use serde_json::Value;

use crate::{
    Effect, Finding, Missing, Operation, Policy,
    edit::Edit,
    features::Settings,
    matching::{Matched, Scene},
    pod::{self, Container},
};

/// A feature's settings in one policy.
pub(crate) type Setting<'a, T> = (&'a Policy, &'a T);

/// Picks one feature's settings out of a policy's.
pub(crate) type Pick<T> = fn(&Settings) -> Option<&T>;

/// One feature's view of one Pod.
#[derive(Clone, Copy)]
pub(crate) struct Review<'a> {
    pub(crate) feature: &'static str,
    pub(crate) scene: &'a Scene<'a>,
    pub(crate) pod: &'a Value,
    /// The policies that decide, in order.
    pub(crate) policies: &'a [Matched<'a>],
    /// The enforcing policies, when another is being tried out beside them.
    pub(crate) peers: &'a [Matched<'a>],
}

impl<'a> Review<'a> {
    /// The containers that guards cover.
    pub(crate) fn containers(self) -> impl Iterator<Item = Container<'a>> {
        let existing: Option<std::collections::BTreeSet<_>> = match self.scene.request.operation {
            Operation::Debug(stored) => Some(
                pod::containers_in(stored, pod::EPHEMERAL)
                    .map(Container::name)
                    .collect(),
            ),
            Operation::Create | Operation::Update(_) => None,
        };
        pod::containers(self.pod).filter(move |container| {
            existing
                .as_ref()
                .is_none_or(|names| container.list == pod::EPHEMERAL && !names.contains(container.name()))
        })
    }

    /// The Pod's spec, as far as it can be believed.
    pub(crate) fn spec(self) -> &'a Value {
        &self.scene.request.trusted(self.pod)["spec"]
    }

    /// The settings of the policies that cover a container.
    pub(crate) fn for_container<T: 'a>(self, container: Container<'_>, pick: Pick<T>) -> Vec<Setting<'a, T>> {
        settings(self.policies, pick, |matched| {
            matched.lifts_container(self.feature, container.image())
        })
    }

    /// The settings of the policies that cover the Pod as a whole.
    pub(crate) fn for_pod<T: 'a>(self, pick: Pick<T>) -> Vec<Setting<'a, T>> {
        settings(self.policies, pick, |matched| matched.lifts_pod(self.feature, self.pod))
    }

    /// The same review, with the enforcing policies deciding.
    pub(crate) fn of_peers(self) -> Self {
        Self {
            policies: self.peers,
            ..self
        }
    }
}

fn settings<'a, T>(all: &[Matched<'a>], pick: Pick<T>, lifted: impl Fn(&Matched<'_>) -> bool) -> Vec<Setting<'a, T>> {
    all.iter()
        .filter_map(|matched| {
            Some((
                matched.policy,
                pick(&matched.policy.settings).filter(|_| !lifted(matched))?,
            ))
        })
        .collect()
}

/// The strictest value of a setting, and the first policy that has it.
pub(crate) fn strictest<'a, T, V: Ord>(
    settings: &[Setting<'a, T>],
    value: impl Fn(&T) -> V,
) -> Option<(&'a Policy, V)> {
    settings
        .iter()
        .rev()
        .map(|(policy, setting)| (*policy, value(setting)))
        .max_by(|a, b| a.1.cmp(&b.1))
}

/// One Pod can ask for a finding with every few bytes, and each takes hundreds.
const MAX_FINDINGS: usize = 10_000;

/// What features and rules have found, and the edits that features want.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) feature: &'static str,
    /// Add to these with [`Report::push`].
    pub(crate) findings: Vec<Finding>,
    pub(crate) edits: Vec<Edit>,
    pub(crate) missing: Missing,
}

type Text = Cow<'static, str>;

/// Something that a feature found, before a policy's settings decide what becomes of it.
pub(crate) struct Issue {
    container: Option<String>,
    problem: Text,
    remedy: Text,
    evidence: Option<String>,
}

impl Issue {
    pub(crate) fn in_pod(problem: impl Into<Text>, remedy: impl Into<Text>) -> Self {
        Self {
            container: None,
            problem: problem.into(),
            remedy: remedy.into(),
            evidence: None,
        }
    }

    pub(crate) fn with_remedy(self, remedy: &'static str) -> Self {
        Self {
            remedy: remedy.into(),
            ..self
        }
    }

    /// Keeps the whole of a value that the message may cut short.
    pub(crate) fn about(self, value: &str) -> Self {
        Self {
            evidence: Some(value.to_owned()),
            ..self
        }
    }

    pub(crate) fn new(container: Container<'_>, problem: impl Into<Text>, remedy: impl Into<Text>) -> Self {
        Self {
            container: Some(crate::printable(container.name(), 63)),
            ..Self::in_pod(problem, remedy)
        }
    }
}

impl Report {
    /// Adds a finding. Past the limit, one denial stands for all the rest, so that none of them can go unseen.
    pub(crate) fn push(&mut self, finding: Finding) {
        match self.findings.len().cmp(&MAX_FINDINGS) {
            Ordering::Less => self.findings.push(finding),
            Ordering::Equal => {
                self.findings
                    .push(Finding::over_limit(finding.policy, finding.mode, "10,000 findings"));
            }
            Ordering::Greater => {}
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.findings.len() > MAX_FINDINGS
    }

    fn edit(&mut self, edit: Edit) {
        if !self.is_full() {
            self.edits.push(edit);
        }
    }

    pub(crate) fn deny(&mut self, policy: &Policy, issue: Issue) {
        self.add(policy, Effect::Deny, issue);
    }

    pub(crate) fn warn(&mut self, policy: &Policy, issue: Issue) {
        self.add(policy, Effect::Warn, issue);
    }

    /// Fills in what the author left unset.
    pub(crate) fn fill(&mut self, policy: &Policy, issue: Issue, edit: Edit) {
        self.add(policy, Effect::Fill, issue);
        self.edit(edit);
    }

    /// Changes what the author wrote.
    pub(crate) fn overrule(&mut self, policy: &Policy, issue: Issue, edit: Edit) {
        self.add(policy, Effect::Override, issue);
        self.edit(edit);
    }

    /// Says once, for the policy with the strictest failure policy, that the feature could not be evaluated.
    pub(crate) fn fail<T>(&mut self, settings: &[Setting<'_, T>], reason: &str) {
        let strictest = settings
            .iter()
            .find(|(policy, _)| policy.fails_closed())
            .or(settings.first());
        let Some((policy, _)) = strictest else { return };
        let failure = policy.failure(self.feature, reason);
        if !self.findings.contains(&failure) {
            self.push(failure);
        }
    }

    fn add(
        &mut self,
        policy: &Policy,
        effect: Effect,
        Issue {
            container,
            problem,
            remedy,
            evidence,
        }: Issue,
    ) {
        let (name, feature) = (policy.name.clone(), self.feature.into());
        self.push(Finding {
            policy: name,
            mode: policy.mode,
            feature,
            container,
            effect,
            problem,
            remedy,
            evidence,
        });
    }
}
