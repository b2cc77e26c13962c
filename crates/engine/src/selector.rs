//! Label selectors in a normal form: for each key, the set of states that the label may be in.
//!
//! The form answers whether one selector covers another, which keeps webhook entries few.

use std::collections::{BTreeMap, BTreeSet};

use podusher_api::{LabelSelector, Operator, Requirement};

use crate::{compile::Problems, names, quoted};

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
        value.map_or(self.absent, |value| self.others != self.exceptions.contains(value))
    }

    fn combine(&self, other: &Self, op: fn(bool, bool) -> bool) -> Self {
        let others = op(self.others, other.others);
        let differs = |value: &&String| op(self.admits(Some(value)), other.admits(Some(value))) != others;
        let exceptions = self
            .exceptions
            .union(&other.exceptions)
            .filter(differs)
            .cloned()
            .collect();
        Self {
            absent: op(self.absent, other.absent),
            others,
            exceptions,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        let keeps = |value: &String| self.admits(Some(value)) || !other.admits(Some(value));
        self.absent >= other.absent
            && self.others >= other.others
            && other.exceptions.iter().all(keeps)
            && (!self.others || self.exceptions.iter().all(keeps))
    }

    /// No selector can say "absent, or one of these".
    fn is_expressible(&self) -> bool {
        !self.absent || self.others || self.exceptions.is_empty()
    }
}

impl Selector {
    /// Compiles a selector, or records why the API server would refuse it.
    pub(crate) fn compile(source: Option<&LabelSelector>, path: &str, problems: &mut Problems) -> Option<Self> {
        let (before, mut selector) = (problems.len(), Self::default());
        let Some(source) = source else { return Some(selector) };
        let labels = source.match_labels.iter().map(|(key, value)| {
            (
                format!("{path}.matchLabels"),
                key,
                Operator::In,
                std::slice::from_ref(value),
            )
        });
        let expressions = source.match_expressions.iter().enumerate().map(|(index, term)| {
            (
                format!("{path}.matchExpressions[{index}]"),
                &term.key,
                term.operator,
                term.values.as_slice(),
            )
        });
        for (path, key, operator, values) in labels.chain(expressions) {
            if !names::is_qualified_name(key) {
                problems.add(&path, format!("{} is not a valid label key", quoted(key)));
            }
            for value in values.iter().filter(|value| !names::is_label_value(value)) {
                problems.add(&path, format!("{} is not a valid label value", quoted(value)));
            }
            if matches!(operator, Operator::In | Operator::NotIn) == values.is_empty() {
                problems.add(
                    &format!("{path}.values"),
                    "In and NotIn need values; Exists and DoesNotExist take none",
                );
            }
            selector.require(key, operator, values);
        }
        (problems.len() == before).then_some(selector)
    }

    /// Adds a term.
    pub fn require(&mut self, key: &str, operator: Operator, values: &[String]) {
        let states = self.states(key).combine(&States::new(operator, values), |a, b| a && b);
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
        self.0
            .iter()
            .find(|(key, states)| !states.admits(label(key)))
            .map(|(key, _)| key.as_str())
    }

    /// A label that whatever passes must have, with its values if they can be listed. The fewer the better.
    pub(crate) fn required_label(&self) -> Option<(&str, Option<&BTreeSet<String>>)> {
        let required = self.0.iter().filter(|(_, states)| !states.absent);
        let (key, states) = required.min_by_key(|(_, states)| (states.others, states.exceptions.len()))?;
        Some((key, (!states.others).then_some(&states.exceptions)))
    }

    /// Whether it has no terms.
    pub fn selects_everything(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether its terms contradict each other.
    pub fn selects_nothing(&self) -> bool {
        self.0
            .values()
            .any(|states| !states.absent && !states.others && states.exceptions.is_empty())
    }

    /// Whether it selects all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().all(|(key, states)| states.covers(other.states(key)))
    }

