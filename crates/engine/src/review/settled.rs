//! What a Pod looks like when a feature plainly has nothing to say of it, as CEL that the API server runs.
//!
//! The engine stays the only judge: this decides only that a call is not needed. So a clause may leave out Pods that
//! are fine, but must hold for none in which the feature finds a fault. It reads a new Pod that has passed validation.
//!
//! The API server fails an expression that costs too much, and its time for a loop grows with the square of the
//! length. So a Pod with long lists is never settled, and no clause does work that grows with a text of any length.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::model::{key_pattern::KeyPattern, names::MAX_QUALIFIED_NAME};

/// A Pod's regular and init containers. A new one has no others.
pub(crate) const CONTAINERS: &str = "(object.spec.containers + object.spec.?initContainers.orValue([]))";
pub(crate) const ANNOTATIONS: &str = "object.metadata.?annotations.orValue({})";
pub(crate) const LABELS: &str = "object.metadata.?labels.orValue({})";
pub(crate) const VOLUMES: &str = "object.spec.?volumes.orValue([])";
/// The API server refuses Linux's settings in a Pod for Windows.
pub(crate) const IS_NOT_WINDOWS: &str = r#"object.spec.?os.?name.orValue("") != "windows""#;

pub(crate) const MAX_CONTAINERS: usize = 32;
/// For annotations, and for volumes.
pub(crate) const MAX_PER_POD: usize = 256;
/// For the [`List`]s of all containers together.
pub(crate) const MAX_WEIGHT: usize = 512;

/// A list in the container `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum List {
    Env,
    EnvFrom,
    Mounts,
    Ports,
    AddedCapabilities,
    DroppedCapabilities,
    /// The names of the resources.
    Limits,
}

impl List {
    pub(crate) fn cel(self) -> &'static str {
        match self {
            Self::Env => "c.?env.orValue([])",
            Self::EnvFrom => "c.?envFrom.orValue([])",
            Self::Mounts => "c.?volumeMounts.orValue([])",
            Self::Ports => "c.?ports.orValue([])",
            Self::AddedCapabilities => "c.?securityContext.?capabilities.?add.orValue([])",
            Self::DroppedCapabilities => "c.?securityContext.?capabilities.?drop.orValue([])",
            Self::Limits => "c.?resources.?limits.orValue({})",
        }
    }

    /// Limits are searched with regular expressions. This also keeps them fewer than the engine's own limit.
    pub(crate) fn weight(self) -> usize {
        if self == Self::Limits { 6 } else { 1 }
    }
}

/// What a clause must hold of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Pod,
    /// Each key, as `k`.
    Annotation,
    /// Each as `v`.
    Volume,
    /// Each as `c`.
    Container,
}

/// One test that a settled Pod passes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Clause {
    pub(crate) part: Part,
    pub(crate) test: String,
    /// The lists that it loops over, and the most that one item of each can cost the API server.
    pub(crate) loops: BTreeMap<List, usize>,
    /// The most that the rest can cost.
    cost: usize,
}

impl Clause {
    fn new(part: Part, times: usize, test: String) -> Self {
        Self {
            part,
            cost: times * cost_of(&test),
            test,
            loops: BTreeMap::new(),
        }
    }

    pub(crate) fn pod(test: impl Into<String>) -> Self {
        Self::new(Part::Pod, 1, test.into())
    }

    pub(crate) fn each_annotation(test: impl Into<String>) -> Self {
        Self::new(Part::Annotation, MAX_PER_POD, test.into())
    }

    pub(crate) fn each_volume(test: impl Into<String>) -> Self {
        Self::new(Part::Volume, MAX_PER_POD, test.into())
    }

    pub(crate) fn each_container(test: impl Into<String>) -> Self {
        Self::new(Part::Container, MAX_CONTAINERS, test.into())
    }

    /// For each item of a list in each container, as `x`.
    pub(crate) fn each_item(list: List, test: &str) -> Self {
        Self::each_container(format!("{}.all(x, {test})", list.cel())).with_loop(list, cost_of(test))
    }

    /// Holds also for a Pod that passes `test`.
    pub(crate) fn unless(mut self, test: &str) -> Self {
        self.test = format!("{test} || ({})", self.test);
        self.cost += MAX_CONTAINERS * cost_of(test);
        self
    }

    /// Declares that the test loops over a list, and what each item costs.
    pub(crate) fn with_loop(mut self, list: List, cost: usize) -> Self {
        *self.loops.entry(list).or_default() += cost;
        self
    }
}

