//! A compiled policy.

use std::{collections::BTreeSet, sync::Arc};

use podusher_api::{self as api, FailurePolicy, Mode};

use crate::{
    Effect, Finding, Problem, Selector,
    exemption::Exemption,
    features::{self, Settings},
    rules::{Conditions, Rule},
};

/// A policy, ready to evaluate. One that did not compile is still a `Policy`: it has [`problems`](Self::problems),
/// and the Pods that it matches follow its failure policy.
#[derive(Debug)]
pub struct Policy {
    pub(crate) name: Arc<str>,
    pub(crate) mode: Mode,
    pub(crate) priority: i32,
    pub(crate) on_failure: FailurePolicy,
    /// The namespace and Pod selectors, unless one is broken.
    pub(crate) selectors: Option<(Selector, Selector)>,
    pub(crate) conditions: Conditions,
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<Rule>,
    pub(crate) rules_read_namespace: bool,
    pub(crate) exemptions: Vec<Exemption>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) unknown_keys: Vec<String>,
    pub(crate) steps_to_compile_patterns: usize,
    pub(crate) bytes: usize,
}

/// When the API server must call for a policy to take effect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    /// The mutating webhook.
    pub mutate: bool,
    /// The validating webhook, for new Pods and new ephemeral containers.
    pub validate: bool,
    /// The validating webhook, for updates.
    pub update: bool,
    /// If set, only Pods with a network annotation, or with one of these labels, need a call.
    pub only_networks: Option<BTreeSet<String>>,
}

impl Policy {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Why it does not compile. Empty if it does.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The keys of its spec that this version does not know, such as `spec.features.novel`. The rest is in force, but
    /// for a rule or an exemption that holds such a key.
    pub fn unknown_keys(&self) -> &[String] {
        &self.unknown_keys
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives up what was compiled, for a reason. The Pods that its selectors match then follow its failure policy.
    #[must_use]
    pub fn abandon(self, reason: &str) -> Self {
        Self {
            conditions: Conditions::default(),
            settings: Settings::default(),
            rules: Vec::new(),
            exemptions: Vec::new(),
            problems: vec![Problem {
                field: "spec".into(),
                message: reason.into(),
            }],
            bytes: 0,
            ..self
        }
    }

    /// Whether a Pod is refused when the policy cannot be evaluated.
    pub fn fails_closed(&self) -> bool {
        self.mode == Mode::Enforce && self.on_failure == FailurePolicy::Fail
    }

    /// Its namespace and Pod selectors. With a broken one it has none, and matches nothing.
    pub fn selectors(&self) -> Option<(&Selector, &Selector)> {
        self.selectors.as_ref().map(|(namespaces, pods)| (namespaces, pods))
    }

    /// The names of the features that are on.
    pub fn features(&self) -> Vec<&'static str> {
        features::ALL
            .iter()
            .rev()
            .filter(|feature| (feature.is_on)(&self.settings))
            .map(|feature| feature.name)
            .collect()
    }

    /// The names of its rules.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.name.as_str())
    }

    /// Its exemptions, less any that do not compile.
    pub fn exemptions(&self) -> impl Iterator<Item = &api::Exemption> {
        self.exemptions.iter().map(|exemption| &exemption.source)
    }

    /// Whether its result depends on more of a namespace than its name.
    pub fn reads_namespace(&self) -> bool {
        self.selectors()
            .is_some_and(|(namespaces, _)| !namespaces.selects_everything())
            || self.exemptions.iter().any(Exemption::needs_namespace)
            || self.rules_read_namespace
    }

    /// Its settings for `networkResources`, if that is on.
    pub fn networks(&self) -> Option<&api::NetworkResources> {
        self.settings.network_resources.as_ref()
    }

    /// When the API server must call.
    pub fn calls(&self) -> Calls {
        let broken = !self.problems.is_empty();
        let acts = broken || !self.features().is_empty() || self.rules.iter().any(Rule::mutates);
        let checks = broken
            || self.rules.iter().any(Rule::validates)
            || features::ALL
                .iter()
                .any(|feature| (feature.has_backstop)(&self.settings));
        let enforces = self.mode == Mode::Enforce;
        let networks = self
            .networks()
            .filter(|_| !broken && self.features().len() == 1 && self.rules.is_empty());
        let only_networks = networks.map(|networks| {
            networks
                .injections
                .iter()
                .map(|injection| injection.label.clone())
                .collect()
        });
        Calls {
            mutate: enforces && acts,
            validate: checks || (acts && !enforces),
            update: checks,
            only_networks,
        }
    }

    /// A finding of one of its rules.
    pub(crate) fn ruling(&self, rule: &Rule, outcome: Result<(Effect, String), crate::cel::Error>) -> Finding {
        let (effect, text) =
            outcome.map_or_else(|error| (None, error.to_string()), |(effect, text)| (Some(effect), text));
        let failure = self.failure(
            rule.name.clone(),
            &format!("rule {}: {text}", crate::quoted(&rule.name)),
        );
        Finding {
            effect: effect.unwrap_or(failure.effect),
            ..failure
        }
    }

    /// A finding that says why the policy, or one feature of it, could not be evaluated.
    pub(crate) fn failure(&self, feature: impl Into<std::borrow::Cow<'static, str>>, reason: &str) -> Finding {
        Finding {
            policy: self.name.clone(),
            mode: self.mode,
            feature: feature.into(),
            container: None,
            effect: if self.fails_closed() {
                Effect::Fail
            } else {
                Effect::Skip
            },
            problem: crate::printable(reason, 1024).into(),
            remedy: "".into(),
            evidence: None,
        }
    }
}
