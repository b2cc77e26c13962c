//! Reads JSON of any shape. Whatever is absent, or of the wrong type, reads as empty.

use serde_json::Value;

/// A JSON string, or an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON list, or an empty one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn items_mut<'a>(parent: &'a mut Value, list: &str) -> &'a mut [Value] {
    match parent.get_mut(list) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}

pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = value.as_object().into_iter().flatten();
    fields.map(|(key, value)| (key.as_str(), value))
}

/// The entries of a map of strings, such as labels.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    entries(value).map(|(key, value)| (key, text(value)))
}

/// The positions of the items that pass a test, in ascending order.
pub(crate) fn positions(list: &Value, test: impl Fn(&Value) -> bool) -> Vec<usize> {
    let mut positions = Vec::new();
    for (position, item) in items(list).iter().enumerate() {
        if test(item) {
            positions.push(position);
        }
    }
    positions
}
