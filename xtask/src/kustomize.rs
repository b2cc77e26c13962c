//! The schema by which kustomize merges a policy's lists. Without it, a patch replaces each list whole.

use serde_json::{Value, json};

/// An OpenAPI 2 document, for a kustomization's `openapi.path`.
pub fn merge_schema() -> String {
    let policy = json!({
        "type": "object",
        "properties": {"spec": keyed_lists(podusher_api::spec_schema())},
        "x-kubernetes-group-version-kind": [{"group": "podusher.dev", "version": "v1alpha1", "kind": "AdmissionPolicy"}],
    });
    format!(
        "{:#}\n",
        json!({"definitions": {"dev.podusher.v1alpha1.AdmissionPolicy": policy}})
    )
}

/// Only the parts of `schema` that lead to a list whose items have a key.
fn keyed_lists(schema: &Value) -> Option<Value> {
    if let Some(key) = schema["x-kubernetes-list-map-keys"].get(0) {
        let item = keyed_lists(&schema["items"]).unwrap_or(json!({"type": "object"}));
        return Some(json!({
            "type": "array", "items": item, "x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": key,
        }));
    }
    let mut properties = serde_json::Map::new();
    for (name, property) in schema["properties"].as_object()? {
        properties.extend(keyed_lists(property).map(|kept| (name.clone(), kept)));
    }
    (!properties.is_empty()).then(|| json!({"type": "object", "properties": properties}))
}
