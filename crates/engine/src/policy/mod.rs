//! Policies: compiling one, ordering many, and matching them to a Pod.

mod compile;
mod exemption;
mod explanation;
pub(crate) mod grants;
pub(crate) mod matching;
pub(crate) mod namespace_reads;
pub(crate) mod novelty;
pub(crate) mod objects;
pub(crate) mod protected;
mod shortlist;
pub(crate) mod snapshot;
pub(crate) mod spec;
pub(crate) mod standby;
pub(crate) mod workloads;

use std::sync::Arc;

use jiff::Timestamp;
use podusher_api::{Mode, Workloads};
use serde_json::Value;

use self::{grants::Grants, novelty::Novelty, standby::Obstacle};
use crate::{
    cel::{self, Budget, DeviceCounter},
    features::{self, feature::Stage},
    model::{
        exemption::Exemption, finding::PolicyInfo, objects::Namespace, problem::Problem, quantity::Quantity,
        selector::Selector, text::quoted,
    },
    review::{enabled::Enabled, needs::Needs},
    rules::{Rule, compile::Totals, conditions::Conditions},
};

/// A policy, ready to evaluate. One that did not compile is still a `Policy`: it has [`problems`](Self::problems),
/// and the Pods that it matches follow its failure policy.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) info: PolicyInfo,
    priority: i32,
    /// `None` if one of them is broken.
    selectors: Option<Selectors>,
    pub(crate) parts: Arc<Parts>,
    workloads: Workloads,
    /// Safe to print.
    pub(crate) help: Option<Arc<str>>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    unknown_keys: Vec<String>,
    novelties: Vec<&'static Novelty>,
    needs: Needs,
    /// `None` unless it asks for the standby.
    standby: Option<Result<(), Obstacle>>,
    bytes: usize,
    /// Of its spec, less what only says where and in which order it applies.
    digest: u64,
    /// The same policy in the mode `Enforce`, for forecasts. `None` if it is enforced itself.
    pub(crate) if_enforced: Option<Arc<Policy>>,
}

/// Policies with the same likeness differ at most in their names, selectors, priority and help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Likeness {
    digest: u64,
    compiles: bool,
    is_all_known: bool,
}

#[derive(Clone, Debug)]
struct Selectors {
    namespaces: Selector,
    pods: Selector,
}

/// What a policy does to the Pods that its selectors match.
#[derive(Debug, Default)]
pub(crate) struct Parts {
    conditions: Conditions,
    params: Value,
    pub(crate) features: Vec<Enabled>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) exemptions: Vec<Arc<Exemption>>,
    pub(crate) grants: Option<Grants>,
    pub(crate) expressions: Totals,
}

impl Parts {
    /// Whether who creates a Pod can decide what one of its features or rules finds.
    pub(crate) fn reads_requester_for(&self, part: &str) -> bool {
        let matters = |rule: &Rule| rule.reads_requester() && (rule.name == part || rule.mutates());
        self.conditions.reads_requester() || self.rules.iter().any(matters)
    }

    /// The features that give a Pod something.
    pub(crate) fn providers(&self) -> impl Iterator<Item = &Enabled> {
        let provides =
            |enabled: &&Enabled| features::of_stages(&[Stage::Provide]).any(|feature| feature.name == enabled.feature);
        self.features.iter().filter(provides)
    }

    pub(crate) fn has_feature(&self, name: &str) -> bool {
        self.features.iter().any(|feature| feature.name == name)
    }
}

impl DeviceCounter for Parts {
    fn count_devices(&self, resource: &str, limit: Option<Quantity>, budget: &Budget<'_>) -> Result<i64, cel::Error> {
        features::count_devices(resource, limit, &self.features, budget)
    }
}

impl Policy {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// Its mode.
    pub fn mode(&self) -> Mode {
        self.info.mode
    }

