//! Kubernetes' library for resource quantities.

use super::overload::{Call, Overload, global, method};
use crate::kubernetes::quantity::Quantity;
use crate::{
    error::Error,
    types::Type::{self, Bool, Double, Int, String},
    value::Val,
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

/// A [`Quantity`] counts billionths.
const NANOS_PER_UNIT: f64 = 1e9;

fn quantity<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let parsed = Quantity::parse(call.string(0)?).ok_or(Error::NotQuantity)?;
    Ok(Val::Quantity(parsed))
}

fn is_quantity<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(Quantity::parse(call.string(0)?).is_some()))
}

fn sign<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Int(call.quantity(0)?.0.cmp(&0) as i64))
}

fn is_integer<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.quantity(0)?.as_integer().is_some()))
}

fn as_integer<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let whole = call.quantity(0)?.as_integer().ok_or(Error::QuantityNotInteger)?;
    Ok(Val::Int(whole))
}

#[expect(clippy::cast_precision_loss, reason = "the result is approximate")]
fn as_approximate_float<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(call.quantity(0)?.0 as f64 / NANOS_PER_UNIT))
}

/// The argument of `add` or `sub`, which may be an `int`.
fn operand(call: &Call<'_, '_>) -> Result<Quantity, Error> {
    match call.arguments[1] {
        Val::Int(whole) => Ok(Quantity::from(whole)),
        _ => call.quantity(1),
    }
}

fn add<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let nanos = call.quantity(0)?.0.saturating_add(operand(call)?.0);
    Ok(Val::Quantity(Quantity(nanos)))
}

fn subtract<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let nanos = call.quantity(0)?.0.saturating_sub(operand(call)?.0);
    Ok(Val::Quantity(Quantity(nanos)))
}

fn is_less_than<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.quantity(0)? < call.quantity(1)?))
}

fn is_greater_than<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.quantity(0)? > call.quantity(1)?))
}

fn compare_to<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let order = call.quantity(0)?.cmp(&call.quantity(1)?);
    Ok(Val::Int(order as i64))
}
