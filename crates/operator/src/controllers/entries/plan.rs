//! The entries that a snapshot needs. They follow from what each policy [declares](Needs), and name no feature.

use k8s_openapi::{
    api::admissionregistration::v1::RuleWithOperations,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use podusher_api::Operator;
use podusher_engine::{Namespace, Needs, Protected, Selector, Snapshot};
use podusher_webhook::{Entries, Entry};

use super::{
    conditions,
    cover::{Call, cover},
};
use crate::state::{
    entries::EntryPlan,
    routes::{POLICY_PATH, VALIDATE_PATH},
};

/// The three kinds of entry for Pods.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Mutation,
    Validation,
    /// Apart from validation, so that creations do not pay for its condition.
    Updates,
}

impl Kind {
    fn is_among(self, needs: &Needs) -> bool {
        match self {
            Self::Mutation => needs.mutation,
            Self::Validation => needs.validation,
            Self::Updates => needs.updates,
        }
    }

    /// Clients see it in denials.
    fn entry_name(self, number: usize) -> String {
        let stem = if self == Self::Updates { "updates" } else { "pods" };
        if number == 1 {
            format!("{stem}.podusher.dev")
        } else {
            format!("{stem}-{number}.podusher.dev")
        }
    }
}

/// No entry for Pods. Its version, zero, is below every policy's revision, so none counts as registered.
pub(super) fn paused() -> EntryPlan {
    let entries = Entries {
        urgent: true,
        validating: vec![entry_for_policies()],
        ..Entries::default()
    };
    EntryPlan {
        entries,
        is_widened: false,
    }
}

pub(super) fn covering(snapshot: &Snapshot, mutator_path: &str) -> EntryPlan {
    let mut plan = EntryPlan::default();
    for kind in [Kind::Mutation, Kind::Validation, Kind::Updates] {
        let (calls, is_widened) = cover(needed_calls(snapshot, kind));
        plan.is_widened |= is_widened;
        let (entries, path) = match kind {
            Kind::Mutation => (&mut plan.entries.mutating, mutator_path),
            Kind::Validation | Kind::Updates => (&mut plan.entries.validating, VALIDATE_PATH),
        };
        let mut number = 0;
        for call in calls {
            if let Some(entry) = entry_for_pods(kind, call, snapshot.protected()) {
                number += 1;
                entries.push(Entry {
                    name: kind.entry_name(number),
                    path: path.into(),
                    ..entry
                });
            }
        }
    }
    plan.entries.validating.push(entry_for_policies());
    plan
}

fn needed_calls(snapshot: &Snapshot, kind: Kind) -> Vec<Call> {
    let mut calls = Vec::new();
    for policy in snapshot.policies() {
        let needs = policy.needs();
        if let Some((namespaces, pods)) = policy.selectors()
            && kind.is_among(needs)
        {
            calls.push(Call {
                fails_closed: policy.fails_closed(),
                namespaces: namespaces.clone(),
                pods: pods.clone(),
                // The condition on updates is narrow enough.
                only_pods_with: if kind == Kind::Updates {
                    None
                } else {
                    needs.only_pods_with.clone()
                },
            });
        }
    }
    calls
}

/// The entry for one call, without its name and path. `None` if the call is only for protected namespaces.
fn entry_for_pods(kind: Kind, mut call: Call, protected: &Protected) -> Option<Entry> {
    if !protected.names().is_empty() {
        call.namespaces
            .require(Namespace::NAME_LABEL, Operator::NotIn, protected.names());
    }
    if call.namespaces.selects_nothing() {
        return None;
    }
    let mut entry = Entry {
        namespace_selector: label_selector(&call.namespaces),
        object_selector: label_selector(&call.pods),
        fails_closed: call.fails_closed,
        ..Entry::default()
    };
    if kind == Kind::Updates {
        entry.rules.push(core_rule("pods", "UPDATE"));
        entry
            .conditions
            .push(("changes-what-is-guarded", conditions::changes_what_is_guarded()));
    } else {
        entry.rules.push(core_rule("pods", "CREATE"));
        if call.only_pods_with.is_none() {
            entry.rules.push(core_rule("pods/ephemeralcontainers", "UPDATE"));
        }
    }
    if let Some(condition) = conditions::not_protected(protected) {
        entry.conditions.push(("not-protected", condition));
    }
    if let Some(marks) = &call.only_pods_with {
        entry.conditions.push(("has-networks", conditions::is_marked(marks)));
    }
    Some(entry)
}

/// It fails open, so that a broken policy can be mended while we are down.
fn entry_for_policies() -> Entry {
    Entry {
        name: "policies.podusher.dev".into(),
        path: POLICY_PATH.into(),
        rules: vec![Entry::rule(
            "podusher.dev",
            "v1alpha1",
            "admissionpolicies",
            &["CREATE", "UPDATE"],
        )],
        ..Entry::default()
    }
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
        let Entries {
            mutating,
            mut validating,
            ..
        } = covering(&snapshot, "/mutate").entries;
        assert!(validating.pop().is_some_and(|policies| !policies.fails_closed));
        let line = |entry: &Entry| {
            format!(
                "{} {} {}",
                entry.path,
                entry.name.replace(".podusher.dev", ""),
                entry.fails_closed
            )
        };
        mutating.iter().chain(&validating).map(line).collect()
    }

    #[test]
    fn a_policy_gets_only_the_calls_that_it_needs() {
        let guard = json!({"securityContext": {}});
        assert_eq!(
            outline(&json!({"features": guard})),
            ["/mutate pods true", "/validate pods true", "/validate updates true"]
        );
        assert_eq!(
            outline(&json!({"mode": "Warn", "features": guard})),
            ["/validate pods false", "/validate updates false"]
        );
        assert_eq!(
            outline(&json!({"failurePolicy": "Ignore", "features": {"defaultScheduler": {}}})),
            ["/mutate pods false"]
        );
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
