//! Which workload a Pod belongs to.

use serde_json::Value;

use crate::model::json::{items, text};

/// As in `Deployment/web`, as far as the object itself tells. One that has no controller belongs to itself.
pub fn owner_name(object: &Value) -> String {
    let metadata = &object["metadata"];
    let mut owners = items(&metadata["ownerReferences"]).iter();
    let Some(owner) = owners.find(|owner| owner["controller"] == true) else {
        let name = metadata["name"].as_str().unwrap_or(text(&metadata["generateName"]));
        return format!("{}/{name}", object["kind"].as_str().unwrap_or("Pod"));
    };
    let (kind, name) = (text(&owner["kind"]), text(&owner["name"]));
    let hash = format!("-{}", text(&metadata["labels"]["pod-template-hash"]));
    match name.strip_suffix(&hash) {
        Some(deployment) if kind == "ReplicaSet" => format!("Deployment/{deployment}"),
        _ => format!("{kind}/{name}"),
    }
}