    /// The selector for exactly what either selects, where they differ in one key and it can be written.
    pub fn exact_union(&self, other: &Self) -> Option<Self> {
        let keys = self
            .0
            .keys()
            .chain(other.0.keys().filter(|key| !self.0.contains_key(*key)));
        let mut differing = keys.filter(|key| self.states(key) != other.states(key));
        let (first, second) = (differing.next(), differing.next());
        let writable = |key: &String| {
            self.states(key)
                .combine(other.states(key), |a, b| a || b)
                .is_expressible()
        };
        (second.is_none() && first.is_none_or(writable)).then(|| self.widened(other))
    }

    /// A narrow selector that covers both.
    #[must_use]
    pub fn widened(&self, other: &Self) -> Self {
        let joined = self
            .0
            .iter()
            .map(|(key, states)| (key.clone(), states.combine(other.states(key), |a, b| a || b)));
        Self(
            joined
                .filter(|(_, states)| states.is_expressible() && *states != ANY)
                .collect(),
        )
    }

    /// About how many bytes it takes as JSON.
    pub fn size(&self) -> usize {
        let values = |states: &States| states.exceptions.iter().map(|value| value.len() + 3).sum::<usize>();
        self.0.iter().map(|(key, states)| key.len() + 48 + values(states)).sum()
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

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample};

    use super::*;
    use crate::shortlist::Shortlist;

    type Term = (&'static str, Operator, Vec<String>);

    fn terms() -> impl Strategy<Value = Vec<Term>> {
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

    fn build(terms: &[Term]) -> Selector {
        terms
            .iter()
            .fold(Selector::default(), |mut selector, (key, operator, values)| {
                selector.require(key, *operator, values);
                selector
            })
    }

    /// One bit for each way that the two labels can be set.
    fn extent(passes: impl Fn(&dyn Fn(&str) -> Option<&'static str>) -> bool) -> u16 {
        let states = [None, Some("x"), Some("y"), Some("z")];
        (0..16)
            .map(|n| u16::from(passes(&|key| states[if key == "a" { n % 4 } else { n / 4 }])) << n)
            .sum()
    }

    fn selected(selector: &Selector) -> u16 {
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

    #[test]
    fn a_shortlist_leaves_out_what_lacks_a_required_label() {
        let terms = [
            ("a", Operator::In, "x"),
            ("a", Operator::In, "y"),
            ("b", Operator::In, "x"),
            ("b", Operator::NotIn, "x"),
        ];
        let selectors = terms.map(|(key, operator, value)| build(&[(key, operator, vec![value.into()])]));
        let shortlist = Shortlist::new(selectors.iter().map(Some).chain([None]));
        assert_eq!(
            shortlist.candidates([("a", "x")].into_iter()),
            [true, false, false, true, false]
        );
    }

    proptest! {
        #[test]
        fn a_shortlist_holds_every_selector_that_passes(all in vec(terms(), 1..5)) {
            let selectors: Vec<_> = all.iter().map(|terms| build(terms)).collect();
            let shortlist = Shortlist::new(selectors.iter().map(Some));
            for (position, selector) in selectors.iter().enumerate() {
                let listed = extent(|label| {
                    shortlist.candidates(["a", "b"].into_iter().filter_map(|key| Some((key, label(key)?))))[position]
                });
                prop_assert_eq!(listed & selected(selector), selected(selector));
            }
        }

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
        fn covering_and_unions_agree_with_the_sets(first in terms(), second in terms()) {
            let (first, second) = (build(&first), build(&second));
            let both = selected(&first) | selected(&second);
            if !second.selects_nothing() {
                prop_assert_eq!(first.covers(&second), both == selected(&first));
            }
            prop_assert_eq!(selected(&first.widened(&second)) & both, both);
            prop_assert!(first.exact_union(&second).is_none_or(|union| selected(&union) == both));
        }
    }
}
