//! Finds what is wrong in a Pod as someone wrote it.

use serde_json::Value;

use super::{Schema, Type, types::is_of_type};
use crate::model::{
    json::{entries, items},
    names::MAX_QUALIFIED_NAME,
    problem::Problem,
    text::{printable, suggestion},
};

/// How many of each kind are kept.
const MAX_FLAWS: usize = 100;
const MAX_VALUE_SHOWN: usize = 40;

/// What is wrong with a manifest, each by its path.
#[derive(Debug, Default)]
pub struct Flaws {
    /// Values that the API server cannot read.
    pub wrong_values: Vec<Problem>,
    /// Fields that Pods lack. They may be slips, or come from a newer Kubernetes.
    pub unknown_fields: Vec<Problem>,
}

impl Flaws {
    pub(crate) fn find(&mut self, value: &Value, schema: Schema, path: &str) {
        let expected = schema.kind();
        // Go reads null as the zero value of any type.
        if value.is_null() || expected == Type::Any {
            return;
        }
        if !is_of_type(value, expected) {
            let message = format!(
                "{} is not {}",
                printable(&value.to_string(), MAX_VALUE_SHOWN),
                describe(expected)
            );
            return keep(&mut self.wrong_values, path, message);
        }
        for (index, item) in items(value).iter().enumerate() {
            self.find(item, schema.item(), &format!("{path}[{index}]"));
        }
        for (key, inner) in entries(value) {
            self.find_in_field(key, inner, schema, path);
        }
    }

    pub(crate) fn find_in_field(&mut self, key: &str, value: &Value, parent: Schema, parent_path: &str) {
        let path = format!("{parent_path}.{}", printable(key, MAX_QUALIFIED_NAME));
        let field = parent.field(key);
        if parent.kind() == Type::Map || field.is_known_field() {
            return self.find(value, field, &path);
        }
        let message = format!("Pods have no such field{}", suggestion(parent.nearest_field(key)));
        keep(&mut self.unknown_fields, &path, message);
    }
}

fn keep(list: &mut Vec<Problem>, path: &str, message: String) {
    if list.len() < MAX_FLAWS {
        list.push(Problem {
            field: path.to_owned(),
            message,
        });
    }
}

fn describe(expected: Type) -> &'static str {
    match expected {
        Type::Any => "anything",
        Type::Bool => "true or false",
        Type::Int32 | Type::Int64 => "a whole number that fits",
        Type::IntOrString => "a whole number or a string",
        Type::String => "a string; put it in quotes",
        Type::Quantity => "a quantity",
        Type::Time => "a time",
        Type::List => "a list",
        Type::Map | Type::Object => "a map",
    }
}
