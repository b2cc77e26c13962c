//! The policies of Kubernetes, Kyverno and Gatekeeper, as rules in CEL and as features.
//!
//! Each source becomes [drafts](Draft), one for each of its bindings, rules or constraints. Whatever would make a draft
//! mean something else than its source either gets a note, or is an error that leaves the draft out.

mod calls;
mod controllers;
mod draft;
mod expressions;
mod gatekeeper;
mod kubernetes;
mod kyverno;
mod parameters;
mod settling;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use podusher_engine::{quoted, text};
use serde_json::Value;

use self::{draft::Draft, kyverno::exceptions};
use crate::{import::index::Index, input::Object, options::Mode};

const KUBERNETES: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "kyverno.io";
const KYVERNO_CEL: &str = "policies.kyverno.io";

const ALWAYS_SAID: [&str; 2] = [
    "Podusher passes over its protected namespaces, such as kube-system, and over mirror Pods",
    "on an update, a resize or kubectl debug, a validation that the stored Pod already fails does not deny",
];

#[derive(Default)]
pub struct Converted {
    pub policies: Vec<Value>,
    /// One for each policy, and for each part of a source that became none.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub source: String,
    pub fate: Fate,
}

pub enum Fate {
    CarriedOver {
        policy: String,
    },
    /// It has notes.
    Changed {
        policy: String,
    },
    LeftOut,
    LeftToOwner(&'static str),
}

/// Whether a kind is one that [`convert`] reads, or names as left out.
pub fn is_source(group: &str, kind: &str) -> bool {
    match group {
        KUBERNETES => kind.contains("AdmissionPolicy"),
        KYVERNO | KYVERNO_CEL => kind.contains("Policy"),
        gatekeeper::TEMPLATES | gatekeeper::CONSTRAINTS | gatekeeper::MUTATORS | gatekeeper::CONFIG => true,
        _ => false,
    }
}

/// The groups and kinds of the objects that a policy's import copies.
pub fn kinds_read_by(policy: &Value) -> Vec<(&str, &str)> {
    let mut kinds = parameters::kinds(policy);
    if kyverno::reads_config_map(policy) {
        kinds.push(("", "ConfigMap"));
    }
    kinds
}

/// `mode` takes the place of each source's own. No name of one of `others` is used again.
pub fn convert(objects: &[Object], mode: Option<Mode>, others: &[Value], notes: &mut Vec<String>) -> Converted {
    let mut names: BTreeSet<_> = others
        .iter()
        .map(|policy| text(&policy["metadata"]["name"]).to_owned())
        .collect();
    let index = Index::new(objects);
    let mut converted = Converted::default();
    for object in objects.iter().filter(|object| is_source(object.group(), object.kind())) {
        let title = format!("{} {}", object.kind(), quoted(object.name()));
        let mut record = |fate| {
            let source = format!("{}/{}", object.kind(), object.name());
            converted.rows.push(Row { source, fate });
        };
        if let Some(owner) = kubernetes::owner(object).filter(|_| object.group() == KUBERNETES) {
            record(Fate::LeftToOwner(owner));
            continue;
        }
        for draft in drafts(object, &index) {
            match draft.and_then(checked) {
                Ok(mut draft) => {
                    draft.mode = mode.unwrap_or(draft.mode);
                    let (manifest, remarks) = draft.finish(&mut names);
                    let policy = text(&manifest["metadata"]["name"]).to_owned();
                    record(if remarks.is_empty() {
                        Fate::CarriedOver { policy }
                    } else {
                        Fate::Changed { policy }
                    });
                    converted.policies.push(manifest);
                    notes.extend(remarks.iter().map(|remark| format!("{title}: {remark}")));
                }
                Err(reason) => {
                    record(Fate::LeftOut);
                    let advice = format!("keep it running in {}", tool_of(object));
                    notes.push(format!("{title} was not carried over: {reason:#}; {advice}"));
                }
            }
        }
    }
    if !converted.policies.is_empty() {
        notes.extend(ALWAYS_SAID.map(String::from));
    }
    converted
}

fn checked(mut draft: Draft) -> Result<Draft> {
    draft.check()?;
    if !draft.mutations.is_empty() {
        settling::ensure(&mut draft)?;
    }
    Ok(draft)
}

fn drafts(object: &Object, all: &Index<'_>) -> Vec<Result<Draft>> {
    let reason = match (object.group(), object.kind()) {
        (KUBERNETES, "ValidatingAdmissionPolicy" | "MutatingAdmissionPolicy") => {
            return kubernetes::with_bindings(object, all);
        }
        (KUBERNETES, _) if kubernetes::has_its_policy(object, all) => return Vec::new(),
        (KUBERNETES, _) => "its policy is not in the input",
        (
            KYVERNO_CEL,
            "ValidatingPolicy" | "MutatingPolicy" | "NamespacedValidatingPolicy" | "NamespacedMutatingPolicy",
        ) => {
            return vec![kyverno::from_policy(object, all)];
        }
        (KYVERNO, "ClusterPolicy" | "Policy") => return kyverno::by_rule(object, all),
        (gatekeeper::CONSTRAINTS, _) => return vec![gatekeeper::from_constraint(object, all)],
        (gatekeeper::TEMPLATES, _) if gatekeeper::has_constraint(object, all) => return Vec::new(),
        (gatekeeper::TEMPLATES, _) => "no constraint in the input uses it",
        (gatekeeper::MUTATORS, _) => "it is not written in CEL",
        (gatekeeper::CONFIG, _) => return Vec::new(),
        (_, exceptions::KIND) if exceptions::has_its_policy(object, all) => return Vec::new(),
        (_, exceptions::KIND) => "its policy is not in the input",
        (_, kind) if kind.contains("Image") => "write it with features.images",
        _ => "Podusher neither generates nor deletes objects",
    };
    vec![Err(anyhow!(reason))]
}

fn tool_of(object: &Object) -> &'static str {
    match object.group() {
        KUBERNETES => "Kubernetes",
        KYVERNO | KYVERNO_CEL => "Kyverno",
        _ => "Gatekeeper",
    }
}