/// Bounds the cost of a test that has no loop and searches no text. Every operation takes a few characters to write.
pub(crate) fn cost_of(test: &str) -> usize {
    const LOOP_STEP: usize = 5;
    /// The one search that is counted: it reads a key, which the API server has found valid.
    const ENDS_WITH: usize = MAX_QUALIFIED_NAME.div_ceil(10);
    let mut cost = LOOP_STEP + ENDS_WITH * test.matches(".endsWith(").count();
    let mut code_length = 0;
    for (position, piece) in test.split('"').enumerate() {
        if position % 2 == 0 {
            code_length += piece.len();
        } else {
            // Comparing with a literal costs one for ten of its characters, and finding it in a list one more.
            cost += 1 + piece.len().div_ceil(10);
        }
    }
    cost + code_length / 3
}

/// Unlike `startsWith`, this costs the same however long the text is. `prefix` is ASCII, and not empty.
pub(crate) fn starts_with(text: &str, prefix: &str) -> String {
    let mut above = prefix.to_owned();
    if let Some(last) = above.pop() {
        above.extend(char::from_u32(u32::from(last) + 1));
    }
    format!("({text} >= {} && {text} < {})", json!(prefix), json!(above))
}

/// CEL that holds if `text` is one of `names`, or matches one of `patterns`.
pub(crate) fn is_among(text: &str, names: &[&str], patterns: impl IntoIterator<Item = KeyPattern>) -> String {
    let mut names = names.to_vec();
    let mut tests = Vec::new();
    for pattern in patterns {
        match pattern.ending() {
            None => names.push(pattern.stem()),
            Some("") => tests.push(starts_with(text, pattern.stem())),
            Some(ending) => tests.push(format!(
                "{} && {text}.endsWith({})",
                starts_with(text, pattern.stem()),
                json!(ending)
            )),
        }
    }
    if !names.is_empty() || tests.is_empty() {
        tests.insert(0, format!("{text} in {}", json!(names)));
    }
    format!("({})", tests.join(" || "))
}

/// Describes new Pods in which some policies find nothing. The default holds for every Pod of an ordinary size.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Settled(pub(crate) BTreeSet<Clause>);

impl Settled {
    /// The API server allows an expression a million. The rest is for the tests of size.
    pub const MAX_COST: usize = 900_000;

    pub(crate) fn require(&mut self, clause: Clause) {
        self.0.insert(clause);
    }

    /// Whether it requires all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    /// Requires what both do. `None` if that could cost too much.
    pub fn joined(mut self, other: &Self) -> Option<Self> {
        self.0.extend(other.0.iter().cloned());
        (self.cost() <= Self::MAX_COST).then_some(self)
    }

    /// The most that its expression can cost the API server.
    pub fn cost(&self) -> usize {
        let mut by_list = BTreeMap::<List, usize>::new();
        for (list, cost) in self.0.iter().flat_map(|clause| &clause.loops) {
            *by_list.entry(*list).or_default() += MAX_WEIGHT.div_ceil(list.weight()) * cost;
        }
        // The lists share one allowance, and the worst Pod spends it all on the dearest.
        let loops = by_list.into_values().max().unwrap_or_default();
        loops + self.0.iter().map(|clause| clause.cost).sum::<usize>()
    }

    /// About how long its expression is.
    pub fn size(&self) -> usize {
        self.0.iter().map(|clause| clause.test.len()).sum()
    }

    /// For each of its clauses, that clause's test, and what is required without it.
    pub fn with_each_clause_dropped(&self) -> Vec<(&str, Self)> {
        let without = |clause| Self(self.0.iter().filter(|other| *other != clause).cloned().collect());
        self.0
            .iter()
            .map(|clause| (clause.test.as_str(), without(clause)))
            .collect()
    }
}

impl FromIterator<Clause> for Settled {
    fn from_iter<I: IntoIterator<Item = Clause>>(clauses: I) -> Self {
        Self(clauses.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_written_as_quoted_data() {
        assert_eq!(
            is_among("k", &["a\") || (\"\\"], [KeyPattern("B_*"), KeyPattern("c")]),
            r#"(k in ["a\") || (\"\\","c"] || (k >= "B_" && k < "B`"))"#
        );
    }

    #[test]
    fn what_could_cost_too_much_is_not_joined() {
        let costly = |test| Settled::from_iter([Clause::each_container(test).with_loop(List::Env, 1000)]);
        assert!(costly("a").joined(&costly("a")).is_some());
        assert!(costly("a").joined(&costly("b")).is_none());
    }
}
