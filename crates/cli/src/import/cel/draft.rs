//! A policy with one rule or one feature, as it is being put together from another tool's.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use podusher_engine::{Policy, Problem, items, text};
use serde_json::{Value, json};

use super::{
    controllers::Controllers,
    expressions::{self, NAMESPACE},
};
use crate::{import::manifest, options::Mode};

/// Of a rule or an exemption. It leaves room for a number.
pub const MAX_NAME: usize = 59;
/// Leaves room for a number.
const MAX_POLICY_NAME: usize = 240;
const MAX_MESSAGE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Create,
    Update,
    Resize,
    Debug,
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Resize, Self::Debug];

    /// The operation of its admission request.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update | Self::Resize | Self::Debug => "UPDATE",
        }
    }

    /// The subresource of `pods` that its request is for. Empty for the Pod itself.
    pub fn subresource(self) -> &'static str {
        match self {
            Self::Create | Self::Update => "",
            Self::Resize => "resize",
            Self::Debug => "ephemeralcontainers",
        }
    }
}

#[derive(Clone)]
pub struct Draft {
    pub name: String,
    pub mode: Mode,
    pub operations: BTreeSet<Operation>,
    /// The kinds of workload that the source refuses too.
    pub workloads: Controllers,
    pub params: Option<Value>,
    /// How it differs from its source.
    pub notes: Vec<String>,
    pub failure_policy: Value,
    pub variables: Vec<Value>,
    pub mutations: Vec<Value>,
    pub validations: Vec<Value>,
    pub features: Value,
    namespace_terms: Vec<Value>,
    pod_terms: Vec<Value>,
    conditions: Vec<Value>,
    exemptions: Vec<Value>,
}

impl Draft {
    /// `body` has the fields that Kubernetes' own policies have: `variables`, `validations` and so on.
    pub fn new(name: &str, mode: Mode, body: &Value) -> Self {
        let mut notes = Vec::new();
        if !items(&body["auditAnnotations"]).is_empty() {
            notes.push("its auditAnnotations were not carried over".into());
        }
        Self {
            name: name.to_owned(),
            mode,
            operations: BTreeSet::new(),
            workloads: Controllers::new(),
            params: None,
            notes,
            failure_policy: body["failurePolicy"].clone(),
            features: Value::Null,
            exemptions: Vec::new(),
            namespace_terms: Vec::new(),
            pod_terms: Vec::new(),
            conditions: items(&body["matchConditions"]).to_vec(),
            variables: items(&body["variables"]).to_vec(),
            mutations: items(&body["mutations"]).to_vec(),
            validations: items(&body["validations"]).to_vec(),
        }
    }

    pub fn note(&mut self, difference: impl Into<String>) {
        self.notes.push(difference.into());
    }

    /// The text of each of its expressions.
    pub fn expressions_mut(&mut self) -> Vec<&mut String> {
        let mut found = Vec::new();
        for list in [
            &mut self.conditions,
            &mut self.variables,
            &mut self.mutations,
            &mut self.validations,
        ] {
            for item in list {
                collect_expressions(item, &mut found);
            }
        }
        found
    }

    pub fn exempt(&mut self, name: &str, mut exemption: Value) {
        let mut taken = self
            .exemptions
            .iter()
            .map(|other| text(&other["name"]).to_owned())
            .collect();
        exemption["name"] = unique(&dns_label(name, MAX_NAME), &mut taken).into();
        self.exemptions.push(exemption);
    }

    pub fn require(&mut self, name: &str, expression: &str) {
        let name = format!("{name}-{}", self.conditions.len() + 1);
        self.conditions.push(json!({"name": name, "expression": expression}));
    }

    pub fn select_namespaces(&mut self, selector: &Value) {
        self.namespace_terms.extend(expressions::terms(selector));
    }

    pub fn select_pods(&mut self, selector: &Value) {
        self.pod_terms.extend(expressions::terms(selector));
    }

