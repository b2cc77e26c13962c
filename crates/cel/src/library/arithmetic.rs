//! Arithmetic on numbers and times. No operand is converted: `1 + 1.0` has no overload.

use super::overload::{Call, Overload, Style, operator};
use crate::{
    ast::Operator::{Add, Divide, Multiply, Negate, Remainder, Subtract},
    error::Error,
    types::Type::{Double, Duration, Int, Timestamp, Uint},
    value::{Val, checked_duration},
};

pub(super) const OVERLOADS: &[Overload] = &[
    operator(Add, &[Int, Int], Int, add_integers),
    operator(Add, &[Uint, Uint], Uint, add_integers),
    operator(Add, &[Double, Double], Double, add_doubles),
    operator(Add, &[Duration, Duration], Duration, add_durations),
    operator(Add, &[Timestamp, Duration], Timestamp, timestamp_plus_duration),
    operator(Add, &[Duration, Timestamp], Timestamp, duration_plus_timestamp),
    operator(Subtract, &[Int, Int], Int, subtract_integers),
    operator(Subtract, &[Uint, Uint], Uint, subtract_integers),
    operator(Subtract, &[Double, Double], Double, subtract_doubles),
    operator(Subtract, &[Duration, Duration], Duration, subtract_durations),
    operator(Subtract, &[Timestamp, Duration], Timestamp, timestamp_minus_duration),
    operator(Subtract, &[Timestamp, Timestamp], Duration, subtract_timestamps),
    operator(Multiply, &[Int, Int], Int, multiply_integers),
    operator(Multiply, &[Uint, Uint], Uint, multiply_integers),
    operator(Multiply, &[Double, Double], Double, multiply_doubles),
    operator(Divide, &[Int, Int], Int, divide_integers),
    operator(Divide, &[Uint, Uint], Uint, divide_integers),
    operator(Divide, &[Double, Double], Double, divide_doubles),
    operator(Remainder, &[Int, Int], Int, remainder),
    operator(Remainder, &[Uint, Uint], Uint, remainder),
    operator(Negate, &[Int], Int, negate_int),
    operator(Negate, &[Double], Double, negate_double),
];

/// `+` for `sum()`, which adds numbers and times but does not concatenate.
pub(super) fn add_items<'a>(items: &[Val<'a>; 2], sum: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    for overload in OVERLOADS {
        if matches!(overload.style, Style::Operator(Add)) && overload.accepts(items) {
            return overload.call(items, sum.budget, sum.devices);
        }
    }
    Err(Error::ItemsNotAddable)
}

/// Works in a type that holds both `int` and `uint`, and then checks that the result fits the operands' own.
fn on_integers<'a>(call: &Call<'_, 'a>, operation: impl Fn(i128, i128) -> Option<i128>) -> Result<Val<'a>, Error> {
    let narrowed = match *call.arguments {
        [Val::Int(left), Val::Int(right)] => {
            let wide = operation(left.into(), right.into()).ok_or(Error::Arithmetic)?;
            i64::try_from(wide).map(Val::Int)
        }
        [Val::Uint(left), Val::Uint(right)] => {
            let wide = operation(left.into(), right.into()).ok_or(Error::Arithmetic)?;
            u64::try_from(wide).map(Val::Uint)
        }
        _ => return Err(call.no_overload()),
    };
    narrowed.map_err(|_| Error::Arithmetic)
}

fn add_integers<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    on_integers(call, i128::checked_add)
}

fn subtract_integers<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    on_integers(call, i128::checked_sub)
}

fn multiply_integers<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    on_integers(call, i128::checked_mul)
}

fn divide_integers<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    on_integers(call, i128::checked_div)
}

fn remainder<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    on_integers(call, i128::checked_rem)
}

fn negate_int<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let negated = call.int(0)?.checked_neg().ok_or(Error::NegationOverflow)?;
    Ok(Val::Int(negated))
}

fn add_doubles<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(call.double(0)? + call.double(1)?))
}

fn subtract_doubles<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(call.double(0)? - call.double(1)?))
}

fn multiply_doubles<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(call.double(0)? * call.double(1)?))
}

fn divide_doubles<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(call.double(0)? / call.double(1)?))
}

fn negate_double<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Double(-call.double(0)?))
}

fn add_durations<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let sum = call.duration(0)?.checked_add(call.duration(1)?);
    sum.and_then(checked_duration)
        .map(Val::Duration)
        .ok_or(Error::Arithmetic)
}

fn subtract_durations<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let difference = call.duration(0)?.checked_sub(call.duration(1)?);
    difference
        .and_then(checked_duration)
        .map(Val::Duration)
        .ok_or(Error::Arithmetic)
}

fn timestamp_plus_duration<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let later = call.timestamp(0)?.checked_add(call.duration(1)?);
    later.map(Val::Timestamp).ok_or(Error::Arithmetic)
}

fn duration_plus_timestamp<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let later = call.timestamp(1)?.checked_add(call.duration(0)?);
    later.map(Val::Timestamp).ok_or(Error::Arithmetic)
}

fn timestamp_minus_duration<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let backward = call.duration(1)?.checked_neg().ok_or(Error::Arithmetic)?;
    let earlier = call.timestamp(0)?.checked_add(backward);
    earlier.map(Val::Timestamp).ok_or(Error::Arithmetic)
}

fn subtract_timestamps<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let difference = call.timestamp(0)?.duration_since(call.timestamp(1)?);
    difference.map(Val::Duration).ok_or(Error::Arithmetic)
}
