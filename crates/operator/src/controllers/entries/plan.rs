//! The entries that a snapshot needs. They follow from what each policy [declares](podusher_engine::Needs), and name no feature.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::{
    api::admissionregistration::v1::RuleWithOperations,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use podusher_api::Operator;
use podusher_engine::{
    self as engine, Namespace, Protected, Resource, Selector, Snapshot,
    offload::{Standby, conditions},
};
use podusher_webhook::Entry;

use super::{
    call::Call,
    cover::cover_with_one,
    needed::{Needed, groups, needed},
    shared_updates,
};
use crate::state::{
    entries::{EntryPlan, Kind, StandbyPlan, WORKLOAD_TIMEOUT},
    routes::{POLICY_PATH, REFERRED_PATH, VALIDATE_PATH, WORKLOAD_PATH, early_path},
};

/// Each is a rule in the webhook configuration, which must stay small enough to store.
const MAX_WORKLOAD_RESOURCES: usize = 500;

/// No entry for Pods.
pub(super) fn paused() -> EntryPlan {
    EntryPlan {
        entries: vec![(Kind::Policies, entry_for_policies())],
        ..EntryPlan::default()
    }
}

/// Without `may_stand_by`, the entries are as if no policy asked for the standby.
pub(super) fn covering(snapshot: &Snapshot, mutator_path: &str, may_stand_by: bool) -> EntryPlan {
    let mut plan = EntryPlan {
        standby: standby(snapshot),
        ..EntryPlan::default()
    };
    let standing_by = match &plan.standby {
        Some(standby) if may_stand_by => standby.work.policies.clone(),
        _ => BTreeSet::new(),
    };
    let groups = groups(snapshot, &standing_by);
    let mut costs_of_updates = BTreeMap::new();
    for kind in Kind::by_selectors() {
        let Needed {
            closed,
            open,
            is_widened,
        } = needed(&groups, kind);
        plan.is_widened |= is_widened;
        let path = match kind {
            Kind::Early => early_path(mutator_path),
            Kind::Mutation | Kind::NewImages => mutator_path.to_owned(),
            Kind::Referred(_) => REFERRED_PATH.to_owned(),
            _ => VALIDATE_PATH.to_owned(),
        };
        let mut number = 0;
        for (calls, fails_closed) in [(closed, true), (open, false)] {
            for call in calls {
                let cost = call.demand.cost();
                let Some(mut entry) = entry_for_call(kind, call, snapshot.protected()) else {
                    continue;
                };
                number += 1;
                entry.name = kind.entry_name(number);
                entry.path.clone_from(&path);
                entry.fails_closed = fails_closed;
                if matches!(kind, Kind::Updates | Kind::TenantUpdates) {
                    costs_of_updates.insert(entry.name.clone(), cost);
                }
                plan.entries.push((kind, entry));
            }
        }
    }
    plan.entries = shared_updates::join(plan.entries, costs_of_updates);
    if let Some(entry) = entry_for_workloads(snapshot) {
        plan.entries.push((Kind::Workloads, entry));
    }
    plan.entries.push((Kind::Policies, entry_for_policies()));
    plan
}

/// `None` if it would serve no Pod.
fn standby(snapshot: &Snapshot) -> Option<Arc<StandbyPlan>> {
    let work = Standby::new(snapshot);
    let served = snapshot
        .policies()
        .iter()
        .filter(|policy| work.policies.contains(policy.name()));
    let namespaces = served.filter_map(|policy| Some(policy.selectors()?.0));
    Some(Arc::new(StandbyPlan {
        namespace_selector: outside(snapshot.protected(), cover_with_one(namespaces)?)?,
        not_protected: conditions::not_protected(snapshot.protected()),
        work,
    }))
}

/// The entry for one call, without its name, path and failure policy. `None` if the call is only for protected namespaces.
fn entry_for_call(kind: Kind, call: Call, protected: &Protected) -> Option<Entry> {
    let mut entry = Entry {
        namespace_selector: outside(protected, call.namespaces)?,
        object_selector: label_selector(&call.pods),
        ..Entry::default()
    };
    match kind {
        Kind::Early | Kind::Mutation | Kind::Validation => {
            entry.rules.push(core_rule("pods", "CREATE"));
            if !call.demand.is_only_for_marked() && kind != Kind::Early {
                entry.rules.push(core_rule("pods/ephemeralcontainers", "UPDATE"));
            }
        }
        Kind::Resizes | Kind::TenantResizes => entry.rules.push(core_rule("pods/resize", "UPDATE")),
        Kind::Referred(pipeline) => entry.rules.extend(pipeline.resources.iter().flat_map(rules_for_writes)),
        _ => {
            entry.rules.push(core_rule("pods", "UPDATE"));
            if call.demand.may_see_finalizers() {
                entry.conditions.push((
                    "does-more-than-remove-finalizers",
                    conditions::does_more_than_remove_finalizers(),
                ));
            }
        }
    }
    if let Some(condition) = conditions::not_protected(protected) {
        entry.conditions.push(("not-protected", condition));
    }
    entry.conditions.extend(call.demand.conditions());
    Some(entry)
}

