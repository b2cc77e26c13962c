//! Finds the objects in a document, which may hold lists of them.

use anyhow::{Result, bail, ensure};
use podusher_engine::text;
use serde_json::Value;

use super::object::{Object, has_field_in_any_case, looks_like_test};

/// More than three times the Pods of the largest cluster that Kubernetes supports.
const MAX_OBJECTS: usize = 500_000;
/// The longest `apiVersion` there can be: a group, a slash and a version. A kind is shorter.
const MAX_TYPE_LENGTH: usize = 253 + 1 + 63;

pub fn objects_in(json: Value, place: String) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    unpack(json, place, &mut objects)?;
    Ok(objects)
}

/// Adds the objects of a document. They are moved out of their lists, since a copy at each level would multiply them.
pub fn unpack(json: Value, place: String, objects: &mut Vec<Object>) -> Result<()> {
    if text(&json["kind"]).ends_with("List") && json["items"].is_array() {
        return unpack_list(json, &place, objects);
    }
    match json {
        Value::Array(items) => {
            for (item, number) in items.into_iter().zip(1..) {
                unpack(item, format!("{place}, item {number}"), objects)?;
            }
        }
        Value::Object(_) if json["kind"].is_string() => {
            ensure!(
                objects.len() < MAX_OBJECTS,
                "{place}: there are more than {MAX_OBJECTS} objects; split the input"
            );
            let object = Object { place, json };
            object.check_spelling()?;
            objects.push(object);
        }
        Value::Object(_) if needs_kind(&json) => bail!("{place}: it has no kind"),
        Value::Object(_) | Value::Null => {}
        _ => bail!("{place}: not a Kubernetes object"),
    }
    Ok(())
}

/// Whether a document was meant for a cluster or for `verify`. A values file or a chart may share their folder.
pub fn needs_kind(json: &Value) -> bool {
    let has = |field: &str| has_field_in_any_case(json, field);
    let is_ours = text(&json["apiVersion"]).starts_with("podusher.");
    let is_object = has("apiVersion") && (has("metadata") || has("kind"));
    !json["spec"].is_null() || is_ours || is_object || looks_like_test(json)
}

/// Adds the items of a `List`, or of a typed list such as a `PodList`.
fn unpack_list(mut list: Value, place: &str, objects: &mut Vec<Object>) -> Result<()> {
    let Value::Array(items) = list["items"].take() else {
        return Ok(());
    };
    let kind = text(&list["kind"]).strip_suffix("List").unwrap_or_default();
    let api_version = text(&list["apiVersion"]);
    // Each item may get a copy of both.
    ensure!(
        kind.len().max(api_version.len()) <= MAX_TYPE_LENGTH,
        "{place}: kind and apiVersion may have at most {MAX_TYPE_LENGTH} characters"
    );
    for (mut item, number) in items.into_iter().zip(1..) {
        // The API server leaves these out of the items of a typed list.
        if !kind.is_empty()
            && let Some(fields) = item.as_object_mut()
        {
            fields.entry("kind").or_insert(kind.into());
            fields.entry("apiVersion").or_insert(api_version.into());
        }
        unpack(item, format!("{place}, item {number}"), objects)?;
    }
    Ok(())
}
