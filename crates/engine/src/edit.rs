//! Changes to a Pod, each made to the JSON and written down as a patch in one step.

use json_patch::{AddOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Map, Value};

/// A place in a Pod. Its steps stay text until the patch escapes them.
#[derive(Clone, Debug)]
pub(crate) struct Path(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Key(String),
    Index(usize),
}

impl Path {
    pub(crate) fn new(keys: &[&str]) -> Self {
        Self(Vec::with_capacity(6)).join(keys)
    }

    pub(crate) fn join(mut self, keys: &[&str]) -> Self {
        self.0.extend(keys.iter().map(|key| Step::Key((*key).to_owned())));
        self
    }

    pub(crate) fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }
}

impl Step {
    fn enter<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => value.get_mut(key),
            Self::Index(index) => value.get_mut(index),
        }
    }
}

fn pointer(steps: &[Step]) -> PointerBuf {
    let mut pointer = PointerBuf::new();
    for step in steps {
        match step {
            Step::Key(key) => pointer.push_back(key.as_str()),
            Step::Index(index) => pointer.push_back(*index),
        }
    }
    pointer
}

fn descend<'a>(pod: &'a mut Value, steps: &[Step]) -> Option<&'a mut Value> {
    steps.iter().try_fold(pod, |value, step| step.enter(value))
}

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
    pub(crate) fn apply(self, pod: &mut Value, patch: &mut Vec<PatchOperation>) {
        match self {
            Self::Set(Path(steps), value) => set(pod, &steps, value, patch),
            Self::Push(Path(steps), value) => match descend(pod, &steps) {
                Some(Value::Array(items)) => {
                    items.push(value.clone());
                    patch.push(PatchOperation::Add(AddOperation {
                        path: pointer(&steps).with_trailing_token("-"),
                        value,
                    }));
                }
                _ => set(pod, &steps, Value::Array(vec![value]), patch),
            },
            Self::Unset(Path(steps)) => {
                if let Some((Step::Key(key), parent)) = steps.split_last()
                    && let Some(Value::Object(map)) = descend(pod, parent)
                    && map.remove(key).is_some()
                {
                    patch.push(PatchOperation::Remove(RemoveOperation { path: pointer(&steps) }));
                }
            }
            Self::Drop(_, positions) if positions.is_empty() => {}
            Self::Drop(Path(steps), positions) => {
                let Some(Value::Array(items)) = descend(pod, &steps) else {
                    return;
                };
                // One operation however many go: the API server refuses a patch of more than 10,000.
                let kept = std::mem::take(items).into_iter().enumerate();
                let kept = kept
                    .filter(|(index, _)| positions.binary_search(index).is_err())
                    .map(|(_, item)| item);
                set(pod, &steps, kept.collect(), patch);
            }
        }
    }
}

fn set(pod: &mut Value, steps: &[Step], value: Value, patch: &mut Vec<PatchOperation>) {
    let Some((Step::Key(key), parent)) = steps.split_last() else {
        return;
    };
    match descend(pod, parent) {
        Some(Value::Object(map)) => {
            map.insert(key.clone(), value.clone());
            patch.push(PatchOperation::Add(AddOperation {
                path: pointer(steps),
                value,
            }));
        }
        _ => set(pod, parent, Map::from_iter([(key.clone(), value)]).into(), patch),
    }
}
