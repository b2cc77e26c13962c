//! What the API server fills in as it reads a Pod.
//!
//! Constant defaults come from the schema. Those that depend on the rest of the Pod are worked out here.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{decode::decode, pod::PodView};
use crate::{
    model::{
        json::{entries, fill, items, items_mut, text},
        quantity::{Quantity, canonical_quantity, is_positive},
    },
    schema::{AUTHORED_CONTAINERS, INIT_CONTAINERS, POD, Schema, Type},
};

/// A kubelet sets this on the Pod that it makes for a static one.
pub(crate) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Reads a Pod as the API server does: when it arrives, and again after each webhook.
pub(crate) fn fill_api_defaults(pod: &mut Value) {
    decode(pod, POD);
    fill_recursively(pod, POD);
}

/// Gives defaults to the containers that are new or changed since `before`.
pub(crate) fn fill_changed_containers(pod: &mut Value, before: &Value) {
    let Some(spec) = pod.get_mut("spec") else { return };
    for list in AUTHORED_CONTAINERS {
        let schema = POD.field("spec").field(list).item();
        let mut known = BTreeMap::new();
        for container in items(&before["spec"][list]) {
            known.insert(text(&container["name"]), container);
        }
        for container in items_mut(spec, list) {
            if known.get(text(&container["name"])).copied() != Some(container) {
                fill_recursively(container, schema);
            }
        }
    }
}

/// Takes out what the API server derived from a class that has since been changed. It derives those fields again after
/// the webhooks, but refuses a Pod in which they are already set to something else.
pub(crate) fn forget_old_classes(pod: &mut Value, before: &Value) {
    const DERIVED: [(&str, &str); 3] = [
        ("priorityClassName", "priority"),
        ("priorityClassName", "preemptionPolicy"),
        ("runtimeClassName", "overhead"),
    ];
    let Some(Value::Object(spec)) = pod.get_mut("spec") else {
        return;
    };
    for (class, field) in DERIVED {
        if spec.get(class) != before["spec"].get(class) && spec.get(field) == before["spec"].get(field) {
            spec.remove(field);
        }
    }
}

pub(super) fn fill_recursively(value: &mut Value, schema: Schema) {
    match (schema.kind(), &mut *value) {
        (Type::Object | Type::Map, Value::Object(fields)) => {
            for (name, inner) in fields {
                fill_recursively(inner, schema.field(name));
            }
            fill_object(value, schema);
        }
        (Type::List, Value::Array(items)) => {
            for item in items {
                fill_recursively(item, schema.item());
            }
        }
        (Type::Quantity, _) => {
            if let Some(canonical) = canonical_quantity(value) {
                *value = canonical.into();
            }
        }
        _ => {}
    }
}

/// What the object holds has its defaults already.
fn fill_object(object: &mut Value, schema: Schema) {
    for (name, field) in schema.fields() {
        if let Some(default) = field.default_value()
            && (object[name].is_null() || field.omits_zero())
        {
            fill(object, name, default.clone());
        }
    }
    match schema.type_name() {
        "Pod" => fill_pod_requests(object),
        "PodSpec" => fill_spec(object),
        "Container" => {
            let pull_policy = pull_policy_for(text(&object["image"]));
            fill(object, "imagePullPolicy", pull_policy);
            fill_requests_from_limits(&mut object["resources"]);
        }
        "ImageVolumeSource" => {
            let pull_policy = pull_policy_for(text(&object["reference"]));
            fill(object, "pullPolicy", pull_policy);
        }
        "Volume" if entries(object).all(|(field, _)| field == "name") => fill(object, "emptyDir", json!({})),
        _ => {}
    }
}

fn fill_spec(spec: &mut Value) {
    // The second is the older spelling, and gives way.
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec["serviceAccountName"] = account.clone();
        spec["serviceAccount"] = account;
    }
    if spec["hostNetwork"] != true {
        return;
    }
    for list in AUTHORED_CONTAINERS {
        for container in items_mut(spec, list) {
            for port in items_mut(container, "ports") {
                if let Some(number) = port.get("containerPort").cloned() {
                    fill(port, "hostPort", number);
                }
            }
        }
    }
}

