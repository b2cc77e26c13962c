//! Making and opening optionals. `or`, `orValue`, `optMap` and `optFlatMap` are lazy, so the evaluator has those.

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    types::Type::{Bool, List, Optional, T},
    value::{ListBuilder, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("optional.none", &[], Optional(&T), none),
    global("optional.of", &[T], Optional(&T), of),
    global("optional.ofNonZeroValue", &[T], Optional(&T), of_non_zero_value),
    method("hasValue", &[Optional(&T)], Bool, has_value),
    method("value", &[Optional(&T)], T, value),
    global("optional.unwrap", &[List(&Optional(&T))], List(&T), unwrap),
    method("unwrapOpt", &[List(&Optional(&T))], List(&T), unwrap),
];

#[expect(clippy::unnecessary_wraps, reason = "the table's implementations have one type")]
fn none<'a>(_: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Optional(None))
}

#[expect(clippy::unnecessary_wraps, reason = "the table's implementations have one type")]
fn of<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::optional(Some(call.arguments[0].clone())))
}

fn of_non_zero_value<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    if is_zero(&call.arguments[0]) {
        none(call)
    } else {
        of(call)
    }
}

fn unwrap<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let list = call.list(0)?;
    call.budget.step(list.len())?;
    let mut values = ListBuilder::new(call.budget)?;
    for item in list.iter() {
        let Val::Optional(inner) = item else {
            return Err(Error::NotOptional(item.runtime_type()));
        };
        values.push_if_present(Ok(inner.as_deref().cloned()))?;
    }
    Ok(values.finish())
}

fn is_zero(value: &Val<'_>) -> bool {
    match value {
        Val::Null | Val::Bool(false) => true,
        Val::String(text) => text.is_empty(),
        Val::Bytes(bytes) => bytes.is_empty(),
        Val::Duration(duration) => duration.is_zero(),
        Val::List(list) => list.len() == 0,
        Val::Map(map) => map.len() == 0,
        other => other.as_double() == Some(0.0),
    }
}

fn has_value<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.optional(0)?.is_some()))
}

fn value<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    call.optional(0)?.cloned().ok_or(Error::EmptyOptional)
}
