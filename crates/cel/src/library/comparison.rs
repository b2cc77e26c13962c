//! The operators that give a `bool`: equality, order, membership and `!`.

use std::cmp::Ordering;

use super::{
    lists::position,
    overload::{Call, Implementation, Overload, operator},
};
use crate::{
    ast::Operator,
    error::Error,
    types::Type::{Bool, Bytes, Duration, Dyn, List, Map, Never, Number, String, Timestamp},
    value::Val,
};

pub(super) const OVERLOADS: &[Overload] = &[
    operator(Operator::Not, &[Bool], Bool, not),
    operator(Operator::Equal, &[Dyn, Dyn], Bool, equal),
    operator(Operator::NotEqual, &[Dyn, Dyn], Bool, not_equal),
    operator(Operator::In, &[Dyn, List(&Dyn)], Bool, in_list),
    operator(Operator::In, &[Dyn, Map(&Dyn, &Dyn)], Bool, in_map),
];
pub(super) const LESS: &[Overload] = &for_ordered_types(Operator::Less, less);
pub(super) const LESS_OR_EQUAL: &[Overload] = &for_ordered_types(Operator::LessOrEqual, less_or_equal);
pub(super) const GREATER: &[Overload] = &for_ordered_types(Operator::Greater, greater);
pub(super) const GREATER_OR_EQUAL: &[Overload] = &for_ordered_types(Operator::GreaterOrEqual, greater_or_equal);

const fn for_ordered_types(relation: Operator, implementation: Implementation) -> [Overload; 7] {
    [
        operator(relation, &[Number, Number], Bool, implementation),
        operator(relation, &[String, String], Bool, implementation),
        operator(relation, &[Bytes, Bytes], Bool, implementation),
        operator(relation, &[Bool, Bool], Bool, implementation),
        operator(relation, &[Duration, Duration], Bool, implementation),
        operator(relation, &[Timestamp, Timestamp], Bool, implementation),
        // A comparison costs its step even when it finds no order.
        operator(relation, &[Dyn, Dyn], Never, implementation),
    ]
}

fn not<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(!call.arguments[0].truth()?))
}

fn equal<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let is_equal = call.arguments[0].equals(&call.arguments[1], call.budget)?;
    Ok(Val::Bool(is_equal))
}

fn not_equal<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let is_equal = call.arguments[0].equals(&call.arguments[1], call.budget)?;
    Ok(Val::Bool(!is_equal))
}

fn in_list<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let found = position(call.list(1)?.iter(), &call.arguments[0], call.budget)?;
    Ok(Val::Bool(found.is_some()))
}

fn in_map<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let found = call.map(1)?.get(&call.arguments[0], call.budget)?;
    Ok(Val::Bool(found.is_some()))
}

/// NaN has no order, and gives the same error as operands of unrelated types.
fn order(call: &Call<'_, '_>) -> Result<Ordering, Error> {
    match call.arguments[0].order(&call.arguments[1], call.budget)? {
        Some(order) => Ok(order),
        None => Err(call.no_overload()),
    }
}

fn less<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(order(call)?.is_lt()))
}

fn less_or_equal<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(order(call)?.is_le()))
}

fn greater<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(order(call)?.is_gt()))
}

fn greater_or_equal<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(order(call)?.is_ge()))
}
