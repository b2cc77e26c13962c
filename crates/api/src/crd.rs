//! The CustomResourceDefinition.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::policy::AdmissionPolicy;

static CRD: LazyLock<Value> = LazyLock::new(|| {
    let mut crd = json!(AdmissionPolicy::crd());
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    normalize(schema, Nulls::Drop);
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

/// What the API server does with a field that is set to null.
#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    Drop,
    Keep,
}

/// Turns what schemars derives into the schema that is published.
fn normalize(schema: &mut Value, nulls: Nulls) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    if nulls == Nulls::Drop {
        schema.remove("nullable");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        // kubectl wraps the lines itself.
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(items) = schema.get_mut("items") {
        normalize(items, Nulls::Drop);
    }
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        // A null feature block stays, so that it can be refused: its author meant to turn the feature on.
        let holds_features = fields.contains_key("nvidiaGpuEnv");
        let nulls = if holds_features { Nulls::Keep } else { Nulls::Drop };
        for field in fields.values_mut() {
            normalize(field, nulls);
        }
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
        let mut found = Vec::new();
        if let Some(bound) = bound
            && schema[bound].is_null()
        {
            found.push(format!("{path}: {bound}"));
        }
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if field["description"].is_null() {
                found.push(format!("{path}.{name}: description"));
            }
            found.extend(faults(&format!("{path}.{name}"), field));
        }
        for key in ["items", "additionalProperties"] {
            if let Some(inner) = schema.get(key) {
                found.extend(faults(&format!("{path}[]"), inner));
            }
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