/// The selector less the protected namespaces. `None` if that leaves nothing.
fn outside(protected: &Protected, mut namespaces: Selector) -> Option<LabelSelector> {
    if !protected.names().is_empty() {
        namespaces.require(Namespace::NAME_LABEL, Operator::NotIn, protected.names());
    }
    if namespaces.selects_nothing() {
        return None;
    }
    Some(label_selector(&namespaces))
}

/// One entry serves every policy. It fails open, and soon, so it does little harm where it is wider than they are.
fn entry_for_workloads(snapshot: &Snapshot) -> Option<Entry> {
    let mut selectors = Vec::new();
    let mut resources = BTreeSet::new();
    let mut policies = snapshot.policies().to_vec();
    policies.retain(|policy| policy.needs().has(engine::Call::WORKLOAD));
    // The others must not take the room for kinds from those that are enforced.
    policies.sort_by_key(|policy| !policy.is_enforced());
    for policy in &policies {
        let Some((namespaces, _)) = policy.selectors() else {
            continue;
        };
        // A workload's own labels need not be those of its Pods.
        selectors.push(namespaces);
        if resources.len() < MAX_WORKLOAD_RESOURCES {
            resources.extend(policy.workload_resources());
        } else if policy.workload_resources().any(|listed| !resources.contains(&listed)) {
            tracing::warn!(
                policy = policy.name(),
                "its workloads are not checked, as policies list too many kinds"
            );
        }
    }
    let mut entry = Entry {
        name: Kind::Workloads.entry_name(1),
        path: WORKLOAD_PATH.into(),
        namespace_selector: outside(snapshot.protected(), cover_with_one(selectors)?)?,
        timeout_seconds: Some(WORKLOAD_TIMEOUT.as_secs()),
        ..Entry::default()
    };
    for (group, resource) in resources {
        entry.rules.push(RuleWithOperations {
            scope: Some("Namespaced".into()),
            ..Entry::rule(group, "*", resource, &["CREATE", "UPDATE"])
        });
    }
    entry
        .conditions
        .push(("has-no-controller", conditions::was_not_judged_with_its_owner()));
    entry
        .conditions
        .push(("changes-its-spec", conditions::CHANGES_ITS_SPEC.into()));
    if let Some(condition) = conditions::not_protected(snapshot.protected()) {
        entry.conditions.push(("not-protected", condition));
    }
    Some(entry)
}

/// It fails open, so that a broken policy can be mended while we are down.
fn entry_for_policies() -> Entry {
    Entry {
        name: Kind::Policies.entry_name(1),
        path: POLICY_PATH.into(),
        rules: ["admissionpolicies", "exemptions", "exemptionrequests"]
            .map(|resource| Entry::rule("podusher.dev", "v1alpha1", resource, &["CREATE", "UPDATE"]))
            .into(),
        ..Entry::default()
    }
}

fn rules_for_writes(resource: &Resource) -> Vec<RuleWithOperations> {
    let Resource {
        group, version, plural, ..
    } = resource;
    let mut rules = vec![Entry::rule(group, version, plural, &["CREATE", "UPDATE"])];
    for subresource in resource.subresources {
        rules.push(Entry::rule(
            group,
            version,
            &format!("{plural}/{subresource}"),
            &["UPDATE"],
        ));
    }
    rules
}

fn core_rule(resource: &str, operation: &str) -> RuleWithOperations {
    Entry::rule("", "v1", resource, &[operation])
}

fn label_selector(selector: &Selector) -> LabelSelector {
    if selector.selects_everything() {
        return LabelSelector::default();
    }
    let mut terms = Vec::new();
    for term in selector.requirements() {
        terms.push(LabelSelectorRequirement {
            key: term.key,
            operator: format!("{:?}", term.operator),
            values: if term.values.is_empty() {
                None
            } else {
                Some(term.values)
            },
        });
    }
    LabelSelector {
        match_expressions: Some(terms),
        match_labels: None,
    }
}

#[cfg(test)]
mod tests {
    use podusher_engine::Policy;
    use serde_json::{Value, json};

