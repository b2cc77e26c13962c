//! Fields and indexes: `a.b`, `a[b]`, their optional forms, and `has`.

use std::rc::Rc;

use super::Context;
use crate::text::quoted;
use crate::{
    ast::{Expr, Kind, Literal, Presence},
    error::Error,
    value::{List, Val},
};

/// What stands after the dot, or between the brackets.
#[derive(Clone, Copy)]
enum Key<'a> {
    /// A field's name or a string literal.
    Written(&'a str),
    Computed(&'a Expr),
}

impl<'a> Context<'a> {
    pub(super) fn select(&mut self, operand: &'a Expr, field: &'a str, presence: Presence) -> Result<Val<'a>, Error> {
        self.access(operand, Key::Written(field), presence)
    }

    pub(super) fn index(&mut self, operand: &'a Expr, key: &'a Expr, presence: Presence) -> Result<Val<'a>, Error> {
        let key = match &key.kind {
            Kind::Literal(Literal::String(text)) => Key::Written(text),
            _ => Key::Computed(key),
        };
        self.access(operand, key, presence)
    }

    pub(super) fn has(&mut self, operand: &'a Expr, field: &'a str) -> Result<Val<'a>, Error> {
        let found = self.select(operand, field, Presence::Optional)?;
        Ok(Val::Bool(matches!(found, Val::Optional(Some(_)))))
    }

    fn access(&mut self, operand: &'a Expr, key: Key<'a>, mut presence: Presence) -> Result<Val<'a>, Error> {
        let container = match self.eval(operand)? {
            Val::Optional(None) => return Ok(Val::Optional(None)),
            Val::Optional(Some(inner)) => {
                // Once a chain is optional, the rest of it is.
                presence = Presence::Optional;
                Rc::unwrap_or_clone(inner)
            }
            plain => plain,
        };
        let key_value = match key {
            Key::Written(text) => {
                // The step that any literal costs.
                self.budget.step(1)?;
                Val::from(text)
            }
            Key::Computed(expr) => self.eval(expr)?,
        };
        let found = match &container {
            Val::Map(map) => map.get(&key_value, self.budget)?,
            Val::List(list) => item_at(list, &key_value)?,
            _ => None,
        };
        match (presence, found) {
            (Presence::Optional, found) => Ok(Val::optional(found)),
            (Presence::Required, Some(value)) => Ok(value),
            (Presence::Required, None) => Err(not_found(&container, key)),
        }
    }
}

fn item_at<'a>(list: &List<'a>, index: &Val<'_>) -> Result<Option<Val<'a>>, Error> {
    let index = match index {
        Val::Int(index) => usize::try_from(*index),
        Val::Uint(index) => usize::try_from(*index),
        #[expect(
            clippy::cast_possible_truncation,
            reason = "it has no fraction, and one too large finds nothing"
        )]
        Val::Double(index) if index.fract() == 0.0 => usize::try_from(*index as i64),
        other => return Err(Error::BadListIndex(other.runtime_type())),
    };
    match index {
        Ok(index) => Ok(list.get(index)),
        Err(_) => Ok(None),
    }
}

/// Only a key from the policy is shown: one from the Pod might be a secret.
fn not_found(container: &Val<'_>, key: Key<'_>) -> Error {
    match key {
        Key::Written(text) => Error::NoSuchKey {
            quoted_key: quoted(text).into(),
        },
        Key::Computed(_) => Error::NoSuchElement(container.runtime_type()),
    }
}
