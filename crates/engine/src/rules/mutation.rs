//! Applies what a mutation's expression gave.

use json_patch::{AddOperation, PatchOperation};
use podusher_api::PatchType;
use serde_json::Value;

use super::merge;
use crate::{
    cel::{Budget, Error, Val},
    defaults, quoted, size,
};

/// With the limit on a value's levels, this bounds the Pod's.
const MAX_PATH_STEPS: usize = 64;

/// A changed copy of the Pod, or `None` if the mutation does not apply.
pub(super) fn apply(kind: PatchType, pod: &Value, patch: Value, budget: &Budget<'_>) -> Result<Option<Value>, Error> {
    // The copy is paid for in steps, since the one before it is freed.
    budget.step(size::steps_to_copy(pod))?;
    let mut changed = pod.clone();
    match kind {
        PatchType::ApplyConfiguration if patch.is_object() => merge::merge(&mut changed, patch, "", budget)?,
        PatchType::ApplyConfiguration => return Err("applyConfiguration must give an Object{...}".into()),
        PatchType::JsonPatch => {
            let operations: Vec<PatchOperation> = serde_json::from_value(patch)
                .map_err(|_| "jsonPatch must give a list of JSONPatch{op, path, value or from}")?;
            for operation in operations {
                if !perform(&mut changed, operation, budget)? {
                    return Ok(None);
                }
            }
        }
    }
    // As in Kubernetes, the next mutation sees the defaults of what this one added.
    defaults::fill_changed_containers(&mut changed, pod);
    Ok(Some(changed))
}

/// Returns false for a `test` that fails.
fn perform(pod: &mut Value, operation: PatchOperation, budget: &Budget<'_>) -> Result<bool, Error> {
    budget.read(operation.path().as_str().len())?;
    if operation.path().count() > MAX_PATH_STEPS {
        return Err(Error::OverLimit("64 steps in a path"));
    }
    let source = match &operation {
        PatchOperation::Copy(copy) => pod.pointer(copy.from.as_str()),
        PatchOperation::Move(moved) => pod.pointer(moved.from.as_str()),
        _ => None,
    };
    // Copies of copies would double in size, and moves would deepen, for free.
    source.map(|source| Val::from(source).to_json(budget)).transpose()?;
    let in_object = operation
        .path()
        .parent()
        .and_then(|parent| pod.pointer(parent.as_str()))
        .is_some_and(Value::is_object);
    let operation = match operation {
        // The API server lets an absent key be replaced.
        PatchOperation::Replace(replace) if in_object => PatchOperation::Add(AddOperation {
            path: replace.path,
            value: replace.value,
        }),
        other => other,
    };
    match json_patch::patch_unsafe(pod, std::slice::from_ref(&operation)) {
        Ok(()) => Ok(true),
        Err(_) if matches!(operation, PatchOperation::Test(_)) => Ok(false),
        Err(_) => Err(format!(
            "the path {} does not fit the Pod; add its parent first",
            quoted(operation.path().as_str())
        )
        .into()),
    }
}
