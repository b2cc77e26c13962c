//! Applies what a mutation's expression gave.

use json_patch::{PatchErrorKind, PatchOperation};
use k8s_openapi::api::core::v1::Pod;
use podusher_api::PatchType;
use serde_json::Value;

use super::merge;
use crate::cel::{Budget, Error, Val};

/// A changed copy of the Pod, or `None` if the mutation does not apply.
pub(super) fn apply(kind: PatchType, pod: &Value, patch: Value, budget: &Budget<'_>) -> Result<Option<Value>, Error> {
    // The copy is paid for in steps, since the one before it is freed.
    budget.step(count_values(pod))?;
    let mut changed = pod.clone();
    match kind {
        PatchType::ApplyConfiguration if patch.is_object() => merge::merge(&mut changed, patch, "", budget)?,
        PatchType::ApplyConfiguration => return Err("applyConfiguration must give an Object{...}".into()),
        PatchType::JsonPatch => {
            let operations: Vec<PatchOperation> = serde_json::from_value(patch)
                .map_err(|_| "jsonPatch must give a list of JSONPatch{op, path, value or from}")?;
            for operation in &operations {
                let source = match operation {
                    PatchOperation::Copy(copy) => changed.pointer(copy.from.as_str()),
                    PatchOperation::Move(moved) => changed.pointer(moved.from.as_str()),
                    _ => None,
                };
                // Copies of copies would double in size, and moves would deepen, for free.
                source.map(|source| Val::from(source).to_json(budget)).transpose()?;
                budget.read(operation.path().as_str().len())?;
                match json_patch::patch_unsafe(&mut changed, std::slice::from_ref(operation)) {
                    Ok(()) => {}
                    Err(error)
                        if matches!(operation, PatchOperation::Test(_))
                            || matches!(error.kind, PatchErrorKind::TestFailed) =>
                    {
                        return Ok(None);
                    }
                    Err(_) => {
                        return Err(format!(
                            "the path {} does not fit the Pod; add its parent first",
                            crate::quoted(operation.path().as_str())
                        )
                        .into());
                    }
                }
            }
        }
    }
    Ok(Some(changed))
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(map) => map.values().map(count_values).sum(),
        Value::String(text) => text.len() / 256,
        _ => 0,
    }
}

/// A patch that the API server cannot decode fails the request whatever the failure policy. The typed Pod is
/// only a check, and is thrown away.
pub(super) fn check_types(pod: &Value) -> Result<(), Error> {
    let checked = serde_path_to_error::deserialize::<_, Pod>(pod);
    checked.map(drop).map_err(|error| format!("it gives {} a value of the wrong type", error.path()).into())
}
