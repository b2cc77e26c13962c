//! The calls that are planned, against what each policy needs on its own.

use podusher_engine::{Policy, Protected, Snapshot};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{
    call::Call,
    needed::{Needed, groups, needed},
    plan::covering,
};
use crate::state::entries::{Kind, MAX_ENTRIES};

fn snapshot(specs: &[Value]) -> Snapshot {
    let compile = |(number, spec)| Policy::compile(&format!("p{number:04}"), spec).into();
    Snapshot::new(specs.iter().enumerate().map(compile), Protected::default())
}

fn plan(specs: &[Value], kind: Kind) -> Needed {
    needed(&groups(&snapshot(specs), &[].into()), kind)
}

fn guard(namespace_labels: &Value) -> Value {
    json!({"match": {"namespaceSelector": {"matchLabels": namespace_labels}}, "features": {"securityContext": {}}})
}

fn in_mode(mode: &str, mut spec: Value) -> Value {
    spec["mode"] = mode.into();
    spec
}

fn selectors(keys: &'static [&str], terms: std::ops::Range<usize>) -> impl Strategy<Value = Value> {
    let operators = select(&["In", "In", "In", "NotIn", "Exists", "DoesNotExist"]);
    let term = (select(keys), operators, select(&["x", "y"])).prop_map(|(key, operator, value)| match operator {
        "In" | "NotIn" => json!({"key": key, "operator": operator, "values": [value]}),
        _ => json!({"key": key, "operator": operator}),
    });
    vec(term, terms).prop_map(|terms| json!({"matchExpressions": terms}))
}

fn policy(modes: &'static [&str]) -> impl Strategy<Value = Value> {
    let exemption = (select(&["first", "second"]), selectors(&["a", "b"], 0..2));
    let parts = (
        select(modes),
        select(&["Fail", "Fail", "Ignore"]),
        selectors(&["a", "b", "c"], 1..5),
        selectors(&["d"], 0..2),
        select(&["securityContext", "networkResources"]),
        vec(exemption, 0..3),
    );
    parts.prop_map(|(mode, failure_policy, namespaces, pods, feature, groups)| {
        let mut exemptions = Vec::new();
        for (number, (group, namespaces)) in groups.into_iter().enumerate() {
            let mut exemption = json!({"name": format!("e{number}"), "from": ["*"], "groups": [group]});
            if namespaces["matchExpressions"] != json!([]) {
                exemption["namespaceSelector"] = namespaces;
            }
            exemptions.push(exemption);
        }
        json!({
            "mode": mode,
            "failurePolicy": failure_policy,
            "match": {"namespaceSelector": namespaces, "podSelector": pods},
            "features": {feature: {}},
            "exemptions": exemptions,
        })
    })
}

fn policies() -> impl Strategy<Value = Vec<Value>> {
    prop_oneof![vec(policy(&["Enforce"]), 0..8), vec(policy(&["Enforce"]), 0..60)]
}

/// One of all the requests that the generated policies can tell apart.
#[derive(Clone, Copy)]
struct Request(usize);

impl Request {
    fn all() -> impl Iterator<Item = Self> {
        (0..1 << 11).map(Self)
    }

