//! Copies the objects that a `paramRef` names into policies.

use anyhow::{Result, bail, ensure};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

use super::{draft::Draft, expressions::terms};
use crate::{import::index::Index, input::Object};

/// The groups and kinds of the parameters that a policy takes, apart from Secrets.
pub fn kinds(policy: &Value) -> Vec<(&str, &str)> {
    let spec = &policy["spec"];
    let in_rules = items(&spec["rules"]).iter().map(|rule| &rule["validate"]["cel"]);
    let kinds = in_rules.chain([spec]).map(|body| group_and_kind(&body["paramKind"]));
    kinds
        .filter(|(_, kind)| !kind.is_empty() && *kind != "Secret")
        .collect()
}

fn group_and_kind(kind: &Value) -> (&str, &str) {
    let group = text(&kind["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    (group, text(&kind["kind"]))
}

/// One draft for each parameter, since a Pod must pass with every one.
pub fn bind(draft: Draft, kind: &Value, reference: &Value, all: &Index<'_>) -> Result<Vec<Draft>> {
    if kind.is_null() || reference.is_null() {
        return Ok(vec![draft]);
    }
    let (group, kind) = group_and_kind(kind);
    ensure!(
        kind != "Secret",
        "its parameters are in a Secret, and a policy would show them to all who can read it"
    );

    let mut drafts = Vec::new();
    let candidates = match reference["selector"] {
        Value::Null => all.named(kind, text(&reference["name"])),
        _ => all.of_kind(kind),
    };
    for object in candidates {
        if object.group() != group || !is_referred_to(object, reference) {
            continue;
        }
        let mut draft = draft.clone();
        draft.params = Some(without_bookkeeping(&object.json));
        let name = quoted(object.name());
        draft.notes.push(format!(
            "spec.params is a copy of the {kind} {name}, and will not follow its changes"
        ));
        let namespace = object.namespace_or("");
        if text(&reference["namespace"]).is_empty() && !namespace.is_empty() {
            draft.name = format!("{}-{namespace}", draft.name);
            draft.narrow_to_namespaces(&[namespace.into()], true);
            draft.notes.push(format!(
                "its parameters are by namespace, so this policy covers only {}; none covers a namespace without them",
                quoted(namespace)
            ));
        }
        drafts.push(draft);
    }
    if drafts.is_empty() {
        bail!("its parameters, a {kind} that fits {reference}, are not in the input");
    }
    Ok(drafts)
}

fn is_referred_to(object: &Object, reference: &Value) -> bool {
    let namespace = text(&reference["namespace"]);
    if !namespace.is_empty() && object.namespace_or(namespace) != namespace {
        return false;
    }
    if reference["selector"].is_null() {
        return reference["name"] == object.name();
    }
    terms(&reference["selector"]).iter().all(|term| {
        let label = &object.json["metadata"]["labels"][text(&term["key"])];
        match text(&term["operator"]) {
            "In" => items(&term["values"]).contains(label),
            "NotIn" => !items(&term["values"]).contains(label),
            "Exists" => !label.is_null(),
            _ => label.is_null(),
        }
    })
}

pub fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    let removal = json!({"metadata": {
        "managedFields": null, "resourceVersion": null, "uid": null, "generation": null, "creationTimestamp": null,
    }});
    json_patch::merge(&mut object, &removal);
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    object
}