    use super::*;

    /// Each Pod entry as its path, name and failure policy.
    fn outline(spec: &Value) -> Vec<String> {
        let snapshot = Snapshot::new(
            [Policy::compile("p", spec).into()],
            Protected::new(["kube-system"]).unwrap(),
        );
        let mut entries = covering(&snapshot, "/mutate", true).entries;
        assert!(entries.pop().is_some_and(|(_, policies)| !policies.fails_closed));
        let line = |(_, entry): &(Kind, Entry)| {
            format!(
                "{} {} {}",
                entry.path,
                entry.name.replace(".podusher.dev", ""),
                entry.fails_closed
            )
        };
        entries.iter().map(line).collect()
    }

    #[test]
    fn a_policy_gets_only_the_calls_that_it_needs() {
        let guard = json!({"securityContext": {}});
        assert_eq!(
            outline(&json!({"features": guard})),
            [
                "/mutate pods true",
                "/validate pods true",
                "/validate updates true",
                "/validate-workload workloads false"
            ]
        );
        assert_eq!(
            outline(&json!({"mode": "Warn", "features": guard})),
            [
                "/validate pods false",
                "/validate updates false",
                "/validate-workload workloads false"
            ]
        );
        assert_eq!(
            outline(&json!({"mode": "Warn", "features": guard, "workloads": {"action": "Ignore"}})),
            ["/validate pods false", "/validate updates false"]
        );
        assert_eq!(
            outline(&json!({"failurePolicy": "Ignore", "features": {"defaultScheduler": {"schedulerName": "batch"}}})),
            ["/mutate pods false"]
        );
    }

    #[test]
    fn tenants_updates_share_the_entry_for_updates_that_selects_the_same_pods() {
        let rules = json!([{"name": "r", "validations": [{"expression": "has(object.metadata.labels.team)"}]}]);
        let conditions_of_updates = |specs: &[Value]| {
            let policies = specs
                .iter()
                .enumerate()
                .map(|(number, spec)| Policy::compile(&format!("p{number}"), spec).into());
            let plan = covering(&Snapshot::new(policies, Protected::default()), "/mutate", true);
            let of_updates = plan
                .entries
                .into_iter()
                .filter(|(_, entry)| entry.name.contains("updates"));
            of_updates
                .map(|(_, entry)| json!(entry.conditions).to_string())
                .collect::<Vec<_>>()
        };
        let [shared] = &conditions_of_updates(&[json!({"rules": rules})])[..] else {
            panic!("expected one entry");
        };
        assert!(shared.contains("x.image") && shared.contains("team") && shared.contains("authorizer"));

        let narrow = json!({"match": {"namespaceSelector": {"matchLabels": {"a": "b"}}}, "rules": rules});
        let apart = conditions_of_updates(&[json!({"features": {"securityContext": {}}}), narrow]);
        assert!(
            apart.len() == 2 && !apart[0].contains("team") && apart[1].contains("team"),
            "{apart:?}"
        );
    }

    #[test]
    fn a_standby_lets_the_mutating_entry_fail_open_unless_the_webhook_is_needed() {
        let scheduler = json!({"defaultScheduler": {"schedulerName": "batch"}});
        assert_eq!(
            outline(&json!({"standby": true, "features": scheduler})),
            ["/mutate pods false", "/validate pods true"]
        );
        assert_eq!(
            outline(&json!({"standby": true, "early": true, "features": scheduler})),
            outline(&json!({"early": true, "features": scheduler}))
        );
    }

    /// The names of the conditions of each validating entry for new Pods, and whether the plan is widened.
    fn conditions_under(specs: impl IntoIterator<Item = Value>) -> (Vec<String>, bool) {
        let compile = |(number, spec)| Policy::compile(&format!("p{number}"), &spec).into();
        let snapshot = Snapshot::new(specs.into_iter().enumerate().map(compile), Protected::default());
        let mut plan = covering(&snapshot, "/mutate", true);
        plan.entries.retain(|(kind, _)| *kind == Kind::Validation);
        let names = |(_, entry): &(Kind, Entry)| {
            entry
                .conditions
                .iter()
                .map(|(name, _)| *name)
                .collect::<Vec<_>>()
                .join(" ")
        };
        (plan.entries.iter().map(names).collect(), plan.is_widened)
    }

