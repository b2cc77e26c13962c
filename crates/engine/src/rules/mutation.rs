//! Applies what a mutation's expression gave.

use json_patch::{AddOperation, PatchOperation};
use podusher_api::PatchType;
use serde_json::Value;

use super::{error::Error, merge};
use crate::{
    cel::{Budget, Val},
    model::size,
    subject::defaults,
};

/// With the limit on a value's levels, this bounds the Pod's.
const MAX_PATH_STEPS: usize = 64;

/// A changed copy of the Pod, or `None` if a `test` in a JSON patch fails.
pub(super) fn apply(
    patch_type: PatchType,
    pod: &Value,
    patch: Value,
    budget: &Budget<'_>,
) -> Result<Option<Value>, Error> {
    // The copy is paid for in steps and not in memory, since the one before it is freed.
    budget.step(size::steps_to_copy(pod))?;
    let mut changed = pod.clone();
    match patch_type {
        PatchType::ApplyConfiguration => merge::merge_into_pod(&mut changed, patch, budget)?,
        PatchType::JsonPatch => {
            let operations: Vec<PatchOperation> = serde_json::from_value(patch).map_err(|_| Error::NotAPatch)?;
            for operation in operations {
                pay_for(&operation, &changed, budget)?;
                let operation = as_the_api_server_reads(operation, &changed);
                match json_patch::patch_unsafe(&mut changed, std::slice::from_ref(&operation)) {
                    Ok(()) => {}
                    Err(_) if matches!(operation, PatchOperation::Test(_)) => return Ok(None),
                    Err(_) => return Err(Error::NoSuchPath(operation.path().to_string())),
                }
            }
        }
    }
    // As in Kubernetes, the next mutation sees the defaults of what this one added.
    defaults::fill_changed_containers(&mut changed, pod);
    Ok(Some(changed))
}

fn pay_for(operation: &PatchOperation, pod: &Value, budget: &Budget<'_>) -> Result<(), Error> {
    budget.read(operation.path().as_str().len())?;
    if operation.path().count() > MAX_PATH_STEPS {
        return Err(Error::over_limit("64 steps in a path"));
    }
    let source = match operation {
        PatchOperation::Copy(copy) => pod.pointer(copy.from.as_str()),
        PatchOperation::Move(moved) => pod.pointer(moved.from.as_str()),
        _ => None,
    };
    // Copies of copies would double in size, and moves would deepen, for free.
    if let Some(source) = source {
        Val::from(source).to_json(budget)?;
    }
    Ok(())
}

/// The API server lets an absent key of an object be replaced.
fn as_the_api_server_reads(operation: PatchOperation, pod: &Value) -> PatchOperation {
    let parent = operation
        .path()
        .parent()
        .and_then(|parent| pod.pointer(parent.as_str()));
    match operation {
        PatchOperation::Replace(replace) if parent.is_some_and(Value::is_object) => PatchOperation::Add(AddOperation {
            path: replace.path,
            value: replace.value,
        }),
        other => other,
    }
}