    /// Without a glob it is a selector, which spares the other namespaces a call.
    pub fn narrow_to_namespaces(&mut self, globs: &[Value], are_included: bool) {
        if globs.is_empty() {
            return;
        }
        if globs.iter().any(|glob| text(glob).contains(['*', '?'])) {
            let negation = if are_included { "" } else { "!" };
            return self.require(
                "namespaces",
                &format!("{negation}{}", expressions::is_among(NAMESPACE, globs)),
            );
        }
        let operator = if are_included { "In" } else { "NotIn" };
        self.namespace_terms
            .push(json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": globs}));
    }

    /// Says what the source covers besides our operations on Pods.
    pub fn leave_out(&mut self, others: &BTreeSet<String>) {
        if !others.is_empty() {
            let others = others.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            self.notes.push(format!(
                "only what it does to Pods was carried over; keep it running for {others}"
            ));
        }
    }

    /// Fails unless it makes a valid policy.
    pub fn check(&mut self) -> Result<()> {
        self.check_operations()?;
        let spec = self.spec();
        let policy = Policy::compile("draft", &spec);
        let problems = [policy.problems(), policy.type_errors()].concat();
        if !problems.is_empty() {
            bail!("{}{}", lookups_in(&spec["rules"]), Problem::summary(&problems));
        }
        for warning in policy.warnings() {
            self.note(format!("check {warning}"));
        }
        Ok(())
    }

    /// The policy and its notes. `taken` holds the names in use.
    pub fn finish(mut self, taken: &mut BTreeSet<String>) -> (Value, Vec<String>) {
        let policy = manifest(&unique(&dns_label(&self.name, MAX_POLICY_NAME), taken), &self.spec());
        let mut said = BTreeSet::new();
        self.notes.retain(|note| said.insert(note.clone()));
        (policy, self.notes)
    }

    fn check_operations(&mut self) -> Result<()> {
        ensure!(
            !self.operations.is_empty(),
            "it does not cover the creation or the update of Pods"
        );
        ensure!(
            !self.mutations.is_empty() || !self.validations.is_empty() || !self.features.is_null(),
            "it has no validation and no mutation"
        );
        if self.mutations.is_empty() {
            return Ok(());
        }
        let before = self.operations.len();
        self.operations
            .retain(|operation| matches!(operation, Operation::Create | Operation::Debug));
        ensure!(
            !self.operations.is_empty(),
            "it changes Pods only on an update, and Podusher does not"
        );
        if self.operations.len() < before {
            self.notes.push("it no longer changes a Pod on an update".into());
        }
        Ok(())
    }

    pub fn spec(&self) -> Value {
        let mut spec = json!({"mode": format!("{:?}", self.mode)});
        if self.features.is_null() {
            spec["rules"] = json!([self.rule()]);
        } else {
            spec["features"] = self.features.clone();
            if !self.conditions.is_empty() {
                spec["match"]["matchConditions"] = json!(self.conditions);
            }
        }
        if !self.failure_policy.is_null() {
            spec["failurePolicy"] = self.failure_policy.clone();
        }
        for (field, terms) in [
            ("namespaceSelector", &self.namespace_terms),
            ("podSelector", &self.pod_terms),
        ] {
            if !terms.is_empty() {
                spec["match"][field]["matchExpressions"] = json!(terms);
            }
        }
        if let Some(params) = &self.params {
            spec["params"] = params.clone();
        }
        if !self.exemptions.is_empty() {
            spec["exemptions"] = json!(self.exemptions);
        }
        if !self.workloads.is_empty() && self.mutations.is_empty() {
            let names: Vec<_> = self.workloads.iter().map(|controller| controller.name()).collect();
            spec["workloads"] = json!({"action": "Deny", "denyOnly": names});
        }
        spec
    }

    fn rule(&self) -> Value {
        let mut validations = self.validations.clone();
        for validation in &mut validations {
            if let Some(Value::String(message)) = validation.get_mut("message") {
                message.truncate(message.floor_char_boundary(MAX_MESSAGE));
            }
        }
        let operations: Vec<_> = self
            .operations
            .iter()
            .map(|operation| format!("{operation:?}"))
            .collect();
        let mut rule = json!({"name": dns_label(&self.name, MAX_NAME), "operations": operations});
        for (field, list) in [
            ("matchConditions", &self.conditions),
            ("variables", &self.variables),
            ("mutations", &self.mutations),
            ("validations", &validations),
        ] {
            if !list.is_empty() {
                rule[field] = json!(list);
            }
        }
        rule
    }
}

fn collect_expressions<'a>(value: &'a mut Value, found: &mut Vec<&'a mut String>) {
    for (key, inner) in value.as_object_mut().into_iter().flatten() {
        match inner {
            Value::String(cel) => found.extend(
                ["expression", "messageExpression"]
                    .contains(&key.as_str())
                    .then_some(cel),
            ),
            other => collect_expressions(other, found),
        }
    }
}

/// The stem, with a number if that is taken.
fn unique(stem: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = stem.to_owned();
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// Explains a compiler's error about a library that reaches outside the request.
fn lookups_in(rules: &Value) -> &'static str {
    const LOOKUPS: [&str; 6] = [
        "authorizer.",
        "resource.",
        "http.",
        "globalContext.",
        "image.GetMetadata",
        "imagedata.",
    ];
    let source = rules.to_string();
    if LOOKUPS.iter().any(|lookup| source.contains(lookup)) {
        return "it looks things up, which rules cannot: ";
    }
    ""
}

pub fn dns_label(name: &str, limit: usize) -> String {
    let mut label = name
        .to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    label.truncate(limit);
    label.trim_matches('-').to_owned()
}
