//! What the API server fills in before admission, as far as policies are likely to read it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{canonical_quantity, items, text};

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// Gives a Pod from a file the defaults that it would have at admission.
pub fn fill_defaults(pod: &mut Value) {
    let is_mirror = pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_string();
    drop_nulls(pod);
    let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else {
        return;
    };
    let account = [&spec["serviceAccountName"], &spec["serviceAccount"]]
        .map(text)
        .into_iter()
        .find(|name| !name.is_empty());
    let account = account.unwrap_or("default").to_owned();
    fill(
        spec,
        json!({
            "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {},
            "terminationGracePeriodSeconds": 30, "enableServiceLinks": true,
        }),
    );
    if !is_mirror {
        fill(spec, json!({"serviceAccountName": account, "serviceAccount": account}));
    }
    if spec["priorityClassName"].is_null() {
        fill(spec, json!({"priority": 0, "preemptionPolicy": "PreemptLowerPriority"}));
    }
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers = |toleration: &Value| {
            ["", key].contains(&text(&toleration["key"])) && ["", "NoExecute"].contains(&text(&toleration["effect"]))
        };
        fill(spec, json!({"tolerations": []}));
        if let Some(tolerations) = spec["tolerations"]
            .as_array_mut()
            .filter(|tolerations| !tolerations.iter().any(covers))
        {
            tolerations
                .push(json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
        }
    }
    for list in CONTAINER_LISTS {
        each(spec, list).for_each(container);
    }
}

/// Gives defaults to the containers that are new or changed since `before`.
pub(crate) fn fill_changed_containers(pod: &mut Value, before: &Value) {
    let Some(spec) = pod.get_mut("spec") else { return };
    for list in CONTAINER_LISTS {
        let known: BTreeMap<_, _> = items(&before["spec"][list])
            .iter()
            .map(|old| (text(&old["name"]), old))
            .collect();
        each(spec, list)
            .filter(|new| known.get(text(&new["name"])) != Some(&&**new))
            .for_each(container);
    }
}

fn container(container: &mut Value) {
    let name = text(&container["image"]).rsplit('/').next().unwrap_or_default();
    let floats = name.split('@').next().is_some_and(|tagged| tagged.ends_with(":latest")) || !name.contains([':', '@']);
    fill(
        container,
        json!({
            "imagePullPolicy": if floats { "Always" } else { "IfNotPresent" }, "resources": {},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        }),
    );
    each(container, "ports").for_each(|port| fill(port, json!({"protocol": "TCP"})));
    let Some(resources) = container.get_mut("resources").and_then(Value::as_object_mut) else {
        return;
    };
    for amount in resources
        .values_mut()
        .filter_map(Value::as_object_mut)
        .flat_map(|amounts| amounts.values_mut())
    {
        *amount = canonical_quantity(amount).map_or(amount.take(), Value::from);
    }
    if let Some(limits) = resources.get("limits").filter(|limits| **limits != json!({})).cloned() {
        fill(resources.entry("requests").or_insert(json!({})), limits);
    }
}

fn each<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

fn fill(object: &mut Value, defaults: Value) {
    let (Value::Object(fields), Value::Object(defaults)) = (object, defaults) else {
        return;
    };
    for (key, default) in defaults {
        if fields.get(&key).is_none_or(|value| value == "") {
            fields.insert(key, default);
        }
    }
}

/// The API server reads null, and an empty list, as absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
