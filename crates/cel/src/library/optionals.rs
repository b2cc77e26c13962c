//! Making and opening optionals. `or`, `orValue`, `optMap` and `optFlatMap` are lazy, so the evaluator has those.

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    types::Type::{Bool, Optional, T},
    value::Val,
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("optional.none", &[], Optional(&T), none),
    global("optional.of", &[T], Optional(&T), of),
    global("optional.ofNonZeroValue", &[T], Optional(&T), of_non_zero_value),
    method("hasValue", &[Optional(&T)], Bool, has_value),
    method("value", &[Optional(&T)], T, value),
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
