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

/// The items of the list under a key, or none.
pub fn items_mut<'a>(parent: &'a mut Value, list: &str) -> &'a mut [Value] {
    match parent.get_mut(list) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}

/// Sets a field that is absent. To the API server, an empty string is as good as absent.
pub fn fill(object: &mut Value, field: &str, default: impl Into<Value>) {
    if let Value::Object(fields) = object
        && fields.get(field).is_none_or(|value| value == "")
    {
        fields.insert(field.to_owned(), default.into());
    }
}

/// Appends to a list, which may be absent.
pub fn push(parent: &mut Value, list: &str, item: Value) {
    fill(parent, list, Value::Array(Vec::new()));
    if let Some(Value::Array(items)) = parent.get_mut(list) {
        items.push(item);
    }
}

/// Sets an entry of a map, which may be absent.
pub fn insert(parent: &mut Value, map: &str, key: &str, value: impl Into<Value>) {
    fill(parent, map, serde_json::Map::new());
    if let Some(Value::Object(entries)) = parent.get_mut(map) {
        entries.insert(key.to_owned(), value.into());
    }
}

/// The entries of a JSON object, or none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = value.as_object().into_iter().flatten();
    fields.map(|(key, value)| (key.as_str(), value))
}

/// The entries of a map of strings, such as labels.
pub fn strings(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    entries(value).map(|(key, value)| (key, text(value)))
}

/// The positions of the items that pass a test, in ascending order.
pub fn positions(list: &Value, test: impl Fn(&Value) -> bool) -> Vec<usize> {
    let mut positions = Vec::new();
    for (position, item) in items(list).iter().enumerate() {
        if test(item) {
            positions.push(position);
        }
    }
    positions
}
