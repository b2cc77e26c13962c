//! A policy with one rule, as it is being put together from another tool's.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use podusher_engine::{Policy, Presets, Problem, Protected, Snapshot, User, items, text};
use serde_json::{Value, json};

use super::expressions::{self, NAMESPACE};
use crate::{
    import::manifest,
    offline::{Admission, creation},
    options::Mode,
};

const MAX_RULE_NAME: usize = 63;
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
    /// Whether the source also refuses Deployments and the like.
    pub covers_workloads: bool,
    pub params: Option<Value>,
    /// How it differs from its source.
    pub notes: Vec<String>,
    failure_policy: Value,
    namespace_terms: Vec<Value>,
    pod_terms: Vec<Value>,
    conditions: Vec<Value>,
    variables: Vec<Value>,
    mutations: Vec<Value>,
    validations: Vec<Value>,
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
            covers_workloads: false,
            params: None,
            notes,
            failure_policy: body["failurePolicy"].clone(),
            namespace_terms: Vec::new(),
            pod_terms: Vec::new(),
            conditions: items(&body["matchConditions"]).to_vec(),
            variables: items(&body["variables"]).to_vec(),
            mutations: items(&body["mutations"]).to_vec(),
            validations: items(&body["validations"]).to_vec(),
        }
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

    /// The policy and its notes. `taken` holds the names in use.
    pub fn finish(mut self, mode: Option<Mode>, taken: &mut BTreeSet<String>) -> Result<(Value, Vec<String>)> {
        self.check_operations()?;
        let spec = self.spec(mode.unwrap_or(self.mode));
        let stem = dns_label(&self.name, MAX_POLICY_NAME);
        let policy = Policy::compile(&stem, &spec);
        let problems = [policy.problems(), policy.type_errors()].concat();
        if !problems.is_empty() {
            bail!("{}{}", lookups_in(&spec["rules"]), Problem::summary(&problems));
        }
        self.notes
            .extend(policy.warnings().into_iter().map(|warning| format!("check {warning}")));

        // Without selectors, nothing suggests that it is meant for other Pods than a plain one.
        if !self.mutations.is_empty() && spec["match"].is_null() {
            try_on_plain_pod(&stem, &spec)?;
        }

        let mut name = stem.clone();
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        Ok((manifest(&name, &spec), self.notes))
    }

    fn check_operations(&mut self) -> Result<()> {
        ensure!(
            !self.operations.is_empty(),
            "it does not cover the creation or the update of Pods"
        );
        ensure!(
            !self.mutations.is_empty() || !self.validations.is_empty(),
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
        self.notes
            .push("a mutation must leave its own result as it is, so try it with `kubectl podusher test`".into());
        Ok(())
    }

    fn spec(&mut self, mode: Mode) -> Value {
        for validation in &mut self.validations {
            if let Some(Value::String(message)) = validation.get_mut("message") {
                message.truncate(message.floor_char_boundary(MAX_MESSAGE));
            }
        }
        let operations: Vec<_> = self
            .operations
            .iter()
            .map(|operation| format!("{operation:?}"))
            .collect();
        let mut rule = json!({"name": dns_label(&self.name, MAX_RULE_NAME), "operations": operations});
        for (field, list) in [
            ("matchConditions", &self.conditions),
            ("variables", &self.variables),
            ("mutations", &self.mutations),
            ("validations", &self.validations),
        ] {
            if !list.is_empty() {
                rule[field] = json!(list);
            }
        }

        let mut spec = json!({"mode": format!("{mode:?}"), "rules": [rule]});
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
        if let Some(params) = self.params.take() {
            spec["params"] = params;
        }
        if self.covers_workloads && !self.validations.is_empty() {
            spec["workloads"]["action"] = "Deny".into();
        }
        spec
    }
}

/// Podusher asks more of a mutation than its source did, and one that always fails would deny every Pod.
fn try_on_plain_pod(name: &str, spec: &Value) -> Result<()> {
    let mut spec = spec.clone();
    spec["mode"] = "Enforce".into();
    let mut admission = Admission::new(Snapshot::new(
        [Policy::compile(name, &spec).into()],
        Protected::default(),
    ));
    let metadata =
        json!({"name": "plain", "namespace": "default", "labels": {"app": "plain"}, "annotations": {"app": "plain"}});
    let containers = json!([{"name": "main", "image": "app:1"}]);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}});
    Presets::default().fill(&mut pod, "default");
    let findings = admission
        .admit(&creation("default", &User::default()), &pod)
        .decision
        .findings;
    match findings.iter().find(|finding| finding.effect.is_error()) {
        Some(failure) => bail!("here it would fail for a plain Pod: {}", failure.problem),
        None => Ok(()),
    }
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

fn dns_label(name: &str, limit: usize) -> String {
    let mut label = name
        .to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    label.truncate(limit);
    label.trim_matches('-').to_owned()
}
