//! Kubernetes' own admission policies.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use podusher_engine::{items, text};
use serde_json::Value;

use super::{
    controllers::{self, Controller},
    draft::{Draft, Operation},
    expressions::{self, NAME},
    parameters,
};
use crate::{import::index::Index, input::Object, options::Mode};

/// The tool that generated a policy or a binding from one of its own.
pub fn owner(object: &Object) -> Option<&'static str> {
    let metadata = &object.json["metadata"];
    let manager = text(&metadata["labels"]["app.kubernetes.io/managed-by"]);
    let mut owners = items(&metadata["ownerReferences"])
        .iter()
        .map(|owner| text(&owner["apiVersion"]));
    if manager == "podusher" {
        return Some("Podusher");
    }
    owners.find_map(|version| match version.split('/').next()? {
        group if group.ends_with("kyverno.io") => Some("Kyverno"),
        group if group.ends_with("gatekeeper.sh") => Some("Gatekeeper"),
        _ => None,
    })
}

pub fn has_its_policy(binding: &Object, all: &Index<'_>) -> bool {
    let kind = binding.kind().trim_end_matches("Binding");
    !all.named(kind, text(&binding.json["spec"]["policyName"])).is_empty()
}

pub fn with_bindings(policy: &Object, all: &Index<'_>) -> Vec<Result<Draft>> {
    let bindings = all.bindings_of(policy);
    if bindings.is_empty() {
        return vec![without_binding(policy)];
    }
    let mut drafts = Vec::new();
    for binding in bindings {
        let name = if bindings.len() == 1 {
            policy.name()
        } else {
            binding.name()
        };
        match with_binding(name, &policy.json["spec"], &binding.json["spec"], all) {
            Ok(bound) => drafts.extend(bound.into_iter().map(Ok)),
            Err(reason) => drafts.push(Err(reason)),
        }
    }
    drafts
}

fn without_binding(policy: &Object) -> Result<Draft> {
    let spec = &policy.json["spec"];
    let mut draft = constrained(policy.name(), Mode::Audit, spec)?;
    ensure!(
        spec["paramKind"].is_null(),
        "it takes parameters, and no binding in the input names them"
    );
    draft
        .notes
        .push("it has no binding, and so no effect; its mode is Audit unless --mode says otherwise".into());
    Ok(draft)
}

fn with_binding(name: &str, spec: &Value, binding: &Value, all: &Index<'_>) -> Result<Vec<Draft>> {
    let mut draft = constrained(name, mode_of(&binding["validationActions"]), spec)?;
    narrow(&mut draft, &binding["matchResources"])?;
    parameters::bind(draft, &spec["paramKind"], &binding["paramRef"], all)
}

/// A mutating policy has no actions, and always acts.
pub fn mode_of(actions: &Value) -> Mode {
    let actions = items(actions);
    if actions.is_empty() || actions.iter().any(|action| action == "Deny") {
        Mode::Enforce
    } else if actions.iter().any(|action| action == "Warn") {
        Mode::Warn
    } else {
        Mode::Audit
    }
}

pub fn constrained(name: &str, mode: Mode, spec: &Value) -> Result<Draft> {
    let mut draft = Draft::new(name, mode, spec);
    let constraints = &spec["matchConstraints"];
    let rules = items(&constraints["resourceRules"]);
    draft.operations = rules.iter().flat_map(operations_of).collect();
    draft.workloads = controllers::select(|controller| covers(rules, controller));
    draft.leave_out(&rules.iter().flat_map(other_requests).collect());
    narrow(&mut draft, constraints)?;
    Ok(draft)
}

/// By a policy's `matchConstraints`, or a binding's `matchResources`.
fn narrow(draft: &mut Draft, resources: &Value) -> Result<()> {
    draft.select_namespaces(&resources["namespaceSelector"]);
    draft.select_pods(&resources["objectSelector"]);

    let rules = items(&resources["resourceRules"]);
    if !rules.is_empty() {
        let covered: BTreeSet<_> = rules.iter().flat_map(operations_of).collect();
        draft.operations.retain(|operation| covered.contains(operation));
        draft.workloads.retain(|controller| covers(rules, controller));
    }
    let for_pods: Vec<_> = rules.iter().filter(|rule| !operations_of(rule).is_empty()).collect();
    if let Some(named) = for_pods.iter().find(|rule| !items(&rule["resourceNames"]).is_empty()) {
        ensure!(
            for_pods.len() == 1,
            "it has several rules for Pods, and one lists resourceNames"
        );
        draft.require("names", &expressions::is_among(NAME, items(&named["resourceNames"])));
    }

    for rule in items(&resources["excludeResourceRules"]) {
        let excluded = operations_of(rule);
        let names = items(&rule["resourceNames"]);
        if names.is_empty() {
            draft.operations.retain(|operation| !excluded.contains(operation));
        } else if !excluded.is_disjoint(&draft.operations) {
            ensure!(
                excluded.is_superset(&draft.operations),
                "it leaves Pods out by name, for only some operations"
            );
            draft.require("other-names", &format!("!{}", expressions::is_among(NAME, names)));
        }
    }
    Ok(())
}

fn lists(rule: &Value, field: &str, wanted: &str) -> bool {
    items(&rule[field]).iter().any(|item| item == wanted || item == "*")
}

fn covers(rules: &[Value], controller: &Controller) -> bool {
    rules
        .iter()
        .any(|rule| lists(rule, "apiGroups", controller.group) && lists(rule, "resources", controller.resource))
}

fn operations_of(rule: &Value) -> BTreeSet<Operation> {
    let mut operations = BTreeSet::new();
    if !lists(rule, "apiGroups", "") || !lists(rule, "apiVersions", "v1") || rule["scope"] == "Cluster" {
        return operations;
    }
    for listed in items(&rule["resources"]).iter().map(text) {
        let (resource, subresource) = listed.split_once('/').unwrap_or((listed, ""));
        for operation in Operation::ALL {
            if ["pods", "*"].contains(&resource)
                && [operation.subresource(), "*"].contains(&subresource)
                && lists(rule, "operations", operation.verb())
            {
                operations.insert(operation);
            }
        }
    }
    operations
}

/// What a rule covers that none of our operations does.
fn other_requests(rule: &Value) -> Vec<String> {
    let mut others = Vec::new();
    for resource in items(&rule["resources"]).iter().map(text) {
        if !["pods", "pods/resize", "pods/ephemeralcontainers"].contains(&resource) {
            others.push(resource.to_owned());
        } else if lists(rule, "operations", "DELETE") {
            others.push("deletions".into());
        }
    }
    others
}
