//! What a validation reads, which decides whether a change concerns it, and whether an older Pod is excused.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    cel::{Field, Inputs},
    model::review::Operation,
    review::mutable::{changeable_parts, differs},
};

#[derive(Clone, Debug, Default)]
pub(super) struct Reads {
    pub(super) inputs: Inputs,
    /// The fields that each operation can change.
    fields: BTreeSet<(Operation, Field)>,
}

impl Reads {
    pub(super) fn add_field(&mut self, field: &Field) {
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
        self.fields.len()
    }

    pub(super) fn are_changed(&self, operation: Operation, stored: &Value, pod: &Value) -> bool {
        self.fields(operation).any(|field| differs(field, stored, pod))
    }

    /// Whether the result says something of the Pod alone. Any other is a gate on the action, and excuses nothing.
    pub(super) fn are_of_the_pod(&self) -> bool {
        self.inputs.object && !self.inputs.requester && !self.inputs.old_object
    }
}