    /// Whether its mode is `Enforce`.
    pub fn is_enforced(&self) -> bool {
        self.info.mode == Mode::Enforce
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Why it does not compile. Empty if it does.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// What is valid, but probably not what its author meant. This includes the [`type_warnings`](Self::type_warnings).
    pub fn warnings(&self) -> Vec<Problem> {
        [&self.warnings, self.type_warnings()].concat()
    }

    /// A warning for each exemption that has expired by `now`.
    pub fn expired_exemptions(&self, now: Timestamp) -> Vec<Problem> {
        let mut warnings = Vec::new();
        for exemption in self
            .parts
            .exemptions
            .iter()
            .filter(|exemption| exemption.has_expired(now))
        {
            let (name, expiry) = (&exemption.source.name, exemption.source.expires.unwrap_or_default());
            warnings.push(Problem {
                field: "spec.exemptions".into(),
                message: format!("{} expired at {expiry}, so it lifts nothing", quoted(name)),
            });
        }
        warnings
    }

    /// The expressions that can never give the type that they must. Such a policy is refused when it is applied. One
    /// that is already stored still loads, and those expressions fail for each Pod.
    pub fn type_errors(&self) -> &[Problem] {
        &self.parts.expressions.type_errors
    }

    /// The other mistakes in its expressions, such as a field that Pods lack.
    pub fn type_warnings(&self) -> &[Problem] {
        &self.parts.expressions.type_warnings
    }

    /// What it uses that a replica of this level does not know.
    pub fn novelties_to(&self, level: u32) -> Vec<&'static Novelty> {
        self.novelties
            .iter()
            .copied()
            .filter(|novelty| novelty.since > level)
            .collect()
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

    /// Whether a Pod is refused when the policy cannot be evaluated.
    pub fn fails_closed(&self) -> bool {
        self.info.fails_closed()
    }

    /// Its namespace and Pod selectors. With a broken one it has none, and matches nothing.
    pub fn selectors(&self) -> Option<(&Selector, &Selector)> {
        let Selectors { namespaces, pods } = self.selectors.as_ref()?;
        Some((namespaces, pods))
    }

    /// The names of the features that are on, the guards first.
    pub fn features(&self) -> Vec<&'static str> {
        self.parts.features.iter().rev().map(|feature| feature.name).collect()
    }

    /// The names of its rules.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.parts.rules.iter().map(|rule| rule.name.as_str())
    }

    /// The names of its features and rules, which is what an exemption can lift.
    pub(crate) fn part_names(&self) -> impl Iterator<Item = &str> {
        self.parts
            .features
            .iter()
            .map(|feature| feature.name)
            .chain(self.rules())
    }

    /// Its exemptions, less any that do not compile.
    pub fn exemptions(&self) -> impl Iterator<Item = &Exemption> {
        self.parts.exemptions.iter().map(AsRef::as_ref)
    }

    /// Whether its `namespaceSelector` passes a namespace.
    pub fn selects(&self, namespace: &Namespace) -> bool {
        self.selectors()
            .is_some_and(|(namespaces, _)| namespaces.matches(|key| namespace.label(key)))
    }

    /// Whether its result depends on more of a namespace than its name.
    pub fn reads_namespace(&self) -> bool {
        let selects_by_label = self
            .selectors()
            .is_some_and(|(namespaces, _)| !namespaces.selects_everything());
        selects_by_label || self.exemptions().any(Exemption::reads_namespace) || self.parts.expressions.reads_namespace
    }

    /// Whether it holds CEL, which may read any field of a Pod.
    pub fn has_expressions(&self) -> bool {
        !self.parts.rules.is_empty() || !self.parts.conditions.is_empty()
    }

    /// Whether any of its expressions can reach a Pod's `managedFields`.
    pub fn reads_managed_fields(&self) -> bool {
        self.parts.expressions.reads_managed_fields
    }

    /// Tells which policies need the same of the API server, wherever they apply.
    pub fn likeness(&self) -> Likeness {
        Likeness {
            digest: self.digest,
            compiles: self.problems.is_empty(),
            is_all_known: self.is_all_known(),
        }
    }

    /// When the API server must call.
    pub fn needs(&self) -> &Needs {
        &self.needs
    }
}
