//! Derives the engine's model of a Pod from the OpenAPI that a real API server publishes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Api, text};

/// Where the engine keeps the result, from the repository's root.
pub const POD_SCHEMA_FILE: &str = "crates/engine/src/schema/pod.json";

/// The fields of each type of object, by the type's name.
type Objects = BTreeMap<String, BTreeMap<String, Value>>;

impl Api {
    /// The text of [`POD_SCHEMA_FILE`], as this server would have it.
    pub fn pod_schema(&self) -> String {
        let openapi = self.get("/openapi/v3/api/v1").assert_ok();
        let mut walk = Walk {
            definitions: &openapi["components"]["schemas"],
            objects: Objects::new(),
        };
        walk.named_type("io.k8s.api.core.v1.Pod");
        one_field_to_a_line(&walk.objects)
    }
}

/// Collects every type that a Pod can hold.
struct Walk<'a> {
    definitions: &'a Value,
    objects: Objects,
}

impl Walk<'_> {
    fn named_type(&mut self, full_name: &str) -> String {
        let name = full_name.rsplit('.').next().unwrap().to_owned();
        // A type without properties, such as Quantity, is known to the engine by its name.
        let Some(properties) = self.definitions[full_name]["properties"].as_object() else {
            return name;
        };
        if !self.objects.contains_key(&name) {
            self.objects.insert(name.clone(), BTreeMap::new());
            for (field, property) in properties {
                let described = self.field(property);
                self.objects.get_mut(&name).unwrap().insert(field.clone(), described);
            }
        }
        name
    }

    fn field(&mut self, property: &Value) -> Value {
        let mut field = json!({"type": self.type_of(property)});
        match text(&property["x-kubernetes-list-type"]) {
            "map" => field["keys"] = property["x-kubernetes-list-map-keys"].clone(),
            "set" => field["keys"] = json!([]),
            _ => {}
        }
        if let Some(values) = property.get("enum") {
            field["values"] = values.clone();
        }
        // OpenAPI also gives Go's zero values as defaults, which the server does not write.
        let zero_values = [Value::Null, json!(""), json!(0), json!(false), json!({})];
        if !zero_values.contains(&property["default"]) {
            field["default"] = property["default"].clone();
        }
        field
    }

    fn type_of(&mut self, property: &Value) -> String {
        let reference = property.get("$ref").or(property["allOf"][0].get("$ref"));
        if let Some(reference) = reference {
            return self.named_type(text(reference).rsplit('/').next().unwrap());
        }
        match text(&property["type"]) {
            "array" => format!("[]{}", self.type_of(&property["items"])),
            "object" => format!("map[string]{}", self.type_of(&property["additionalProperties"])),
            "integer" => text(&property["format"]).to_owned(),
            "boolean" => "bool".to_owned(),
            "string" => "string".to_owned(),
            other => panic!("the engine has no type for {other}: {property}"),
        }
    }
}

/// A new version of Kubernetes then shows in a diff as the fields that it adds.
fn one_field_to_a_line(objects: &Objects) -> String {
    let mut blocks = Vec::new();
    for (name, fields) in objects {
        let mut lines = Vec::new();
        for (field, described) in fields {
            lines.push(format!("    \"{field}\": {described}"));
        }
        blocks.push(format!("  \"{name}\": {{\n{}\n  }}", lines.join(",\n")));
    }
    format!("{{\n{}\n}}\n", blocks.join(",\n"))
}
