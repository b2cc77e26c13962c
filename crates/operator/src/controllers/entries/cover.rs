//! Finds few calls that cover what the policies match.
//!
//! The webhook matches policies itself, so a call only says when to ask. Too wide a call costs latency and, if it
//! fails closed, blocks bystanders while we are down. Too narrow a call lets Pods past.

use podusher_engine::Selector;

use super::call::{Call, MAX_BYTES, fit, sort};

/// Makes calls that have been [reduced](reduce) fit, by covering more than they do.
pub(super) fn widen(mut calls: Vec<Call>) -> Vec<Call> {
    // Calls that fail open widen first, since those cost only latency.
    for fails_closed in [false, true] {
        if !fit(&calls) {
            let (group, mut rest): (Vec<_>, Vec<_>) =
                calls.into_iter().partition(|call| call.fails_closed == fails_closed);
            rest.extend(widen_into_one(group));
            calls = reduce(rest);
        }
    }
    calls
}

/// One selector of namespaces that covers them all, and perhaps more. `None` if they select nothing.
pub(super) fn cover_with_one<'a>(selectors: impl IntoIterator<Item = &'a Selector>) -> Option<Selector> {
    let mut calls = Vec::new();
    for selector in selectors.into_iter().filter(|selector| !selector.selects_nothing()) {
        calls.push(Call::default().in_namespaces(selector.clone()));
    }
    Some(widen_into_one(calls)?.namespaces)
}

fn widen_into_one(calls: Vec<Call>) -> Option<Call> {
    let mut wide = calls.into_iter().reduce(|wide, call| wide.widened(&call))?;
    // The other half is for the calls of the other failure policy.
    let is_too_large = |call: &Call| call.size() > MAX_BYTES / 2;
    if is_too_large(&wide) || !wide.demand.is_cheap() {
        wide.demand = wide.demand.plain();
    }
    if is_too_large(&wide) {
        wide.namespaces = Selector::default();
        wide.pods = Selector::default();
    }
    Some(wide)
}

/// Drops each call that another covers, and joins those whose union can be written exactly.
pub(super) fn reduce(mut calls: Vec<Call>) -> Vec<Call> {
    calls.retain(|call| !call.namespaces.selects_nothing() && !call.pods.selects_nothing());
    sort(&mut calls);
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
    use std::collections::BTreeSet;

    use podusher_api::Operator;
    use podusher_engine::{Marks, Policy};
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::{
        super::{
            demand::{Author, Changes, Demand, Exempt, Filter},
            disjoint::separate,
        },
        *,
    };
    use crate::state::entries::MAX_ENTRIES;

    /// The calls, and whether they had to widen.
    fn cover(calls: Vec<Call>) -> (Vec<Call>, bool) {
        let calls = reduce(calls);
        let is_widened = !fit(&calls);
        (separate(widen(calls)), is_widened)
    }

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
            ..Call::default()
        }
    }

    /// An exemption's test is here just the name of a label.
    fn demand(exempt: Exempt, labels: Option<BTreeSet<String>>) -> Demand {
        let marks = |labels| Marks {
            labels,
            ..Marks::default()
        };
        let filter = Filter {
            only_pods_with: labels.map(marks),
            ..Filter::default()
        };
        Demand::new(exempt, filter)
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
            proptest::collection::btree_set("[de]", 0..2),
        );
        let call = call.prop_map(|(fails_closed, namespaces, pods, labels, exempt)| Call {
            fails_closed,
            namespaces,
            pods,
            demand: demand(exempt, labels),
        });
        prop_oneof![vec(call.clone(), 0..8), vec(call, 0..60)]
    }

    /// The calls that the API server makes for the Pod numbered `pod`.
    fn made(calls: &[Call], pod: usize) -> impl Iterator<Item = &Call> {
        let label =
            move |key: &str| [None, Some("x"), Some("y"), Some("z")][pod >> (2 * "abcde".find(key).unwrap()) & 3];
        let has_any = move |keys: &BTreeSet<String>| keys.iter().any(|key| label(key) == Some("x"));
        let needs_call = move |(exempt, filter): (&Exempt, &Filter)| {
            !has_any(exempt)
                && filter
                    .only_pods_with
                    .as_ref()
                    .is_none_or(|marks| has_any(&marks.labels))
        };
        calls.iter().filter(move |call| {
            call.namespaces.matches(label) && call.pods.matches(label) && call.demand.pairs().any(needs_call)
        })
    }

    /// Whether it makes any, and if so whether one fails closed.
    fn strictness(calls: &[Call], pod: usize) -> Option<bool> {
        made(calls, pod).map(|call| call.fails_closed).max()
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

        #[test]
        fn a_few_calls_that_differ_in_namespaces_and_exemptions_send_each_pod_once(mut wanted in calls()) {
            wanted.truncate(2);
            for call in &mut wanted {
                (call.fails_closed, call.pods) = (true, Selector::default());
            }
            let (entries, _) = cover(wanted);
            for pod in 0..1024 {
                prop_assert!(made(&entries, pod).count() <= 1);
            }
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
    fn six_overlapping_selectors_become_six_disjoint_entries_and_the_strict_one_stays_whole() {
        let selecting = |key: &str| Call {
            fails_closed: key == "f",
            ..in_namespaces(&[(key, Operator::In, "x")])
        };
        let (calls, widened) = cover(["a", "b", "c", "d", "e", "f"].map(selecting).into());
        assert_eq!((calls.len(), &calls[0], widened), (6, &selecting("f"), false));
        for (position, call) in calls.iter().enumerate() {
            let overlaps = |other: &Call| other.namespaces.intersection(&call.namespaces).is_some();
            assert!(!calls[..position].iter().any(overlaps));
        }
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
        let updates = |annotations| {
            let filter = Filter {
                only_changes: Some(Changes {
                    author: Author::Anyone,
                    annotations,
                }),
                ..Filter::default()
            };
            Demand::new(Exempt::new(), filter)
        };
        let sharing = Call {
            demand: updates(Policy::compile("p", &spec).needs().allocation_annotations.clone()),
            ..in_namespaces(&[("team", Operator::Exists, "")])
        };
        let everywhere = Call {
            demand: updates(BTreeSet::new()),
            ..in_namespaces(&[])
        };
        let elsewhere = everywhere.in_namespaces(selector(&[("team", Operator::DoesNotExist, "")]));
        assert_eq!(
            cover(vec![sharing.clone(), everywhere.clone()]).0,
            [elsewhere, sharing.clone()]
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
