//! What a validation reads, which decides whether a change concerns it, and whether an older Pod is excused.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    cel::{Extent, Field, Inputs, Step},
    model::{json::items, review::Operation},
    review::mutable::{changeable_parts, differs},
    schema::ALL_CONTAINERS,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Reads {
    pub(super) inputs: Inputs,
    /// The fields that each operation can change.
    fields: BTreeSet<(Operation, Field)>,
    all: BTreeSet<Field>,
}

impl Reads {
    pub(super) fn add_field(&mut self, field: &Field) {
        self.all.insert(field.clone());
        for operation in [Operation::Update, Operation::Resize, Operation::Debug] {
            for part in changeable_parts(field, operation) {
                self.fields.insert((operation, part));
            }
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.inputs |= other.inputs;
        self.fields.extend(other.fields.iter().cloned());
    }

    pub(super) fn fields(&self, operation: Operation) -> impl Iterator<Item = &Field> {
        let own = self.fields.iter().filter(move |(by, _)| *by == operation);
        own.map(|(_, field)| field)
    }

    pub(super) fn count_fields(&self) -> usize {
        self.fields.len() + self.all.len()
    }

    pub(super) fn are_changed(&self, operation: Operation, stored: &Value, pod: &Value) -> bool {
        self.fields(operation).any(|field| differs(field, stored, pod))
    }

    pub(super) fn are_all_in(&self, template: &Value) -> bool {
        self.all
            .iter()
            .all(|field| is_written(&field.path, field.extent, template))
    }

    /// Whether the result says something of the Pod alone. Any other is a gate on the action, and excuses nothing.
    pub(super) fn are_of_the_pod(&self) -> bool {
        self.inputs.object && !self.inputs.requester && !self.inputs.old_object
    }
}

/// A controller may add to any map, and to any list but those of containers.
fn is_written(path: &[Step], extent: Extent, value: &Value) -> bool {
    match path {
        [] if extent == Extent::Whole => !(value.is_null() || value.is_object() || value.is_array()),
        [] => !value.is_null(),
        [Step::Key(list), Step::Each, rest @ ..] if ALL_CONTAINERS.contains(&&**list) => items(&value[&**list])
            .iter()
            .all(|container| is_written(rest, extent, container)),
        [Step::Key(key), rest @ ..] => is_written(rest, extent, &value[&**key]),
        [Step::Each, ..] => false,
    }
}
