//! Policies in CEL, from Kubernetes, Kyverno and Gatekeeper.
//!
//! Each source becomes [drafts](Draft), one for each of its bindings, rules or constraints. Whatever would make a draft
//! mean something else than its source either gets a note, or is an error that leaves the draft out.

mod draft;
mod expressions;
mod gatekeeper;
mod kubernetes;
mod kyverno;
mod parameters;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use podusher_engine::{quoted, text};
use serde_json::Value;

use self::draft::Draft;
pub use self::parameters::parameter_kinds;
use crate::{import::index::Index, input::Object, options::Mode};

const KUBERNETES: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "kyverno.io";
const KYVERNO_CEL: &str = "policies.kyverno.io";

const ALWAYS_SAID: [&str; 2] = [
    "Podusher passes over its protected namespaces, such as kube-system, and over mirror Pods",
    "on an update, a resize or kubectl debug, a validation that the stored Pod already fails does not deny",
];

pub struct Converted {
    pub policies: Vec<Value>,
    /// How many policies of other tools the input holds.
    pub sources: usize,
}

/// Whether a kind is one that [`convert`] reads, or names as left out.
pub fn is_source(group: &str, kind: &str) -> bool {
    match group {
        KUBERNETES => kind.contains("AdmissionPolicy"),
        KYVERNO | KYVERNO_CEL => kind.contains("Policy"),
        gatekeeper::TEMPLATES | gatekeeper::CONSTRAINTS | gatekeeper::MUTATORS => true,
        _ => false,
    }
}

/// `mode` takes the place of each source's own. No name of one of `others` is used again.
pub fn convert(objects: &[Object], mode: Option<Mode>, others: &[Value], notes: &mut Vec<String>) -> Converted {
    let mut names: BTreeSet<_> = others
        .iter()
        .map(|policy| text(&policy["metadata"]["name"]).to_owned())
        .collect();
    let index = Index::new(objects);
    let mut converted = Converted {
        policies: Vec::new(),
        sources: 0,
    };
    for object in objects.iter().filter(|object| is_source(object.group(), object.kind())) {
        converted.sources += 1;
        let title = format!("{} {}", object.kind(), quoted(object.name()));
        for draft in drafts(object, &index) {
            match draft.and_then(|draft| draft.finish(mode, &mut names)) {
                Ok((policy, remarks)) => {
                    converted.policies.push(policy);
                    notes.extend(remarks.iter().map(|remark| format!("{title}: {remark}")));
                }
                Err(reason) => {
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
            return vec![kubernetes::from_kyverno(object)];
        }
        (KYVERNO, "ClusterPolicy" | "Policy") => return kyverno::by_rule(object, all),
        (gatekeeper::CONSTRAINTS, _) => return vec![gatekeeper::from_constraint(object, all)],
        (gatekeeper::TEMPLATES, _) if gatekeeper::has_constraint(object, all) => return Vec::new(),
        (gatekeeper::TEMPLATES, _) => "no constraint in the input uses it",
        (gatekeeper::MUTATORS, _) => "it is not written in CEL",
        (_, "PolicyException") => "write it as an exemption, or the imported policy denies what this lets through",
        (_, kind) if kind.contains("Image") => "Podusher does not verify images' signatures",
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