fn pull_policy_for(image: &str) -> &'static str {
    // A registry's port also has a colon, so only the last part of the name counts.
    let name = image.rsplit('/').next().unwrap_or_default();
    let without_digest = name.split('@').next().unwrap_or_default();
    let is_latest = without_digest.ends_with(":latest") || !name.contains([':', '@']);
    if is_latest && !image.is_empty() {
        "Always"
    } else {
        "IfNotPresent"
    }
}

fn fill_requests_from_limits(resources: &mut Value) {
    let Value::Object(limits) = resources["limits"].clone() else {
        return;
    };
    for (resource, limit) in limits {
        fill(resources, "requests", json!({}));
        fill(&mut resources["requests"], &resource, limit);
    }
}

/// The status with which the validating webhooks see a new Pod.
pub(crate) fn give_first_status(pod: &mut Value) {
    let status = json!({"phase": "Pending", "qosClass": qos_class(PodView::new(pod))});
    if let Some(fields) = pod.as_object_mut() {
        fields.insert("status".into(), status);
    }
}

/// The class that the API server gives a new Pod, by its own CPU and memory or else by those of its containers.
fn qos_class(pod: PodView<'_>) -> &'static str {
    let has_any = |resources: &Value| {
        let is_set = |resource: &&str| {
            is_positive(&resources["requests"][resource]) || is_positive(&resources["limits"][resource])
        };
        ["cpu", "memory"].iter().any(is_set)
    };
    let is_guaranteed = |resources: &Value| {
        ["cpu", "memory"].iter().all(|resource| {
            let [request, limit] = ["requests", "limits"].map(|amounts| &resources[amounts][resource]);
            is_positive(limit) && Quantity::from_json(request) == Quantity::from_json(limit)
        })
    };
    let mut all = vec![&pod.spec()["resources"]];
    if !has_any(all[0]) {
        let authored = pod.containers().filter(|container| !container.is_ephemeral());
        all = authored.map(|container| &container.json["resources"]).collect();
    }
    if !all.iter().copied().any(has_any) {
        "BestEffort"
    } else if all.into_iter().all(is_guaranteed) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

/// A Pod with limits of its own requests what its containers do together, or else those limits.
fn fill_pod_requests(pod: &mut Value) {
    if !pod["spec"]["resources"]["limits"].is_object() {
        return;
    }
    for resource in ["cpu", "memory"] {
        if let Some(total) = total_request(PodView::new(pod), resource) {
            let resources = &mut pod["spec"]["resources"];
            fill(resources, "requests", json!({}));
            fill(&mut resources["requests"], resource, total);
        }
    }
    fill_requests_from_limits(&mut pod["spec"]["resources"]);
}

/// The most that the containers request at any one time. `None` if none of them names the resource.
pub(crate) fn total_request(pod: PodView<'_>, resource: &str) -> Option<String> {
    let request = |container: &Value| container["resources"]["requests"][resource].as_str().map(str::to_owned);
    let amount = |container: &Value| Quantity::parse(&request(container)?).map(|quantity| quantity.0);
    let first = pod.containers().find_map(|container| request(container.json))?;

    let mut peak = 0_i128;
    let mut sidecars = 0_i128;
    for container in pod.containers_in(INIT_CONTAINERS) {
        let with_sidecars = sidecars.saturating_add(amount(container.json).unwrap_or_default());
        peak = peak.max(with_sidecars);
        if container.json["restartPolicy"] == "Always" {
            sidecars = with_sidecars;
        }
    }
    let lasting = pod.lasting_containers().filter_map(|container| amount(container.json));
    let total = Quantity(lasting.fold(0, i128::saturating_add).max(peak));
    Some(total.written_like(&first))
}
