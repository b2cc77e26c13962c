//! Finds few calls that cover what the policies match.
//!
//! The webhook matches policies itself, so a call only says when to ask. Too wide a call costs latency and, if it
//! fails closed, blocks bystanders while we are down. Too narrow a call lets Pods past.

use std::collections::BTreeSet;

use podusher_engine::Selector;

/// The most entries of one kind. Past it, or past the size, they widen.
pub const MAX_CALLS: usize = 16;
const MAX_BYTES: usize = 64 << 10;

/// Pods for which the API server must call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub fails_closed: bool,
    pub namespaces: Selector,
    pub pods: Selector,
    /// If set, only Pods with a network annotation or one of these labels.
    pub only_networks: Option<BTreeSet<String>>,
}

impl Call {
    fn covers(&self, other: &Self) -> bool {
        self.fails_closed >= other.fails_closed
            && self.namespaces.covers(&other.namespaces)
            && self.pods.covers(&other.pods)
            && self
                .only_networks
                .as_ref()
                .is_none_or(|own| other.only_networks.as_ref().is_some_and(|other| other.is_subset(own)))
    }

    fn exact_union(&self, other: &Self) -> Option<Self> {
        if self.fails_closed != other.fails_closed {
            None
        } else if self.only_networks != other.only_networks {
            (self.namespaces == other.namespaces && self.pods == other.pods).then(|| self.clone().widened(other))
        } else if self.pods == other.pods {
            Some(Self {
                namespaces: self.namespaces.exact_union(&other.namespaces)?,
                ..self.clone()
            })
        } else if self.namespaces == other.namespaces {
            Some(Self {
                pods: self.pods.exact_union(&other.pods)?,
                ..self.clone()
            })
        } else {
            None
        }
    }

    fn widened(self, other: &Self) -> Self {
        let only_networks = self
            .only_networks
            .zip(other.only_networks.as_ref())
            .map(|(own, other)| &own | other);
        Self {
            namespaces: self.namespaces.widened(&other.namespaces),
            pods: self.pods.widened(&other.pods),
            only_networks,
            ..self
        }
    }

    fn size(&self) -> usize {
        let labels = self.only_networks.iter().flatten().map(|label| label.len() + 4);
        self.namespaces.size() + self.pods.size() + labels.sum::<usize>()
    }
}

/// Covers `calls`, and says whether it had to cover more than that.
pub fn cover(calls: Vec<Call>) -> (Vec<Call>, bool) {
    let fits = |calls: &[Call]| calls.len() <= MAX_CALLS && calls.iter().map(Call::size).sum::<usize>() <= MAX_BYTES;
    let mut kept = reduce(calls);
    let widens = !fits(&kept);
    // Calls that fail open widen first, since those cost only latency.
    for fails_closed in [false, true] {
        if !fits(&kept) {
            let (group, rest): (Vec<_>, Vec<_>) = kept.into_iter().partition(|call| call.fails_closed == fails_closed);
            let mut wide = group.into_iter().reduce(|wide, call| wide.widened(&call));
            if let Some(wide) = wide.as_mut().filter(|wide| wide.size() > MAX_BYTES / 2) {
                (wide.namespaces, wide.pods, wide.only_networks) = Default::default();
            }
            kept = reduce(rest.into_iter().chain(wide).collect());
        }
    }
    (kept, widens)
}

/// Drops each call that another covers, and joins those whose union can be written exactly.
fn reduce(mut calls: Vec<Call>) -> Vec<Call> {
    calls.retain(|call| !call.namespaces.selects_nothing() && !call.pods.selects_nothing());
    calls.sort_by_cached_key(|call| (!call.fails_closed, call.size(), call.clone()));
    let mut kept: Vec<Call> = Vec::new();
    for mut call in calls {
        while !kept.iter().any(|known| known.covers(&call)) {
            kept.retain(|known| !call.covers(known));
            let Some((index, union)) = kept
                .iter()
                .enumerate()
                .find_map(|(index, known)| Some((index, known.exact_union(&call)?)))
            else {
                kept.push(call);
                break;
            };
            kept.remove(index);
            call = union;
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use podusher_api::Operator;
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
            only_networks: None,
        }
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
            call.prop_map(|(fails_closed, namespaces, pods, only_networks)| Call {
                fails_closed,
                namespaces,
                pods,
                only_networks,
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
                call.only_networks
                    .as_ref()
                    .is_none_or(|labels| labels.iter().any(|key| label(key) == Some("x")))
            })
            .map(|call| call.fails_closed)
            .max()
    }

    proptest! {
        #[test]
        fn all_is_covered_as_strictly_and_below_the_cap_nothing_more(wanted in calls()) {
            let (entries, widened) = cover(wanted.clone());
            prop_assert!(entries.len() <= MAX_CALLS);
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
    fn past_the_cap_calls_keep_what_they_share() {
        let tenant = ("tenant", Operator::In, "true");
        let calls = (0..=MAX_CALLS).map(|key| in_namespaces(&[tenant, (&key.to_string(), Operator::Exists, "")]));
        assert_eq!(cover(calls.collect()), (vec![in_namespaces(&[tenant])], true));
    }
}
