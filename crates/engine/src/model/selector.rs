//! Label selectors in a normal form: for each key, the set of states that the label may be in.
//!
//! The form answers whether one selector covers another, which keeps webhook entries few.

use std::collections::{BTreeMap, BTreeSet};

use podusher_api::{LabelSelector, Operator, Requirement};

use super::{names, problem::Problems, text::quoted};

/// A compiled label selector. The default one selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selector(BTreeMap<String, States>);

/// The states of one label that pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct States {
    absent: bool,
    /// Whether a value that is not in `exceptions` passes. One that is does the opposite.
    others: bool,
    exceptions: BTreeSet<String>,
}

static ANY: States = States {
    absent: true,
    others: true,
    exceptions: BTreeSet::new(),
};

impl States {
    fn new(operator: Operator, values: &[String]) -> Self {
        Self {
            absent: matches!(operator, Operator::NotIn | Operator::DoesNotExist),
            others: matches!(operator, Operator::NotIn | Operator::Exists),
            exceptions: values.iter().cloned().collect(),
        }
    }

    fn admits(&self, value: Option<&str>) -> bool {
        match value {
            None => self.absent,
            Some(value) => self.others != self.exceptions.contains(value),
        }
    }

    fn and(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && b)
    }

    /// Lets the states of `other` pass too.
    fn add(&mut self, other: &Self) {
        if self.others || other.others {
            *self = self.combine(other, |a, b| a || b);
        } else {
            // In place, since a list that gains one value for each of many policies would be copied each time.
            self.absent |= other.absent;
            self.exceptions.extend(other.exceptions.iter().cloned());
        }
    }

    fn combine(&self, other: &Self, passes: fn(bool, bool) -> bool) -> Self {
        let others = passes(self.others, other.others);
        let mut exceptions = BTreeSet::new();
        for value in self.exceptions.union(&other.exceptions) {
            if passes(self.admits(Some(value)), other.admits(Some(value))) != others {
                exceptions.insert(value.clone());
            }
        }
        Self {
            absent: passes(self.absent, other.absent),
            others,
            exceptions,
        }
    }

    /// The other states, in pieces that a selector can say.
    fn complement(&self) -> Vec<Self> {
        let rest = Self {
            absent: !self.absent,
            others: !self.others,
            exceptions: self.exceptions.clone(),
        };
        if rest.is_expressible() {
            return vec![rest];
        }
        vec![Self::new(Operator::DoesNotExist, &[]), Self { absent: false, ..rest }]
    }

    fn covers(&self, other: &Self) -> bool {
        if (other.absent && !self.absent) || (other.others && !self.others) {
            return false;
        }
        // Only a value that one of them names can still tell them apart.
        let is_covered = |value: &String| self.admits(Some(value)) || !other.admits(Some(value));
        other.exceptions.iter().all(is_covered) && (!self.others || self.exceptions.iter().all(is_covered))
    }

    fn admits_nothing(&self) -> bool {
        !self.absent && !self.others && self.exceptions.is_empty()
    }

    /// No selector can say "absent, or one of these".
    fn is_expressible(&self) -> bool {
        !self.absent || self.others || self.exceptions.is_empty()
    }
}

impl Selector {
    /// Compiles a selector, or records why the API server would refuse it.
    pub(crate) fn compile(source: Option<&LabelSelector>, path: &str, problems: &mut Problems) -> Option<Self> {
        let mut selector = Self::default();
        let Some(source) = source else { return Some(selector) };
        let before = problems.count();
        for (key, value) in &source.match_labels {
            let values = std::slice::from_ref(value);
            check_term(key, Operator::In, values, &format!("{path}.matchLabels"), problems);
            selector.require(key, Operator::In, values);
        }
        for (index, term) in source.match_expressions.iter().enumerate() {
            let path = format!("{path}.matchExpressions[{index}]");
            check_term(&term.key, term.operator, &term.values, &path, problems);
            selector.require(&term.key, term.operator, &term.values);
        }
        (problems.count() == before).then_some(selector)
    }

    /// Adds a term.
    pub fn require(&mut self, key: &str, operator: Operator, values: &[String]) {
        self.narrow(key, &States::new(operator, values));
    }

