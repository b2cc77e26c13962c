//! Takes out of an existing Pod what schedulers, kubelets and network plugins have written since it was admitted.

use serde_json::Value;

use crate::{
    features::{is_reviewed_annotation, is_written_later},
    model::json::{entries, items},
    subject::defaults::give_first_status,
};

/// The API server copies these from the Node when a Pod is bound.
const TOPOLOGY_LABELS: [&str; 2] = ["topology.kubernetes.io/region", "topology.kubernetes.io/zone"];

/// The Pod as its author wrote it, which is what [`examine`](super::examine()) should get.
pub fn as_authored(mut pod: Value) -> Value {
    let Some(fields) = pod.as_object_mut() else { return pod };
    let status = fields.remove("status").unwrap_or_default();

    // A binding leaves no trace in `managedFields`. Only a scheduler makes a claim for an extended resource.
    let is_pinned = is_managed(&pod, "f:spec", "f:nodeName") && status["extendedResourceClaimStatus"].is_null();
    let mut labels = Vec::new();
    if !is_pinned && remove(&mut pod, "/spec", &["nodeName".to_owned()]) {
        labels.extend(TOPOLOGY_LABELS.map(str::to_owned));
        labels.retain(|key| !is_managed_label(&pod, key));
    }

    let mut annotations = written_with_status(&pod);
    // Whoever could write one of these has gone round a guard, which the audit must show.
    annotations.retain(|key| !is_reviewed_annotation(key));
    for (key, _) in entries(&pod["metadata"]["annotations"]) {
        if is_written_later(key) {
            annotations.push(key.to_owned());
        }
    }
    remove(&mut pod, "/metadata/labels", &labels);
    remove(&mut pod, "/metadata/annotations", &annotations);
    give_first_status(&mut pod);
    pod
}

fn managers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["metadata"]["managedFields"]).iter()
}

fn is_managed(pod: &Value, parent: &str, field: &str) -> bool {
    managers(pod).any(|manager| !manager["fieldsV1"][parent][field].is_null())
}

fn is_managed_label(pod: &Value, key: &str) -> bool {
    managers(pod).any(|manager| !manager["fieldsV1"]["f:metadata"]["f:labels"][format!("f:{key}")].is_null())
}

/// The annotations that came through `pods/status`, as those of Multus and Calico do.
fn written_with_status(pod: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    for manager in managers(pod).filter(|manager| manager["subresource"] == "status") {
        for (field, _) in entries(&manager["fieldsV1"]["f:metadata"]["f:annotations"]) {
            keys.extend(field.strip_prefix("f:").map(str::to_owned));
        }
    }
    keys
}

/// Returns whether any of the keys was there.
fn remove(pod: &mut Value, pointer: &str, keys: &[String]) -> bool {
    let Some(Value::Object(map)) = pod.pointer_mut(pointer) else {
        return false;
    };
    let before = map.len();
    for key in keys {
        map.remove(key);
    }
    map.len() < before
}