    fn label(self, key: &str) -> Option<&'static str> {
        [None, Some("x"), Some("y"), Some("z")][self.0 >> (2 * "abcd".find(key).unwrap()) & 3]
    }

    fn has_networks(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    fn is_exempt_by(self, test: &str) -> bool {
        self.0 >> if test.contains("first") { 9 } else { 10 } & 1 == 1
    }

    fn is_sent_by(self, call: &Call) -> bool {
        call.namespaces.matches(|key| self.label(key))
            && call.pods.matches(|key| self.label(key))
            && call.demand.pairs().any(|(exempt, filter)| {
                !exempt.iter().any(|test| self.is_exempt_by(test))
                    && (filter.only_pods_with.is_none() || self.has_networks())
            })
    }

    /// Whether a call is made, and if so whether one fails closed.
    fn strictness(self, needed: &Needed) -> Option<bool> {
        let is_sent = |calls: &[Call]| calls.iter().any(|call| self.is_sent_by(call));
        (is_sent(&needed.closed) || is_sent(&needed.open)).then(|| is_sent(&needed.closed))
    }

    /// The strictness that one policy asks for.
    fn needs(self, policy: &Policy, exemptions: &[podusher_engine::offload::LastingExemption]) -> Option<bool> {
        let (namespaces, pods) = policy.selectors()?;
        let is_exempt = exemptions.iter().any(|exemption| {
            exemption.namespaces.matches(|key| self.label(key))
                && self.is_exempt_by(exemption.requests.as_ref().unwrap())
        });
        let is_needed = namespaces.matches(|key| self.label(key))
            && pods.matches(|key| self.label(key))
            && (policy.needs().only_pods_with.is_none() || self.has_networks())
            && !(policy.fails_closed() && is_exempt);
        is_needed.then_some(policy.fails_closed())
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn all_is_covered_as_strictly_and_below_the_cap_an_outage_blocks_nothing_more(specs in policies()) {
        let (snapshot, needed) = (snapshot(&specs), plan(&specs, Kind::Mutation));
        prop_assert!(needed.closed.len() <= MAX_ENTRIES && needed.closed.len() + needed.open.len() <= MAX_ENTRIES + 1);
        let policies: Vec<_> = snapshot.policies().iter().map(|policy| (policy, policy.lasting_exemptions())).collect();
        for request in Request::all() {
            let wanted = policies.iter().filter_map(|(policy, exemptions)| request.needs(policy, exemptions)).max();
            let planned = request.strictness(&needed);
            prop_assert!(planned >= wanted);
            prop_assert!(needed.is_widened || (planned == Some(true)) == (wanted == Some(true)));
        }
    }

    #[test]
    fn policies_that_are_not_enforced_leave_every_entry_that_fails_closed_as_it_was(
        enforced in policies(),
        others in vec(policy(&["Warn", "Audit"]), 1..40),
    ) {
        let closed = |specs: &[Value]| {
            let mut plan = covering(&snapshot(specs), "/mutate", true);
            plan.entries.retain(|(_, entry)| entry.fails_closed);
            plan
        };
        prop_assert_eq!(closed(&[enforced.clone(), others].concat()), closed(&enforced));
    }

    #[test]
    fn two_policies_that_differ_in_namespaces_send_each_pod_once(namespaces in vec(selectors(&["a", "b", "c"], 1..3), 2)) {
        let mut specs = [guard(&json!({})), json!({"features": {"networkResources": {}}})];
        for (spec, selector) in specs.iter_mut().zip(namespaces) {
            spec["match"] = json!({"namespaceSelector": selector});
        }
        let calls = plan(&specs, Kind::Mutation).closed;
        for request in Request::all() {
            prop_assert!(calls.iter().filter(|call| request.is_sent_by(call)).count() <= 1);
        }
    }
}

#[test]
fn cluster_wide_policies_and_those_under_them_cost_one_call() {
    let mut specs = vec![guard(&json!({})); 50];
    specs.push(guard(&json!({"team": "a"})));
    specs[50]["failurePolicy"] = "Ignore".into();
    let needed = plan(&specs, Kind::Mutation);
    assert_eq!((needed.closed, needed.open), (vec![Call::default()], vec![]));
}

#[test]
fn six_overlapping_selectors_become_six_disjoint_entries_and_the_strict_one_stays_whole() {
    let mut specs = ["a", "b", "c", "d", "e", "f"].map(|key| guard(&json!({key: "x"})));
    for spec in &mut specs[..5] {
        spec["failurePolicy"] = "Ignore".into();
    }
    let needed = plan(&specs, Kind::Mutation);
    assert_eq!(needed.closed, plan(&specs[5..], Kind::Mutation).closed);
    let calls = [needed.closed, needed.open].concat();
    assert_eq!((calls.len(), needed.is_widened), (6, false));
    for (position, call) in calls.iter().enumerate() {
        let overlaps = |other: &Call| other.namespaces.intersection(&call.namespaces).is_some();
        assert!(!calls[..position].iter().any(overlaps));
    }
}

#[test]
fn one_policy_for_each_team_costs_one_exact_call() {
    let specs: Vec<_> = (0..300).map(|team| guard(&json!({"team": team.to_string()}))).collect();
    let Needed { closed, is_widened, .. } = plan(&specs, Kind::Validation);
    let teams = closed[0].namespaces.requirements()[0].values.len();
    assert_eq!((closed.len(), teams, is_widened), (1, 300, false));
}

#[test]
fn a_schemes_annotations_cause_calls_only_where_its_policy_matches() {
    let mut sharing = guard(&json!({"team": "a"}));
    sharing["features"] = json!({"accelerators": {"sharing": [{"scheme": "hami"}]}});
    let calls = plan(&[sharing, guard(&json!({}))], Kind::Updates).closed;
    let mentions_hami = |team| {
        let mut made = calls.iter().filter(|call| call.namespaces.matches(|_| Some(team)));
        made.any(|call| call.demand.conditions()[0].1.contains("hami.io/"))
    };
    assert_eq!((calls.len(), mentions_hami("a"), mentions_hami("b")), (2, true, false));
}

#[test]
fn past_the_cap_calls_keep_what_they_share() {
    let specs: Vec<_> = (0..=MAX_ENTRIES)
        .map(|key| guard(&json!({"tenant": "true", key.to_string(): "x"})))
        .collect();
    let needed = plan(&specs, Kind::Mutation);
    assert!(needed.is_widened);
    assert_eq!(
        needed.closed,
        plan(&[guard(&json!({"tenant": "true"}))], Kind::Mutation).closed
    );
    let trials: Vec<_> = specs.into_iter().map(|spec| in_mode("Audit", spec)).collect();
    assert!(!plan(&trials, Kind::Validation).is_widened);
}

#[test]
fn exemptions_that_take_too_many_entries_do_not_cost_the_one_that_takes_none() {
    let cutting = |number: usize| {
        let selector = json!({"matchLabels": {format!("label{number}"): "x"}});
        json!({"name": format!("e{number}"), "from": ["*"], "groups": [format!("g{number}")], "namespaceSelector": selector})
    };
    let mut spec = guard(&json!({}));
    spec["exemptions"] = (0..8)
        .map(cutting)
        .chain([json!({"name": "cni", "from": ["*"], "users": ["cni"]})])
        .collect();
    let needed = plan(&[spec], Kind::Mutation);
    let [call] = needed.closed.as_slice() else { panic!() };
    assert!(needed.is_widened && call.demand.conditions()[0].1.contains("cni"));
}
