//! Finds few calls that cover what the policies match.
//!
//! The webhook matches policies itself, so a call only says when to ask. Too wide a call costs latency and, if it
//! fails closed, blocks bystanders while we are down. Too narrow a call lets Pods past.

use std::collections::BTreeSet;

use podusher_engine::{KeyPattern, Marks, Selector};

use crate::state::entries::MAX_ENTRIES;

/// The most text that the selectors of one kind of entry may take. Past it, they widen.
const MAX_BYTES: usize = 64 << 10;

/// Pods for which the API server must call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) fails_closed: bool,
    pub(super) namespaces: Selector,
    pub(super) pods: Selector,
    pub(super) only_pods_with: Option<Marks>,
    /// For updates: the annotations that cause a call, besides those that always do.
    pub(super) allocation_annotations: BTreeSet<KeyPattern>,
}

impl Call {
    /// For everything in some namespaces, failing open.
    pub(super) fn for_namespaces(namespaces: Selector) -> Self {
        Self {
            fails_closed: false,
            namespaces,
            pods: Selector::default(),
            only_pods_with: None,
            allocation_annotations: BTreeSet::new(),
        }
    }

    /// Whether this is made for every Pod that `other` is, and is at least as strict.
    fn covers(&self, other: &Self) -> bool {
        let covers_marks = match (&self.only_pods_with, &other.only_pods_with) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(other)) => own.covers(other),
        };
        self.fails_closed >= other.fails_closed
            && self.namespaces.covers(&other.namespaces)
            && self.pods.covers(&other.pods)
            && covers_marks
            && self.allocation_annotations.is_superset(&other.allocation_annotations)
    }

    /// One call for just the Pods of both. It can be written only if the two differ in one respect.
    fn exact_union(&self, other: &Self) -> Option<Self> {
        if self.fails_closed != other.fails_closed {
            return None;
        }
        let same_namespaces = self.namespaces == other.namespaces;
        let same_pods = self.pods == other.pods;
        let same_conditions =
            self.only_pods_with == other.only_pods_with && self.allocation_annotations == other.allocation_annotations;
        match (same_namespaces, same_pods, same_conditions) {
            (true, true, _) => Some(self.clone().widened(other)),
            (false, true, true) => Some(Self {
                namespaces: self.namespaces.exact_union(&other.namespaces)?,
                ..self.clone()
            }),
            (true, false, true) => Some(Self {
                pods: self.pods.exact_union(&other.pods)?,
                ..self.clone()
            }),
            _ => None,
        }
    }

    /// One call for the Pods of both, and perhaps for others.
    fn widened(self, other: &Self) -> Self {
        let only_pods_with = match (self.only_pods_with, &other.only_pods_with) {
            (Some(own), Some(other)) => Some(own.union(other)),
            _ => None,
        };
        Self {
            fails_closed: self.fails_closed,
            namespaces: self.namespaces.widened(&other.namespaces),
            pods: self.pods.widened(&other.pods),
            only_pods_with,
            allocation_annotations: &self.allocation_annotations | &other.allocation_annotations,
        }
    }

    fn size(&self) -> usize {
        let mut size = self.namespaces.size() + self.pods.size();
        if let Some(marks) = &self.only_pods_with {
            for label in &marks.labels {
                size += label.len() + "\"\", ".len();
            }
        }
        size
    }
}

/// Covers `calls`, and says whether it had to cover more than that.
pub(super) fn cover(calls: Vec<Call>) -> (Vec<Call>, bool) {
    let mut kept = reduce(calls);
    let is_widened = !fit(&kept);
    // Calls that fail open widen first, since those cost only latency.
    for fails_closed in [false, true] {
        if !fit(&kept) {
            let (group, mut rest): (Vec<_>, Vec<_>) =
                kept.into_iter().partition(|call| call.fails_closed == fails_closed);
            rest.extend(widen_into_one(group));
            kept = reduce(rest);
        }
    }
    (kept, is_widened)
}

/// One call that covers them all, and perhaps more. `None` if they select nothing.
pub(super) fn cover_with_one(mut calls: Vec<Call>) -> Option<Call> {
    calls.retain(|call| !call.namespaces.selects_nothing());
    widen_into_one(calls)
}

fn fit(calls: &[Call]) -> bool {
    calls.len() <= MAX_ENTRIES && calls.iter().map(Call::size).sum::<usize>() <= MAX_BYTES
}

fn widen_into_one(calls: Vec<Call>) -> Option<Call> {
    let mut wide = calls.into_iter().reduce(|wide, call| wide.widened(&call))?;
    // The other half is for the calls of the other failure policy.
    if wide.size() > MAX_BYTES / 2 {
        wide.namespaces = Selector::default();
        wide.pods = Selector::default();
        wide.only_pods_with = None;
    }
    Some(wide)
}

/// Drops each call that another covers, and joins those whose union can be written exactly.
fn reduce(mut calls: Vec<Call>) -> Vec<Call> {
    calls.retain(|call| !call.namespaces.selects_nothing() && !call.pods.selects_nothing());
    // The strict and the wide come first, since they cover the most. The order of the policies then plays no part.
    calls.sort_by_cached_key(|call| (!call.fails_closed, call.size(), call.clone()));
    let mut kept = Vec::new();
    for call in calls {
        absorb(&mut kept, call);
    }
    kept
}

