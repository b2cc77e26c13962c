//! Finds another tool's settings among the objects that were read. They have no schema, so they stay plain JSON.

use anyhow::{Context, Result, bail};
use podusher_engine::text;
use serde_json::{Map, Value};

use crate::input::Object;

/// The one object of a kind and name. Anyone can make a namesake in their own namespace, so two are an error.
pub fn find<'a>(objects: &'a [Object], kind: &str, name: &str) -> Result<Option<&'a Object>> {
    let mut matching = objects
        .iter()
        .filter(|object| object.kind() == kind && object.name() == name);
    let Some(first) = matching.next() else { return Ok(None) };
    if let Some(second) = matching.next() {
        bail!(
            "both {} and {} are the {kind} {name}; give only one, or choose with -n",
            first.place,
            second.place
        );
    }
    Ok(Some(first))
}

/// The keys of a ConfigMap.
pub fn data_keys(map: &Object) -> Vec<&str> {
    match &map.json["data"] {
        Value::Object(data) => data.keys().map(String::as_str).collect(),
        _ => Vec::new(),
    }
}

/// The JSON object under one key of a ConfigMap.
pub fn embedded_json(map: &Object, key: &str) -> Result<Map<String, Value>> {
    let parsed = serde_json::from_str(text(&map.json["data"][key]));
    parsed.with_context(|| format!("{}: {key} is not a JSON object", map.place))
}