    #[test]
    fn only_a_lasting_exemption_from_everything_is_left_out() {
        let under = |change: Value| {
            let mut exemption = json!({"name": "e", "from": ["*"], "serviceAccounts": ["cni/agent"]});
            json_patch::merge(&mut exemption, &change);
            let features = json!({"securityContext": {}, "nvidiaGpuEnv": {}});
            conditions_under([json!({"features": features, "exemptions": [exemption]})]).0
        };
        for change in [json!({}), json!({"from": ["securityContext", "accelerators"]})] {
            assert_eq!(under(change), ["not-exempt not-settled"]);
        }
        for change in [
            json!({"from": ["securityContext"]}),
            json!({"expires": "2099-01-01T00:00:00Z"}),
            json!({"images": ["a"]}),
            json!({"podSelector": {"matchLabels": {"a": "b"}}}),
        ] {
            assert_eq!(under(change), ["not-settled"]);
        }
        assert_eq!(
            under(json!({"namespaceSelector": {"matchLabels": {"a": "b"}}})),
            ["not-settled", "not-exempt not-settled"]
        );
    }

    #[test]
    fn a_policy_that_is_called_only_for_networks_takes_nothing_from_a_standby() {
        let condition = json!({"name": "c", "expression": "true"});
        let isolating = json!({"match": {"matchConditions": [condition]}, "features": {"networkResources": {"namespaceIsolation": true}}});
        let standing_by = json!({"standby": true, "features": {"securityContext": {}}});
        assert_eq!(
            conditions_under([isolating, standing_by]),
            (vec!["a-policy-needs-it".into()], false)
        );
    }

    #[test]
    fn an_exemption_after_many_that_cut_the_selector_is_left_out_too() {
        let of_team = |team: usize| {
            let selector = json!({"matchLabels": {"team": team.to_string()}});
            json!({"name": format!("e{team}"), "from": ["*"], "groups": ["ops"], "namespaceSelector": selector})
        };
        let agent = json!({"name": "cni", "from": ["*"], "serviceAccounts": ["cni/agent"]});
        let exemptions: Value = (0..40).map(of_team).chain([agent]).collect();
        assert_eq!(
            conditions_under([json!({"features": {"securityContext": {}}, "exemptions": exemptions})]),
            (vec!["not-exempt not-settled".to_owned(); 2], false)
        );
    }

    #[test]
    fn past_the_cap_the_widest_policy_keeps_its_exemptions_longest() {
        let exempting = |account: String, matches| {
            let exemption = json!({"name": "e", "from": ["*"], "serviceAccounts": [account]});
            json!({"match": matches, "features": {"securityContext": {}}, "exemptions": [exemption]})
        };
        let of_team = |team: usize| {
            let matches = json!({"namespaceSelector": {"matchLabels": {"team": team.to_string()}}});
            exempting(format!("team{team}/agent"), matches)
        };
        let specs = (0..100).map(of_team).chain([exempting("cni/agent".into(), json!({}))]);
        let (entries, is_widened) = conditions_under(specs);
        assert!(
            is_widened && entries.len() == 5 && entries[0] == "not-exempt",
            "{entries:?}"
        );
    }

    #[test]
    fn updates_and_resizes_are_called_for_only_where_a_rule_asks() {
        let on = |operations| {
            outline(
                &json!({"rules": [{"name": "r", "operations": operations, "validations": [{"expression": "true"}]}]}),
            )
        };
        assert_eq!(
            on(["Create"]),
            ["/validate pods true", "/validate-workload workloads false"]
        );
        assert_eq!(on(["Debug"]), ["/validate pods true"]);
        assert_eq!(on(["Update"]), ["/validate all-updates true"]);
        assert_eq!(on(["Resize"]), ["/validate resizes true"]);
    }

    #[test]
    fn only_an_enforcing_policy_with_something_to_give_is_called_early() {
        let scheduler = json!({"defaultScheduler": {"schedulerName": "batch"}});
        assert_eq!(
            outline(&json!({"early": true, "features": scheduler})),
            ["/mutate/early early true", "/mutate pods true"]
        );
        for spec in [
            json!({"early": true, "mode": "Warn", "features": scheduler}),
            json!({"early": true, "features": {"securityContext": {}}}),
            json!({"early": false, "features": scheduler}),
        ] {
            assert!(!outline(&spec).concat().contains("early"), "{spec}");
        }
    }

    #[test]
    fn a_policy_that_can_match_nothing_gets_none() {
        let selecting = |labels| json!({"features": {"securityContext": {}}, "match": {"namespaceSelector": {"matchLabels": labels}}});
        for spec in [
            json!({}),
            selecting(json!({"a": "not valid"})),
            selecting(json!({Namespace::NAME_LABEL: "kube-system"})),
        ] {
            assert_eq!(outline(&spec), [""; 0], "{spec}");
        }
    }
}