    fn narrow(&mut self, key: &str, states: &States) {
        let states = self.states(key).and(states);
        self.0.insert(key.to_owned(), states);
    }

    fn states(&self, key: &str) -> &States {
        self.0.get(key).unwrap_or(&ANY)
    }

    /// Whether an object passes, given a way to read its labels.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.failing_key(label).is_none()
    }

    /// The first label that keeps an object from passing.
    pub(crate) fn failing_key<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> Option<&str> {
        let (key, _) = self.0.iter().find(|(key, states)| !states.admits(label(key)))?;
        Some(key)
    }

    /// A label that whatever passes must have, with its values if they can be listed. The fewer the better.
    pub(crate) fn required_label(&self) -> Option<(&str, Option<&BTreeSet<String>>)> {
        let required = self.0.iter().filter(|(_, states)| !states.absent);
        let (key, states) = required.min_by_key(|(_, states)| (states.others, states.exceptions.len()))?;
        let values = if states.others { None } else { Some(&states.exceptions) };
        Some((key, values))
    }

    /// Whether it has no terms.
    pub fn selects_everything(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether its terms contradict each other.
    pub fn selects_nothing(&self) -> bool {
        self.0.values().any(States::admits_nothing)
    }

    /// Whether it selects all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().all(|(key, states)| states.covers(other.states(key)))
    }

    /// The selector for what both select. `None` if that is nothing.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let mut both = self.clone();
        for (key, states) in &other.0 {
            both.narrow(key, states);
        }
        if both.selects_nothing() { None } else { Some(both) }
    }

    /// Selectors for what it selects and `other` does not. No two of them select the same object.
    pub fn without(&self, other: &Self) -> Vec<Self> {
        if self.intersection(other).is_none() {
            return vec![self.clone()];
        }
        let mut pieces = Vec::new();
        // Each piece fails one of the other's terms, and passes those before it.
        let mut passing = self.clone();
        for (key, states) in &other.0 {
            for failing in states.complement() {
                let mut piece = passing.clone();
                piece.narrow(key, &failing);
                pieces.push(piece);
            }
            passing.narrow(key, states);
        }
        pieces.retain(|piece| !piece.selects_nothing());
        pieces
    }

    /// Whether [widening](Self::widen) it by `other` adds nothing else. That is so if they differ in one key, and a
    /// selector can say what either allows of it.
    pub fn joins_exactly(&self, other: &Self) -> bool {
        let mut differing = None;
        for key in self.0.keys().chain(other.0.keys()) {
            if differing == Some(key) || self.states(key) == other.states(key) {
                continue;
            }
            if differing.is_some() {
                return false;
            }
            differing = Some(key);
        }
        let Some(key) = differing else { return true };
        let (own, theirs) = (self.states(key), other.states(key));
        let lists_values = !own.exceptions.is_empty() || !theirs.exceptions.is_empty();
        own.others || theirs.others || !(lists_values && (own.absent || theirs.absent))
    }

    /// Makes it cover `other` too, and as little else as it can.
    pub fn widen(&mut self, other: &Self) {
        self.0.retain(|key, states| {
            states.add(other.states(key));
            states.is_expressible() && *states != ANY
        });
    }

    /// How many labels it tests.
    pub fn count_keys(&self) -> usize {
        self.0.len()
    }

    /// About how many bytes it takes as JSON.
    pub fn size(&self) -> usize {
        const TERM_BYTES: usize = 48;
        const VALUE_BYTES: usize = 3;
        let mut size = 0;
        for (key, states) in &self.0 {
            size += TERM_BYTES + key.len();
            size += states
                .exceptions
                .iter()
                .map(|value| VALUE_BYTES + value.len())
                .sum::<usize>();
        }
        size
    }

    /// The selector as `matchExpressions`.
    pub fn requirements(&self) -> Vec<Requirement> {
        let mut terms = Vec::new();
        for (key, states) in &self.0 {
            let mut term = |operator, values| {
                terms.push(Requirement {
                    key: key.clone(),
                    operator,
                    values,
                })
            };
            if !states.exceptions.is_empty() {
                let operator = if states.others { Operator::NotIn } else { Operator::In };
                term(operator, states.exceptions.iter().cloned().collect());
            } else if !states.others {
                term(Operator::DoesNotExist, Vec::new());
            }
            if !states.absent && (states.others || states.exceptions.is_empty()) {
                term(Operator::Exists, Vec::new());
            }
        }
        terms
    }
}