fn absorb(kept: &mut Vec<Call>, mut call: Call) {
    // A union may in turn cover, or join with, another of the kept calls.
    while !kept.iter().any(|known| known.covers(&call)) {
        kept.retain(|known| !call.covers(known));
        match take_union(kept, &call) {
            Some(union) => call = union,
            None => return kept.push(call),
        }
    }
}

/// Takes out the first of `kept` that joins exactly with `call`, and returns their union.
fn take_union(kept: &mut Vec<Call>, call: &Call) -> Option<Call> {
    for (index, known) in kept.iter().enumerate() {
        if let Some(union) = known.exact_union(call) {
            kept.remove(index);
            return Some(union);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use podusher_api::Operator;
    use podusher_engine::Policy;
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    fn selector(terms: &[(&str, Operator, &str)]) -> Selector {
        terms
            .iter()
            .fold(Selector::default(), |mut selector, (key, operator, value)| {
                let values = matches!(operator, Operator::In | Operator::NotIn).then(|| (*value).to_owned());
                selector.require(key, *operator, values.as_slice());
                selector
            })
    }

    fn in_namespaces(terms: &[(&str, Operator, &str)]) -> Call {
        Call {
            fails_closed: true,
            namespaces: selector(terms),
            pods: Selector::default(),
            only_pods_with: None,
            allocation_annotations: BTreeSet::new(),
        }
    }

    fn marks(labels: BTreeSet<String>) -> Marks {
        let mut marks = Marks::default();
        marks.labels = labels;
        marks
    }

    fn calls() -> impl Strategy<Value = Vec<Call>> {
        let selectors = |keys: &'static [&str], count| {
            let operators = select(&[
                Operator::In,
                Operator::In,
                Operator::In,
                Operator::NotIn,
                Operator::Exists,
                Operator::DoesNotExist,
            ]);
            vec((select(keys), operators, select(&["x", "y"])), count).prop_map(|terms| selector(&terms))
        };
        let call = (
            any::<bool>(),
            selectors(&["a", "b", "c"], 1..5),
            selectors(&["d"], 0..2),
            proptest::option::of(proptest::collection::btree_set("[de]", 0..2)),
        );
        vec(
            call.prop_map(|(fails_closed, namespaces, pods, labels)| Call {
                fails_closed,
                namespaces,
                pods,
                only_pods_with: labels.map(marks),
                allocation_annotations: BTreeSet::new(),
            }),
            0..60,
        )
    }

    /// Whether the API server calls for the Pod numbered `pod`, and if so whether it fails closed.
    fn strictness(calls: &[Call], pod: usize) -> Option<bool> {
        let label = |key: &str| [None, Some("x"), Some("y"), Some("z")][pod >> (2 * "abcde".find(key).unwrap()) & 3];
        calls
            .iter()
            .filter(|call| call.namespaces.matches(label) && call.pods.matches(label))
            .filter(|call| {
                call.only_pods_with
                    .as_ref()
                    .is_none_or(|marks| marks.labels.iter().any(|key| label(key) == Some("x")))
            })
            .map(|call| call.fails_closed)
            .max()
    }

    proptest! {
        #[test]
        fn all_is_covered_as_strictly_and_below_the_cap_nothing_more(wanted in calls()) {
            let (entries, widened) = cover(wanted.clone());
            prop_assert!(entries.len() <= MAX_ENTRIES);
            for pod in 0..1024 {
                prop_assert!(strictness(&entries, pod) >= strictness(&wanted, pod));
                prop_assert!(widened || strictness(&entries, pod) == strictness(&wanted, pod));
            }
            prop_assert_eq!(cover(wanted.into_iter().rev().collect()).0, entries);
        }
    }

    #[test]
    fn cluster_wide_policies_and_those_under_them_cost_one_call() {
        let mut calls = vec![in_namespaces(&[]); 50];
        calls.push(Call {
            fails_closed: false,
            ..in_namespaces(&[("team", Operator::Exists, "")])
        });
        assert_eq!(cover(calls), (vec![in_namespaces(&[])], false));
    }

    #[test]
    fn one_policy_for_each_team_costs_one_exact_call() {
        let (calls, widened) = cover(
            (0..300)
                .map(|team| in_namespaces(&[("team", Operator::In, &team.to_string())]))
                .collect(),
        );
        assert_eq!(
            (calls.len(), calls[0].namespaces.requirements()[0].values.len(), widened),
            (1, 300, false)
        );
    }

    #[test]
    fn a_schemes_annotations_cause_calls_only_where_its_policy_matches() {
        let spec = serde_json::json!({"features": {"accelerators": {"sharing": [{"scheme": "hami"}]}}});
        let sharing = Call {
            allocation_annotations: Policy::compile("p", &spec).needs().allocation_annotations.clone(),
            ..in_namespaces(&[("team", Operator::Exists, "")])
        };
        let everywhere = in_namespaces(&[]);
        assert_eq!(
            cover(vec![sharing.clone(), everywhere.clone()]).0,
            [everywhere.clone(), sharing.clone()]
        );
        assert!(sharing.clone().widened(&everywhere).covers(&sharing));
    }

    #[test]
    fn past_the_cap_calls_keep_what_they_share() {
        let tenant = ("tenant", Operator::In, "true");
        let calls = (0..=MAX_ENTRIES).map(|key| in_namespaces(&[tenant, (&key.to_string(), Operator::Exists, "")]));
        assert_eq!(cover(calls.collect()), (vec![in_namespaces(&[tenant])], true));
    }
}
