//! What becomes of a Pod's JSON when the API server reads it into Go's types, and writes it out again.

use serde_json::{Value, json};

use crate::schema::{Schema, Type};

/// Fields that the schema lacks are left as they are.
pub(super) fn decode(value: &mut Value, schema: Schema) {
    match (schema.kind(), value) {
        (Type::Object, Value::Object(fields)) => fields.retain(|name, value| {
            let field = schema.field(name);
            decode(value, field);
            !is_left_out(value, field)
        }),
        (Type::Map, Value::Object(entries)) => {
            for (key, value) in entries {
                decode_member(value, schema.field(key));
            }
        }
        (Type::List, Value::Array(items)) => {
            for item in items {
                decode_member(item, schema.item());
            }
        }
        _ => {}
    }
}

/// A map or a list cannot lack a member, so null becomes the zero value.
fn decode_member(value: &mut Value, schema: Schema) {
    if !value.is_null() {
        return decode(value, schema);
    }
    *value = match schema.kind() {
        Type::String => json!(""),
        Type::Quantity => json!("0"),
        Type::Int32 | Type::Int64 => json!(0),
        _ => json!({}),
    };
}

fn is_left_out(value: &Value, field: Schema) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty() && field.kind() == Type::Map,
        Value::Bool(flag) => !flag && field.omits_zero(),
        Value::Number(number) => number.as_i64() == Some(0) && field.omits_zero(),
        Value::String(text) => text.is_empty() && field.omits_zero(),
    }
}
