//! What the API server fills in before admission, as far as policies are likely to read it.
//!
//! Constant defaults come from the schema. Those that depend on the rest of the Pod are worked out here.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pod::PodView;
use crate::{
    model::{
        json::{items, items_mut, text},
        quantity::canonical_quantity,
    },
    schema::{AUTHORED_CONTAINERS, Schema},
};

/// A kubelet sets this on the Pod that it makes for a static one.
pub(crate) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Gives a Pod from a file the defaults that it would have at admission.
pub fn fill_defaults(pod: &mut Value) {
    drop_nulls(pod);
    let is_mirror = PodView::new(pod).annotation(MIRROR_ANNOTATION).is_some();
    let account = PodView::new(pod).service_account().to_owned();
    let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else {
        return;
    };

    let schema = Schema::POD.field("spec");
    fill_constants(spec, schema);
    if !is_mirror {
        fill(spec, "serviceAccountName", account.as_str());
        fill(spec, "serviceAccount", account);
    }
    if spec["priorityClassName"].is_null() {
        fill(spec, "priority", 0);
        fill(spec, "preemptionPolicy", "PreemptLowerPriority");
    }
    tolerate_for_a_while(spec, "node.kubernetes.io/not-ready");
    tolerate_for_a_while(spec, "node.kubernetes.io/unreachable");
    for list in AUTHORED_CONTAINERS {
        for container in items_mut(spec, list) {
            fill_container(container, schema.field(list).item());
        }
    }
}

/// Gives defaults to the containers that are new or changed since `before`.
pub(crate) fn fill_changed_containers(pod: &mut Value, before: &Value) {
    let Some(spec) = pod.get_mut("spec") else { return };
    for list in AUTHORED_CONTAINERS {
        let schema = Schema::POD.field("spec").field(list).item();
        let mut known = BTreeMap::new();
        for container in items(&before["spec"][list]) {
            known.insert(text(&container["name"]), container);
        }
        for container in items_mut(spec, list) {
            if known.get(text(&container["name"])).copied() != Some(container) {
                fill_container(container, schema);
            }
        }
    }
}

/// What the admission plugin DefaultTolerationSeconds does.
fn tolerate_for_a_while(spec: &mut Value, taint: &str) {
    fill(spec, "tolerations", json!([]));
    let Some(tolerations) = spec["tolerations"].as_array_mut() else {
        return;
    };
    for toleration in &*tolerations {
        let fits_key = ["", taint].contains(&text(&toleration["key"]));
        let fits_effect = ["", "NoExecute"].contains(&text(&toleration["effect"]));
        if fits_key && fits_effect {
            return;
        }
    }
    tolerations.push(json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
}

fn fill_container(container: &mut Value, schema: Schema) {
    fill_constants(container, schema);
    let pull_policy = pull_policy_for(text(&container["image"]));
    fill(container, "imagePullPolicy", pull_policy);
    for port in items_mut(container, "ports") {
        fill_constants(port, schema.field("ports").item());
    }
    if let Some(resources) = container.get_mut("resources") {
        fill_resources(resources);
    }
}

fn pull_policy_for(image: &str) -> &'static str {
    // A registry's port also has a colon, so only the last part of the name counts.
    let name = image.rsplit('/').next().unwrap_or_default();
    let without_digest = name.split('@').next().unwrap_or_default();
    let is_latest = without_digest.ends_with(":latest") || !name.contains([':', '@']);
    if is_latest { "Always" } else { "IfNotPresent" }
}

/// Rewrites each quantity in its canonical form, and copies limits to the requests that are absent.
fn fill_resources(resources: &mut Value) {
    let Some(resources) = resources.as_object_mut() else {
        return;
    };
    for amounts in resources.values_mut().filter_map(Value::as_object_mut) {
        for amount in amounts.values_mut() {
            if let Some(canonical) = canonical_quantity(amount) {
                *amount = canonical.into();
            }
        }
    }
    let Some(Value::Object(limits)) = resources.get("limits").cloned() else {
        return;
    };
    for (resource, limit) in limits {
        fill(resources.entry("requests").or_insert(json!({})), &resource, limit);
    }
}

fn fill_constants(object: &mut Value, schema: Schema) {
    for (name, field) in schema.fields() {
        if let Some(default) = field.default_value() {
            fill(object, name, default.clone());
        }
    }
}

/// To the API server, an empty string is as good as absent.
fn fill(object: &mut Value, field: &str, default: impl Into<Value>) {
    if let Value::Object(fields) = object
        && fields.get(field).is_none_or(|value| value == "")
    {
        fields.insert(field.to_owned(), default.into());
    }
}

/// The API server reads null, and an empty list, as absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