fn check_term(key: &str, operator: Operator, values: &[String], path: &str, problems: &mut Problems) {
    if !names::is_qualified_name(key) {
        problems.add(path, format!("{} is not a valid label key", quoted(key)));
    }
    for value in values {
        if !names::is_label_value(value) {
            problems.add(path, format!("{} is not a valid label value", quoted(value)));
        }
    }
    let needs_values = matches!(operator, Operator::In | Operator::NotIn);
    if needs_values == values.is_empty() {
        problems.add(
            &format!("{path}.values"),
            "In and NotIn need values; Exists and DoesNotExist take none",
        );
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::{collection::vec, prelude::*, sample};

    use super::*;

    pub(crate) type Term = (&'static str, Operator, Vec<String>);

    pub(crate) fn terms() -> impl Strategy<Value = Vec<Term>> {
        let operators = vec![Operator::In, Operator::NotIn, Operator::Exists, Operator::DoesNotExist];
        let term = (
            sample::select(vec!["a", "b"]),
            sample::select(operators),
            vec("[xy]", 1..3),
        );
        let valued = |operator| matches!(operator, Operator::In | Operator::NotIn);
        vec(
            term.prop_map(move |(key, op, values)| (key, op, if valued(op) { values } else { Vec::new() })),
            0..3,
        )
    }

    pub(crate) fn build(terms: &[Term]) -> Selector {
        terms
            .iter()
            .fold(Selector::default(), |mut selector, (key, operator, values)| {
                selector.require(key, *operator, values);
                selector
            })
    }

    /// One bit for each way that the two labels can be set.
    pub(crate) fn extent(passes: impl Fn(&dyn Fn(&str) -> Option<&'static str>) -> bool) -> u16 {
        let states = [None, Some("x"), Some("y"), Some("z")];
        (0..16)
            .map(|n| u16::from(passes(&|key| states[if key == "a" { n % 4 } else { n / 4 }])) << n)
            .sum()
    }

    pub(crate) fn selected(selector: &Selector) -> u16 {
        extent(|label| selector.matches(label))
    }

    fn holds(operator: Operator, values: &[String], label: Option<&str>) -> bool {
        let listed = values.iter().any(|value| Some(value.as_str()) == label);
        match operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }

    proptest! {
        #[test]
        fn the_normal_form_means_what_the_terms_do(terms in terms()) {
            let selector = build(&terms);
            let expected = extent(|label| terms.iter().all(|(key, op, values)| holds(*op, values, label(key))));
            let written = selector.requirements();
            prop_assert_eq!(selected(&selector), expected);
            prop_assert_eq!(extent(|label| written.iter().all(|t| holds(t.operator, &t.values, label(&t.key)))), expected);
            prop_assert_eq!(selector.selects_nothing(), expected == 0);
        }

        #[test]
        fn a_difference_is_written_in_pieces_that_do_not_overlap(first in terms(), second in terms()) {
            let (first, second) = (build(&first), build(&second));
            let mut seen = 0;
            for piece in first.without(&second) {
                let written = piece.requirements();
                let own = extent(|label| written.iter().all(|t| holds(t.operator, &t.values, label(&t.key))));
                prop_assert_eq!(own & seen, 0);
                seen |= own;
            }
            prop_assert_eq!(seen, selected(&first) & !selected(&second));
            let both = first.intersection(&second).map_or(0, |both| selected(&both));
            prop_assert_eq!(both, selected(&first) & selected(&second));
        }

        #[test]
        fn covering_and_unions_agree_with_the_sets(first in terms(), second in terms()) {
            let (first, second) = (build(&first), build(&second));
            let both = selected(&first) | selected(&second);
            if !second.selects_nothing() {
                prop_assert_eq!(first.covers(&second), both == selected(&first));
            }
            let mut wide = first.clone();
            wide.widen(&second);
            prop_assert_eq!(selected(&wide) & both, both);
            prop_assert!(!first.joins_exactly(&second) || selected(&wide) == both);
        }
    }
}
