//! The rules of Kyverno's `ClusterPolicy` and `Policy` that have `validate.cel`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

use super::{
    draft::{Draft, Operation},
    expressions::{self, NAME, NAMESPACE},
    parameters,
};
use crate::{import::index::Index, input::Object, options::Mode};

const AUTOGEN: &str = "pod-policies.kyverno.io/autogen-controllers";

pub fn by_rule(policy: &Object, all: &Index<'_>) -> Vec<Result<Draft>> {
    let rules = items(&policy.json["spec"]["rules"]);
    let mut drafts = Vec::new();
    for rule in rules {
        let rule_name = text(&rule["name"]);
        let name = match rules.len() {
            1 => policy.name().to_owned(),
            _ => format!("{}-{rule_name}", policy.name()),
        };
        let cel = &rule["validate"]["cel"];
        let bound = from_rule(&name, rule, policy)
            .and_then(|draft| parameters::bind(draft, &cel["paramKind"], &cel["paramRef"], all));
        match bound.with_context(|| format!("rule {}", quoted(rule_name))) {
            Ok(bound) => drafts.extend(bound.into_iter().map(Ok)),
            Err(reason) => drafts.push(Err(reason)),
        }
    }
    drafts
}

fn from_rule(name: &str, rule: &Value, policy: &Object) -> Result<Draft> {
    let spec = &policy.json["spec"];
    let validate = &rule["validate"];
    check_form(rule)?;
    let mut validations = items(&validate["cel"]["expressions"]).to_vec();
    for validation in validations.iter_mut().filter_map(Value::as_object_mut) {
        if let Some(message) = validate.get("message") {
            validation.entry("message").or_insert(message.clone());
        }
    }
    let conditions = [
        items(&spec["webhookConfiguration"]["matchConditions"]),
        items(&rule["celPreconditions"]),
    ];
    let body = json!({
        "failurePolicy": spec["webhookConfiguration"].get("failurePolicy").unwrap_or(&spec["failurePolicy"]),
        "matchConditions": conditions.concat(),
        "variables": validate["cel"]["variables"],
        "auditAnnotations": validate["cel"]["auditAnnotations"],
        "validations": validations,
    });
    let mut draft = Draft::new(name, mode_of(spec, validate), &body);
    if !spec["validationFailureActionOverrides"].is_null() || !validate["failureActionOverrides"].is_null() {
        draft
            .notes
            .push("its other actions for some namespaces were not carried over, so it has one mode for all".into());
    }
    if spec["applyRules"] == "One" {
        draft
            .notes
            .push("every one of its rules now applies, not only the first that matches".into());
    }
    if policy.kind() == "Policy" {
        draft.narrow_to_namespaces(&[policy.namespace_or("default").into()], true);
    }
    draft.covers_workloads = policy.json["metadata"]["annotations"][AUTOGEN] != "none";
    include(&mut draft, &rule["match"])?;
    exclude(&mut draft, &rule["exclude"]);
    Ok(draft)
}

fn check_form(rule: &Value) -> Result<()> {
    ensure!(
        rule["verifyImages"].is_null(),
        "Podusher does not verify images' signatures"
    );
    ensure!(rule["generate"].is_null(), "Podusher does not generate objects");
    ensure!(
        rule["validate"]["podSecurity"].is_null(),
        "write it with features.podSecurity"
    );
    ensure!(!rule["validate"]["cel"].is_null(), "it is not written in CEL");
    ensure!(rule["context"].is_null(), "it looks things up, which rules cannot");
    ensure!(
        rule["preconditions"].is_null(),
        "its preconditions are not written in CEL"
    );
    Ok(())
}

fn mode_of(spec: &Value, validate: &Value) -> Mode {
    let action = validate
        .get("failureAction")
        .unwrap_or(&spec["validationFailureAction"]);
    if spec["admission"] == false {
        Mode::Audit
    } else if text(action).eq_ignore_ascii_case("enforce") {
        Mode::Enforce
    } else if spec["emitWarning"] == true {
        Mode::Warn
    } else {
        Mode::Audit
    }
}

/// A `match` or an `exclude`.
struct Filters<'a> {
    filters: Vec<&'a Value>,
    needs_all: bool,
}

impl<'a> Filters<'a> {
    fn of(block: &'a Value) -> Self {
        let needs_all = !items(&block["all"]).is_empty();
        let mut filters: Vec<_> = items(&block[if needs_all { "all" } else { "any" }]).iter().collect();
        // In the oldest form the block is itself the one filter.
        if filters.is_empty() && block.as_object().is_some_and(|fields| fields.values().any(is_set)) {
            filters.push(block);
        }
        Self { filters, needs_all }
    }

    fn operations(&self) -> BTreeSet<Operation> {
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
    fn test(&self, operations: &BTreeSet<Operation>) -> Result<String> {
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

fn is_set(value: &Value) -> bool {
    !value.is_null() && *value != json!({}) && *value != json!([])
}

fn include(draft: &mut Draft, block: &Value) -> Result<()> {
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
fn exclude(draft: &mut Draft, block: &Value) {
    let mut filters = Filters::of(block);
    let count = filters.filters.len();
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
fn operations_of(filter: &Value) -> BTreeSet<Operation> {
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
            "selector" => tests.extend(expressions::selects("object", value)?),
            "namespaceSelector" => tests.extend(expressions::selects("namespaceObject", value)?),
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
