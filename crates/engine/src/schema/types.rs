//! Checks that the API server can decode a Pod.

use serde_json::Value;

use super::{POD, Schema, Type};
use crate::model::{json, quantity::Quantity};

/// A value that its place cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} {}", path.trim_start_matches('.'), if *expected == Type::Quantity { NO_QUANTITY } else { WRONG_TYPE })]
pub(crate) struct TypeError {
    path: String,
    expected: Type,
}

const NO_QUANTITY: &str = "a value that is not a quantity, as 2Gi is";
const WRONG_TYPE: &str = "a value of the wrong type";

impl TypeError {
    /// The path is built on the way out, so that a sound Pod costs none.
    fn under(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }
}

/// Only what differs from the Pod `before` is checked.
pub(crate) fn check_types(pod: &Value, before: &Value) -> Result<(), TypeError> {
    for (field, expected) in [("apiVersion", "v1"), ("kind", "Pod")] {
        if pod.get(field).is_some_and(|value| value != expected) {
            return Err(TypeError {
                path: field.into(),
                expected: Type::String,
            });
        }
    }
    check(pod, Some(before), POD)
}

fn check(value: &Value, before: Option<&Value>, schema: Schema) -> Result<(), TypeError> {
    if before == Some(value) {
        return Ok(());
    }
    let expected = schema.kind();
    if !is_of_type(value, expected) {
        return Err(TypeError {
            path: String::new(),
            expected,
        });
    }
    if expected == Type::Any {
        return Ok(());
    }
    for (index, item) in json::items(value).iter().enumerate() {
        let earlier = before.and_then(|list| list.get(index));
        check(item, earlier, schema.item()).map_err(|error| error.under(&format!("[{index}]")))?;
    }
    for (key, inner) in json::entries(value) {
        let is_absent = inner.is_null() && expected == Type::Object;
        if !is_absent {
            let earlier = before.and_then(|object| object.get(key));
            check(inner, earlier, schema.field(key)).map_err(|error| error.under(&format!(".{key}")))?;
        }
    }
    Ok(())
}

pub(super) fn is_of_type(value: &Value, expected: Type) -> bool {
    let is_int32 = value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
    match expected {
        Type::Any => true,
        Type::Bool => value.is_boolean(),
        Type::Int32 => is_int32,
        Type::Int64 => value.is_i64(),
        Type::IntOrString => is_int32 || value.is_string(),
        Type::String => value.is_string(),
        Type::Quantity => Quantity::from_json(value).is_some(),
        Type::Time => json::text(value).parse::<jiff::Timestamp>().is_ok(),
        Type::List => value.is_array(),
        Type::Map | Type::Object => value.is_object(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_value_is_named_by_its_path_and_an_unknown_field_is_not_wrong() {
        let error = |container: Value| {
            check_types(&json!({"spec": {"containers": [container]}}), &Value::Null)
                .err()
                .map(|error| error.to_string())
        };
        assert_eq!(
            error(json!({"name": null, "future": [{"a": 1}], "resources": {"limits": {"cpu": 1}}})),
            None
        );
        assert_eq!(
            error(json!({"ports": [{"containerPort": 1_i64 << 31}]})).unwrap(),
            "spec.containers[0].ports[0].containerPort a value of the wrong type"
        );
        assert_eq!(
            error(json!({"resources": {"limits": {"memory": "2 GB"}}})).unwrap(),
            "spec.containers[0].resources.limits.memory a value that is not a quantity, as 2Gi is"
        );
    }

    #[test]
    fn what_is_new_beside_an_unchanged_value_is_checked() {
        let with_args = |args: Value| json!({"spec": {"containers": [{"name": "a", "args": args}]}});
        let before = with_args(json!(["x"]));
        assert_eq!(check_types(&with_args(json!(["x", "y"])), &before), Ok(()));
        for (args, position) in [(json!(["x", null]), 1), (json!([1, "x"]), 0)] {
            assert_eq!(
                check_types(&with_args(args), &before).unwrap_err().to_string(),
                format!("spec.containers[0].args[{position}] {WRONG_TYPE}")
            );
        }
    }
}
