//! The CustomResourceDefinition.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::AdmissionPolicy;

static CRD: LazyLock<Value> = LazyLock::new(|| {
    let mut crd = json!(AdmissionPolicy::crd());
    polish(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], false);
    crd
});

/// The CustomResourceDefinition of [`AdmissionPolicy`].
pub fn crd() -> &'static Value {
    &CRD
}

/// The OpenAPI schema of a policy's `spec`.
pub fn spec_schema() -> &'static Value {
    &CRD["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
}

/// Unwraps descriptions, which kubectl wraps itself, and has the API server drop nulls. A null feature
/// block stays, so that it can be refused: its author meant to turn the feature on.
fn polish(schema: &mut Value, keep_null: bool) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    if !keep_null {
        schema.remove("nullable");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(items) = schema.get_mut("items") {
        polish(items, false);
    }
    let holds_features = schema
        .get("properties")
        .is_some_and(|fields| fields.get("nvidiaGpuEnv").is_some());
    for field in schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|f| f.values_mut())
    {
        polish(field, holds_features);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(path: &str, schema: &Value) -> Vec<String> {
        let bound = match schema["type"].as_str() {
            Some("string") if schema["enum"].is_null() => Some("maxLength"),
            Some("array") => Some("maxItems"),
            Some("object") if schema["properties"].is_null() => Some("maxProperties"),
            _ => None,
        };
        let mut found: Vec<_> = bound
            .filter(|b| schema[b].is_null())
            .map(|b| format!("{path}: {b}"))
            .into_iter()
            .collect();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if field["description"].is_null() {
                found.push(format!("{path}.{name}: description"));
            }
            found.extend(faults(&format!("{path}.{name}"), field));
        }
        for inner in ["items", "additionalProperties"]
            .iter()
            .filter_map(|key| schema.get(key))
        {
            found.extend(faults(&format!("{path}[]"), inner));
        }
        found
    }

    #[test]
    fn every_field_is_described_and_bounded() {
        assert_eq!(
            faults("", &crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]),
            [""; 0]
        );
    }
}
