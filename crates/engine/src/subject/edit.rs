//! The changes that features make, each done to the JSON and written down as a patch in one step.

use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::{Map, Value};

use super::path::Path;

/// One change. Absent parents are created.
#[derive(Debug)]
pub(crate) enum Edit {
    /// Sets a key of an object.
    Set(Path, Value),
    /// Appends to a list.
    Push(Path, Value),
    /// Removes a key of an object.
    Unset(Path),
    /// Removes the items of a list at these ascending positions.
    Drop(Path, Vec<usize>),
}

impl Edit {
    pub(super) fn apply(self, object: &mut Value, patch: &mut Vec<PatchOperation>) {
        let operation = match self {
            Self::Set(path, value) => set(object, path, value),
            Self::Push(path, value) => push(object, path, value),
            Self::Unset(path) => unset(object, path),
            Self::Drop(path, positions) => drop_items(object, path, &positions),
        };
        patch.extend(operation);
    }
}

fn set(object: &mut Value, mut path: Path, mut value: Value) -> Option<PatchOperation> {
    // A patch cannot add below what is absent, so the value is wrapped until its parent exists.
    loop {
        let key = path.pop_key()?;
        if let Some(Value::Object(parent)) = path.find_mut(object) {
            let mut path = path.pointer();
            path.push_back(key.as_str());
            parent.insert(key, value.clone());
            return Some(PatchOperation::Add(AddOperation { path, value }));
        }
        value = Map::from_iter([(key, value)]).into();
    }
}

fn push(object: &mut Value, path: Path, value: Value) -> Option<PatchOperation> {
    let Some(Value::Array(items)) = path.find_mut(object) else {
        return set(object, path, Value::Array(vec![value]));
    };
    items.push(value.clone());
    let path = path.pointer().with_trailing_token("-");
    Some(PatchOperation::Add(AddOperation { path, value }))
}

fn unset(object: &mut Value, mut path: Path) -> Option<PatchOperation> {
    let pointer = path.pointer();
    let key = path.pop_key()?;
    path.find_mut(object)?.as_object_mut()?.remove(&key)?;
    Some(PatchOperation::Remove(RemoveOperation { path: pointer }))
}

/// One operation however many items go, since a patch has a limit on their number.
fn drop_items(object: &mut Value, path: Path, positions: &[usize]) -> Option<PatchOperation> {
    if positions.is_empty() {
        return None;
    }
    let items = std::mem::take(path.find_mut(object)?.as_array_mut()?);
    let mut kept = Vec::new();
    for (position, item) in items.into_iter().enumerate() {
        if positions.binary_search(&position).is_err() {
            kept.push(item);
        }
    }
    set(object, path, kept.into())
}
