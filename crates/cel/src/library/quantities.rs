//! Kubernetes' library for resource quantities.

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    types::Type::{self, Bool, Double, Int, String},
    value::{Amount, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("quantity", &[String], Type::Quantity, quantity),
    global("isQuantity", &[String], Bool, is_quantity),
    global("sign", &[Type::Quantity], Int, sign),
    method("sign", &[Type::Quantity], Int, sign),
    method("isInteger", &[Type::Quantity], Bool, is_integer),
    method("asInteger", &[Type::Quantity], Int, as_integer),
    method("asApproximateFloat", &[Type::Quantity], Double, as_approximate_float),
    method("add", &[Type::Quantity, Type::Quantity], Type::Quantity, add),
    method("add", &[Type::Quantity, Int], Type::Quantity, add),
    method("sub", &[Type::Quantity, Type::Quantity], Type::Quantity, subtract),
    method("sub", &[Type::Quantity, Int], Type::Quantity, subtract),
    method("isLessThan", &[Type::Quantity, Type::Quantity], Bool, is_less_than),
    method(
        "isGreaterThan",
        &[Type::Quantity, Type::Quantity],
        Bool,
        is_greater_than,
    ),
    method("compareTo", &[Type::Quantity, Type::Quantity], Int, compare_to),
];

fn quantity<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let parsed = Amount::parse(call.string(0)?).ok_or(Error::NotQuantity)?;
    Ok(Val::Quantity(parsed))
}

fn is_quantity<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(Amount::parse(call.string(0)?).is_some()))
}

fn sign<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Int(call.quantity(0)?.compare(0.into()) as i64))
}

fn is_integer<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.quantity(0)?.as_integer().is_some()))
}

fn as_integer<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let whole = call.quantity(0)?.as_integer().ok_or(Error::QuantityNotInteger)?;
    Ok(Val::Int(whole))
}

fn as_approximate_float<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(call.quantity(0)?.approximate()))
}

/// The argument of `add` or `sub`, which may be an `int`.
fn operand(call: &Call<'_, '_>) -> Result<Amount, Error> {
    match call.arguments[1] {
        Val::Int(whole) => Ok(Amount::from(whole)),
        _ => call.quantity(1),
    }
}

fn add<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Quantity(call.quantity(0)?.plus(operand(call)?)))
}

fn subtract<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Quantity(call.quantity(0)?.plus(operand(call)?.negated())))
}

fn is_less_than<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.quantity(0)?.compare(call.quantity(1)?).is_lt()))
}

fn is_greater_than<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.quantity(0)?.compare(call.quantity(1)?).is_gt()))
}

fn compare_to<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let order = call.quantity(0)?.compare(call.quantity(1)?);
    Ok(Val::Int(order as i64))
}
