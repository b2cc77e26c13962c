//! Arithmetic and comparison.

use super::{Budget, Error, Val, collections, library::Called};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget<'_>) -> Called<'a> {
    Ok(Some(match (name, arguments) {
        ("!_", [Val::Bool(truth)]) => Val::Bool(!truth),
        ("-_", [Val::Int(number)]) => Val::Int(number.checked_neg().ok_or("integer overflow")?),
        ("-_", [Val::Double(number)]) => Val::Double(-number),
        ("_==_" | "_!=_", [left, right]) => Val::Bool(left.equals(right, budget)? == (name == "_==_")),
        ("_<_" | "_<=_" | "_>_" | "_>=_", [left, right]) => {
            let holds = |order: std::cmp::Ordering| {
                name.contains(if order.is_lt() {
                    '<'
                } else if order.is_gt() {
                    '>'
                } else {
                    '='
                })
            };
            return Ok(left.order(right, budget)?.map(|order| Val::Bool(holds(order))));
        }
        ("@in", [item, Val::List(items)]) => Val::Bool(collections::position(items.iter(), item, budget)?.is_some()),
        ("@in", [key, Val::Map(table)]) => Val::Bool(table.get(key, budget)?.is_some()),
        ("_+_", [Val::Text(left), Val::Text(right)]) => {
            budget.allocate(left.len() + right.len())?;
            Val::text(&[&**left, &**right].concat(), budget)?
        }
        ("_+_", [Val::Bytes(left), Val::Bytes(right)]) => {
            budget.allocate(2 * (left.len() + right.len()))?;
            Val::Bytes([&**left, &**right].concat().into())
        }
        ("_+_", [Val::List(left), Val::List(right)]) => Val::list(left.iter().chain(right.iter()).map(Ok), budget)?,
        ("_+_" | "_-_" | "_*_" | "_/_" | "_%_", [left, right]) => return arithmetic(name, left, right),
        _ => return Ok(None),
    }))
}

pub(super) fn arithmetic<'a>(name: &str, left: &Val<'_>, right: &Val<'_>) -> Called<'a> {
    let integer = |left: i128, right: i128| match name {
        "_+_" => left.checked_add(right),
        "_-_" => left.checked_sub(right),
        "_*_" => left.checked_mul(right),
        "_/_" => left.checked_div(right),
        _ => left.checked_rem(right),
    };
    let result = match (name, left, right) {
        (_, Val::Int(left), Val::Int(right)) => integer((*left).into(), (*right).into())
            .and_then(|result| result.try_into().ok())
            .map(Val::Int),
        (_, Val::Uint(left), Val::Uint(right)) => integer((*left).into(), (*right).into())
            .and_then(|result| result.try_into().ok())
            .map(Val::Uint),
        ("_+_", Val::Double(left), Val::Double(right)) => Some(Val::Double(left + right)),
        ("_-_", Val::Double(left), Val::Double(right)) => Some(Val::Double(left - right)),
        ("_*_", Val::Double(left), Val::Double(right)) => Some(Val::Double(left * right)),
        ("_/_", Val::Double(left), Val::Double(right)) => Some(Val::Double(left / right)),
        ("_+_", Val::Duration(left), Val::Duration(right)) => left.checked_add(*right).map(Val::Duration),
        ("_-_", Val::Duration(left), Val::Duration(right)) => left.checked_sub(*right).map(Val::Duration),
        ("_+_", Val::Timestamp(time), Val::Duration(span)) | ("_+_", Val::Duration(span), Val::Timestamp(time)) => {
            time.checked_add(*span).ok().map(Val::Timestamp)
        }
        ("_-_", Val::Timestamp(time), Val::Duration(span)) => time.checked_sub(*span).ok().map(Val::Timestamp),
        ("_-_", Val::Timestamp(left), Val::Timestamp(right)) => Some(Val::Duration(left.duration_since(*right))),
        _ => return Ok(None),
    };
    result.map(Some).ok_or(Error::from("overflow, or division by zero"))
}
