//! The CustomResourceDefinition.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::policy::AdmissionPolicy;

static CRD: LazyLock<Value> = LazyLock::new(|| {
    let mut crd = json!(AdmissionPolicy::crd());
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    normalize(schema);
    keep_telling_nulls(&mut schema["properties"]["spec"]["properties"]);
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

/// The API server drops a null unless its field is nullable. These stay, so that they can be refused: the author of an
/// empty `securityContext:` meant to turn that on, and the author of an empty `users:` meant to name somebody.
fn keep_telling_nulls(spec: &mut Value) {
    for block in fields_of(&mut spec["features"]) {
        block["nullable"] = true.into();
    }
    keep_nulls_within(&mut spec["match"]);
    let exemption = &mut spec["exemptions"]["items"]["properties"];
    let conditions = [
        "expires",
        "groups",
        "images",
        "namespaceSelector",
        "namespaces",
        "podSelector",
        "serviceAccounts",
        "users",
    ];
    for condition in conditions {
        keep_nulls_within(&mut exemption[condition]);
    }
}

fn keep_nulls_within(schema: &mut Value) {
    schema["nullable"] = true.into();
    if let Some(values) = schema.get_mut("additionalProperties") {
        values["nullable"] = true.into();
    }
    for field in fields_of(schema) {
        keep_nulls_within(field);
    }
}

fn fields_of(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    fields.into_iter().flat_map(|fields| fields.values_mut())
}

/// Turns what schemars derives into the schema that is published.
fn normalize(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    schema.remove("nullable");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        // kubectl wraps the lines itself.
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(items) = schema.get_mut("items") {
        normalize(items);
    }
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        for field in fields.values_mut() {
            normalize(field);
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
