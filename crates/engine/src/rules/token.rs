//! The API server mounts the ServiceAccount's token before any webhook runs, and never takes it out again.

use serde_json::Value;

use crate::{
    model::json::{items, items_mut, text},
    schema::AUTHORED_CONTAINERS,
};

const VOLUME_PREFIX: &str = "kube-api-access-";

/// Takes the token's volume and mounts out of a Pod whose rule has just turned `automountServiceAccountToken` off.
pub(super) fn remove_if_turned_off(pod: &mut Value, before: &Value) {
    let is_off = |pod: &Value| pod["spec"]["automountServiceAccountToken"] == false;
    if !is_off(pod) || is_off(before) {
        return;
    }
    let mut names = Vec::new();
    for volume in items(&pod["spec"]["volumes"]) {
        if text(&volume["name"]).starts_with(VOLUME_PREFIX) && volume["projected"].is_object() {
            names.push(volume["name"].clone());
        }
    }
    let spec = &mut pod["spec"];
    remove_named(spec, "volumes", &names);
    for list in AUTHORED_CONTAINERS {
        for container in items_mut(spec, list) {
            remove_named(container, "volumeMounts", &names);
        }
    }
}

fn remove_named(owner: &mut Value, list: &str, names: &[Value]) {
    let Some(Value::Array(items)) = owner.get_mut(list) else {
        return;
    };
    items.retain(|item| !names.contains(&item["name"]));
    if items.is_empty()
        && let Some(fields) = owner.as_object_mut()
    {
        fields.remove(list);
    }
}
