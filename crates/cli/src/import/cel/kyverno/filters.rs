//! The `match` and `exclude` of a ClusterPolicy's rule.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

use crate::import::cel::{
    controllers::{self, Controllers},
    draft::{Draft, Operation},
    expressions::{self, NAME, NAMESPACE},
};

/// A `match` or an `exclude`.
pub struct Filters<'a> {
    pub filters: Vec<&'a Value>,
    pub needs_all: bool,
}

impl<'a> Filters<'a> {
    pub fn of(block: &'a Value) -> Self {
        let needs_all = !items(&block["all"]).is_empty();
        let mut filters: Vec<_> = items(&block[if needs_all { "all" } else { "any" }]).iter().collect();
        // In the oldest form the block is itself the one filter.
        if filters.is_empty() && is_set(block) {
            filters.push(block);
        }
        Self { filters, needs_all }
    }

    pub fn operations(&self) -> BTreeSet<Operation> {
        let Some((first, rest)) = self.filters.split_first() else {
            return BTreeSet::new();
        };
        let mut operations = operations_of(first);
        for filter in rest {
            let own = operations_of(filter);
            if self.needs_all {
                operations.retain(|operation| own.contains(operation));
            } else {
                operations.extend(own);
            }
        }
        operations
    }

    /// The controllers whose own kinds it lists.
    pub fn controllers(&self) -> Controllers {
        let kinds = self
            .filters
            .iter()
            .flat_map(|filter| items(&filter["resources"]["kinds"]));
        let kinds: Vec<_> = kinds.filter_map(|kind| text(kind).rsplit('/').next()).collect();
        controllers::select(|controller| kinds.contains(&controller.kind))
    }

    /// What the filters select that none of our operations covers.
    fn other_requests(&self) -> BTreeSet<String> {
        let mut others = BTreeSet::new();
        for filter in &self.filters {
            let resources = &filter["resources"];
            for kind in items(&resources["kinds"]).iter().map(text) {
                if !matches!(kind, "Pod" | "v1/Pod") {
                    others.insert(kind.to_owned());
                }
            }
            let verbs = items(&resources["operations"]);
            if verbs.iter().any(|verb| verb == "DELETE") {
                others.insert("deletions".to_owned());
            }
        }
        others
    }

    /// True of those of `operations` that the filters select.
    pub fn test(&self, operations: &BTreeSet<Operation>) -> Result<String> {
        let mut tests = Vec::new();
        for filter in &self.filters {
            let own = operations_of(filter);
            let mut parts = tests_of(filter)?;
            if !own.is_superset(operations) {
                parts.push(expressions::any(&own.into_iter().map(is_operation).collect::<Vec<_>>()));
            }
            tests.push(expressions::all(&parts));
        }
        Ok(if self.needs_all {
            expressions::all(&tests)
        } else {
            expressions::any(&tests)
        })
    }
}

/// Whether it holds anything but empty lists and objects. Kyverno takes those for absent.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(list) => !list.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
        _ => true,
    }
}

pub fn include(draft: &mut Draft, block: &Value) -> Result<()> {
    let mut filters = Filters::of(block);
    draft.leave_out(&filters.other_requests());
    draft.operations = filters.operations();
    filters.filters.retain(|filter| !operations_of(filter).is_empty());

    // What one filter selects by plain names and labels can be selectors, which spare other Pods a call.
    let only;
    if let [filter] = filters.filters[..]
        && !filter.to_string().contains(['*', '?'])
    {
        let resources = &filter["resources"];
        draft.narrow_to_namespaces(items(&resources["namespaces"]), true);
        draft.select_namespaces(&resources["namespaceSelector"]);
        draft.select_pods(&resources["selector"]);
        let mut rest = filter.clone();
        json_patch::merge(
            &mut rest,
            &json!({"resources": {"namespaces": null, "namespaceSelector": null, "selector": null}}),
        );
        only = rest;
        filters.filters = vec![&only];
    }
    let test = filters.test(&draft.operations)?;
    if test != "true" {
        draft.require("match", &test);
    }
    Ok(())
}

