//! Gatekeeper's constraints, where their template has CEL.

use std::{collections::BTreeSet, slice};

use anyhow::{Context, Result, ensure};
use podusher_engine::{items, text};
use serde_json::{Value, json};

use super::{
    calls, controllers,
    draft::{Draft, Operation},
    expressions::{self, NAME},
    parameters::without_bookkeeping,
};
use crate::{import::index::Index, input::Object, options::Mode};

pub const TEMPLATES: &str = "templates.gatekeeper.sh";
pub const CONSTRAINTS: &str = "constraints.gatekeeper.sh";
pub const CONFIG: &str = "config.gatekeeper.sh";
pub const MUTATORS: &str = "mutations.gatekeeper.sh";

pub fn has_constraint(template: &Object, all: &Index<'_>) -> bool {
    let kind = text(&template.json["spec"]["crd"]["spec"]["names"]["kind"]);
    all.of_kind(kind).iter().any(|object| object.group() == CONSTRAINTS)
}

pub fn from_constraint(constraint: &Object, all: &Index<'_>) -> Result<Draft> {
    let template = all.template_of(constraint);
    let template = &template.context("its template is not in the input")?.json["spec"];
    let target = &template["targets"][0];
    let code = items(&target["code"])
        .iter()
        .find(|code| code["engine"] == "K8sNativeValidation");
    let mut body = code.context("its template is written only in Rego")?["source"].clone();
    ensure!(body.is_object(), "its template has no source");

    body["matchConditions"] = body["matchCondition"].take();

    let spec = &constraint.json["spec"];
    let mut draft = Draft::new(constraint.name(), mode_of(spec), &body);
    give_parameters(
        &mut draft,
        constraint,
        &template["crd"]["spec"]["validation"]["openAPIV3Schema"],
    );
    narrow(&mut draft, &spec["match"])?;
    draft.narrow_to_namespaces(&excluded_by_config(all), false);
    let verbs = &target["operations"];
    draft.operations.retain(|operation| lists(verbs, operation.verb()));
    // Its failurePolicy is for errors alone, and ours is for outages too.
    if draft.failure_policy != "Ignore" {
        draft.note("Gatekeeper admits Pods while it is down, by default; this denies them, as it does on an error, unless you set failurePolicy: Ignore");
    }
    Ok(draft)
}

/// To a template `params` is the whole constraint, and `variables.params` is its parameters or null.
fn give_parameters(draft: &mut Draft, constraint: &Object, schema: &Value) {
    let mut whole = without_bookkeeping(&constraint.json);
    json_patch::merge(&mut whole, &json!({"status": null}));
    if let Some(parameters) = whole.pointer_mut("/spec/parameters") {
        fill_defaults(parameters, schema);
    }
    let parameters = whole["spec"]["parameters"].as_object().cloned();
    let reads_whole = draft
        .expressions_mut()
        .iter()
        .any(|expression| calls::reads_variable(expression, "params"));
    let variable = match (&parameters, reads_whole) {
        (None, _) => "dyn(null)",
        (Some(_), true) => "params.spec.parameters",
        (Some(_), false) => "params",
    };
    draft.params = if reads_whole {
        Some(whole)
    } else {
        parameters.map(Value::Object)
    };
    let given = [
        json!({"name": "anyObject", "expression": "object"}),
        json!({"name": "params", "expression": variable}),
    ];
    draft.variables.splice(..0, given);
}

/// Gatekeeper reads only the Config of this name.
fn excluded_by_config(all: &Index<'_>) -> Vec<Value> {
    let mut excluded = Vec::new();
    for config in all
        .named("Config", "config")
        .iter()
        .filter(|object| object.group() == CONFIG)
    {
        for entry in items(&config.json["spec"]["match"]) {
            if items(&entry["processes"])
                .iter()
                .any(|process| process == "webhook" || process == "*")
            {
                excluded.extend_from_slice(items(&entry["excludedNamespaces"]));
            }
        }
    }
    excluded
}

fn mode_of(spec: &Value) -> Mode {
    let action = text(&spec["enforcementAction"]);
    let mut actions = vec![action];
    if action == "scoped" {
        for scoped in items(&spec["scopedEnforcementActions"]) {
            if items(&scoped["enforcementPoints"]).iter().any(is_at_admission) {
                actions.push(text(&scoped["action"]));
            }
        }
    }
    if actions.contains(&"") || actions.contains(&"deny") {
        Mode::Enforce
    } else if actions.contains(&"warn") {
        Mode::Warn
    } else {
        Mode::Audit
    }
}

fn is_at_admission(point: &Value) -> bool {
    matches!(text(&point["name"]), "validation.gatekeeper.sh" | "vap.k8s.io" | "*")
}

/// As the API server does when it stores the constraint.
fn fill_defaults(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert(default.clone());
                }
                if let Some(inner) = fields.get_mut(name) {
                    fill_defaults(inner, property);
                }
            }
        }
        Value::Array(list) => {
            for item in list {
                fill_defaults(item, &schema["items"]);
            }
        }
        _ => {}
    }
}

fn narrow(draft: &mut Draft, matching: &Value) -> Result<()> {
    ensure!(
        matching["source"] != "Generated",
        "it covers only what Gatekeeper expands"
    );
    let kinds = items(&matching["kinds"]);
    if covers(kinds, "", "Pod") && matching["scope"] != "Cluster" {
        draft.operations.extend(Operation::ALL);
    }
    draft.workloads = controllers::select(|controller| covers(kinds, controller.group, controller.kind));
    draft.leave_out(&other_kinds(kinds));

    draft.narrow_to_namespaces(items(&matching["namespaces"]), true);
    draft.narrow_to_namespaces(items(&matching["excludedNamespaces"]), false);
    draft.select_namespaces(&matching["namespaceSelector"]);
    draft.select_pods(&matching["labelSelector"]);
    if !text(&matching["name"]).is_empty() {
        draft.require("name", &expressions::is_among(NAME, slice::from_ref(&matching["name"])));
    }
    Ok(())
}

/// An empty list stands for all.
fn lists(list: &Value, wanted: &str) -> bool {
    let listed = items(list);
    listed.is_empty() || listed.iter().any(|item| item == wanted || item == "*")
}

/// `kinds` are the entries of `match.kinds`.
fn covers(kinds: &[Value], group: &str, kind: &str) -> bool {
    for entry in kinds {
        if lists(&entry["apiGroups"], group) && lists(&entry["kinds"], kind) {
            return true;
        }
    }
    kinds.is_empty()
}

/// What those entries cover besides Pods.
fn other_kinds(kinds: &[Value]) -> BTreeSet<String> {
    let mut others = BTreeSet::new();
    let mut covers_all = kinds.is_empty();
    for entry in kinds {
        let listed = items(&entry["kinds"]);
        covers_all |= listed.is_empty();
        for kind in listed.iter().map(text) {
            if kind != "Pod" {
                others.insert(kind.to_owned());
            }
        }
    }
    if covers_all {
        others.insert("all other kinds".to_owned());
    }
    others
}
