//! The CustomResourceDefinition.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    exemption_objects::{Exemption, ExemptionRequest},
    policy::AdmissionPolicy,
};

static CRDS: LazyLock<[Value; 3]> = LazyLock::new(|| {
    let mut crds = [AdmissionPolicy::crd(), Exemption::crd(), ExemptionRequest::crd()].map(|crd| json!(crd));
    let [policy, exemption, request] = crds.each_mut().map(|crd| {
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        normalize(schema);
        &mut schema["properties"]
    });
    keep_telling_nulls(&mut policy["spec"]["properties"]);
    for spec in [&mut exemption["spec"], &mut request["spec"]] {
        keep_nulls_of_conditions(&mut spec["properties"]);
    }
    request["status"]["default"] = json!({"state": "Pending"});
    crds
});

/// The CustomResourceDefinitions of [`AdmissionPolicy`], [`Exemption`] and [`ExemptionRequest`].
pub fn crds() -> &'static [Value; 3] {
    &CRDS
}

/// The CustomResourceDefinition of [`AdmissionPolicy`].
pub fn crd() -> &'static Value {
    &CRDS[0]
}

/// The OpenAPI schema of a policy's `spec`.
pub fn spec_schema() -> &'static Value {
    schema_of_spec(&CRDS[0])
}

/// The OpenAPI schema of an Exemption's `spec`.
pub fn exemption_schema() -> &'static Value {
    schema_of_spec(&CRDS[1])
}

fn schema_of_spec(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
}

/// The API server drops a null unless its field is nullable. These stay, so that they can be refused: the author of an
/// empty `securityContext:` meant to turn that on, and the author of an empty `users:` meant to name somebody.
fn keep_telling_nulls(spec: &mut Value) {
    for block in fields_of(&mut spec["features"]) {
        block["nullable"] = true.into();
    }
    keep_nulls_within(&mut spec["match"]);
    let source = &mut spec["features"]["properties"]["images"]["properties"]["allow"]["items"]["properties"];
    source["signers"]["nullable"] = true.into();
    source["attestations"]["nullable"] = true.into();
    keep_nulls_of_conditions(&mut spec["exemptions"]["items"]["properties"]);
}

fn keep_nulls_of_conditions(exemption: &mut Value) {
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
        if let Some(schema) = exemption.get_mut(condition) {
            keep_nulls_within(schema);
        }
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
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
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
        for crd in crds() {
            assert_eq!(
                faults("", &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]),
                [""; 0]
            );
        }
    }
}