/// An exclusion that cannot be written is left out, which makes the policy stricter.
pub fn exclude(draft: &mut Draft, block: &Value) {
    let mut filters = Filters::of(block);
    let count = filters.filters.len();
    // An empty filter excludes nothing.
    filters.filters.retain(|filter| is_set(filter));
    filters.filters.retain(|filter| match tests_of(filter) {
        Ok(_) => true,
        Err(reason) => {
            draft.notes.push(format!(
                "an exclusion was not carried over, as {reason}; write it as an exemption"
            ));
            false
        }
    });
    let is_whole = !filters.needs_all || filters.filters.len() == count;
    if is_whole
        && !filters.operations().is_empty()
        && let Ok(test) = filters.test(&draft.operations)
    {
        draft.require("exclude", &format!("!({test})"));
    }
}

/// Kyverno takes a rule for Pods to cover their ephemeral containers too.
pub fn operations_of(filter: &Value) -> BTreeSet<Operation> {
    let resources = &filter["resources"];
    let lists = |field, wanted: &[&str]| {
        let listed = items(&resources[field]);
        listed.is_empty() || listed.iter().any(|item| wanted.contains(&text(item)))
    };
    let is_for_pods = lists("kinds", &["Pod", "v1/Pod", "*/Pod", "*"]);
    let mut operations = BTreeSet::new();
    if is_for_pods && lists("operations", &["CREATE"]) {
        operations.insert(Operation::Create);
    }
    if lists("operations", &["UPDATE"]) {
        if is_for_pods {
            operations.insert(Operation::Update);
        }
        if is_for_pods || lists("kinds", &["Pod/ephemeralcontainers", "Pod/*"]) {
            operations.insert(Operation::Debug);
        }
        if lists("kinds", &["Pod/resize", "Pod/*"]) {
            operations.insert(Operation::Resize);
        }
    }
    operations
}

fn is_operation(operation: Operation) -> String {
    let (verb, subresource) = (operation.verb(), operation.subresource());
    format!("request.operation == '{verb}' && request.?subResource.orValue('') == '{subresource}'")
}

/// All that a filter asks of a request, apart from its kind and operation.
fn tests_of(filter: &Value) -> Result<Vec<String>> {
    ensure!(
        !is_set(&filter["roles"]) && !is_set(&filter["clusterRoles"]),
        "it selects requesters by their roles"
    );
    let mut tests = Vec::new();
    for (field, value) in filter["resources"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| is_set(value))
    {
        match field.as_str() {
            "kinds" | "operations" => {}
            "name" => tests.push(expressions::is_among(NAME, std::slice::from_ref(value))),
            "names" => tests.push(expressions::is_among(NAME, items(value))),
            "namespaces" => tests.push(expressions::is_among(NAMESPACE, items(value))),
            "selector" => tests.extend(expressions::selects("object.metadata.?labels", value)?),
            "namespaceSelector" => tests.extend(expressions::selects("namespaceObject.metadata.?labels", value)?),
            "annotations" => {
                let selector = json!({"matchLabels": value});
                tests.extend(expressions::selects("object.metadata.?annotations", &selector)?);
            }
            other => bail!("it selects by {}", quoted(other)),
        }
    }
    let subjects: Vec<_> = items(&filter["subjects"]).iter().map(is_subject).collect();
    if !subjects.is_empty() {
        tests.push(expressions::any(&subjects));
    }
    Ok(tests)
}

/// The audit knows no requester, so that may be absent.
fn is_subject(subject: &Value) -> String {
    let name = match text(&subject["kind"]) {
        "ServiceAccount" => json!(format!(
            "system:serviceaccount:{}:{}",
            text(&subject["namespace"]),
            text(&subject["name"])
        )),
        _ => subject["name"].clone(),
    };
    if subject["kind"] == "Group" {
        return format!(
            "request.?userInfo.groups.orValue([]).exists(group, {})",
            expressions::is_among("group", &[name])
        );
    }
    expressions::is_among("request.?userInfo.username.orValue('')", &[name])
}
