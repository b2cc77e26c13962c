//! Values from JSON, which they borrow, and to JSON, which is a copy.

use serde_json::Value;

use super::{MAX_DEPTH, TOO_DEEP, Val, list::List, map::Map};
use crate::{budget::Budget, error::Error};

/// Even a small JSON object takes a whole node of a B-tree.
const JSON_OBJECT_BYTES: usize = 700;
const JSON_VALUE_BYTES: usize = 64;

impl<'a> From<&'a Value> for Val<'a> {
    fn from(json: &'a Value) -> Self {
        match json {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => Self::Int(integer),
                None => Self::Double(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(List::Json(items)),
            Value::Object(object) => Self::Map(Map::Json(object)),
        }
    }
}

impl Val<'_> {
    /// A copy as JSON, which is charged to the budget.
    pub fn to_json(&self, budget: &Budget<'_>) -> Result<Value, Error> {
        self.to_json_within(MAX_DEPTH, budget)
    }

    fn to_json_within(&self, levels: usize, budget: &Budget<'_>) -> Result<Value, Error> {
        let Some(levels) = levels.checked_sub(1) else {
            return Err(TOO_DEEP);
        };
        match self {
            Self::Map(_) => budget.allocate(JSON_OBJECT_BYTES)?,
            _ => budget.allocate(JSON_VALUE_BYTES)?,
        }
        match self {
            Self::Null => Ok(Value::Null),
            Self::Bool(truth) => Ok(Value::from(*truth)),
            Self::Int(number) => Ok(Value::from(*number)),
            Self::Uint(number) => Ok(Value::from(*number)),
            Self::Double(number) => Ok(Value::from(*number)),
            Self::String(text) => {
                budget.allocate(text.len())?;
                Ok(Value::from(&**text))
            }
            Self::List(list) => {
                let mut array = Vec::new();
                for item in list.iter() {
                    array.push(item.to_json_within(levels, budget)?);
                }
                Ok(Value::Array(array))
            }
            Self::Map(map) => {
                let mut object = serde_json::Map::new();
                for (key, value) in map.iter() {
                    let Value::String(key) = key.to_json_within(levels, budget)? else {
                        return Err(Error::JsonKeyNotString);
                    };
                    object.insert(key, value.to_json_within(levels, budget)?);
                }
                Ok(Value::Object(object))
            }
            other => Err(Error::NotJson(other.runtime_type())),
        }
    }
}
