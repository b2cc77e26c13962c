//! Conversions between types, and `type` and `dyn`.

use std::str::FromStr;

use super::{
    format::scalar_text,
    overload::{Call, Overload, global},
};
use crate::{
    error::Error,
    types::{
        RuntimeType,
        Type::{Bool, Bytes, Double, Duration, Dyn, Int, Meta, Never, Number, String, Timestamp, Uint},
    },
    value::{self, Val, parse_go_duration},
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("type", &[Dyn], Meta, type_of),
    global("dyn", &[Dyn], Dyn, identity),
    global("bool", &[Bool], Bool, identity),
    global("bool", &[String], Bool, string_to_bool),
    global("int", &[Int], Int, identity),
    global("int", &[Uint], Int, uint_to_int),
    global("int", &[Double], Int, double_to_int),
    global("int", &[String], Int, string_to_int),
    global("int", &[Timestamp], Int, timestamp_to_int),
    global("int", &[Duration], Int, duration_to_int),
    global("uint", &[Uint], Uint, identity),
    global("uint", &[Int], Uint, int_to_uint),
    global("uint", &[Double], Uint, double_to_uint),
    global("uint", &[String], Uint, string_to_uint),
    global("double", &[Number], Double, to_double),
    global("double", &[String], Double, string_to_double),
    // Here and for `string`, any other type "cannot be converted".
    global("double", &[Dyn], Never, to_double),
    global("string", &[String], String, identity),
    global("string", &[Number], String, to_string),
    global("string", &[Bool], String, to_string),
    global("string", &[Bytes], String, to_string),
    global("string", &[Duration], String, to_string),
    global("string", &[Timestamp], String, to_string),
    global("string", &[Dyn], Never, to_string),
    global("bytes", &[Bytes], Bytes, identity),
    global("bytes", &[String], Bytes, string_to_bytes),
    global("duration", &[Duration], Duration, identity),
    global("duration", &[String], Duration, string_to_duration),
    global("timestamp", &[Timestamp], Timestamp, identity),
    global("timestamp", &[String], Timestamp, string_to_timestamp),
    global("timestamp", &[Int], Timestamp, int_to_timestamp),
];

const TWO_TO_THE_63: f64 = 9_223_372_036_854_775_808.0;
const TWO_TO_THE_64: f64 = 2.0 * TWO_TO_THE_63;

fn parse<T: FromStr>(call: &Call<'_, '_>, to: RuntimeType) -> Result<T, Error> {
    call.string(0)?.parse().map_err(|_| call.not_convertible(to))
}

#[expect(clippy::unnecessary_wraps, reason = "the table's implementations have one type")]
fn type_of<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Type(call.arguments[0].runtime_type()))
}

#[expect(clippy::unnecessary_wraps, reason = "the table's implementations have one type")]
fn identity<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(call.arguments[0].clone())
}

/// The spellings are those of Go's `strconv.ParseBool`.
fn string_to_bool<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    match call.string(0)? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(Val::Bool(true)),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(Val::Bool(false)),
        _ => Err(call.not_convertible(RuntimeType::Bool)),
    }
}

fn uint_to_int<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    match i64::try_from(call.uint(0)?) {
        Ok(number) => Ok(Val::Int(number)),
        Err(_) => Err(call.not_convertible(RuntimeType::Int)),
    }
}

#[expect(clippy::cast_possible_truncation, reason = "the range is checked")]
fn double_to_int<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let number = call.double(0)?;
    if number.abs() < TWO_TO_THE_63 {
        return Ok(Val::Int(number as i64));
    }
    Err(call.not_convertible(RuntimeType::Int))
}

fn string_to_int<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    parse(call, RuntimeType::Int).map(Val::Int)
}

fn timestamp_to_int<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Int(call.timestamp(0)?.seconds()))
}

fn duration_to_int<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let nanos = i64::try_from(call.duration(0)?.as_nanos());
    nanos.map(Val::Int).map_err(|_| call.not_convertible(RuntimeType::Int))
}

fn int_to_uint<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    match u64::try_from(call.int(0)?) {
        Ok(number) => Ok(Val::Uint(number)),
        Err(_) => Err(call.not_convertible(RuntimeType::Uint)),
    }
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "the range is checked"
)]
fn double_to_uint<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let number = call.double(0)?;
    if (0.0..TWO_TO_THE_64).contains(&number) {
        return Ok(Val::Uint(number as u64));
    }
    Err(call.not_convertible(RuntimeType::Uint))
}

fn string_to_uint<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    // Go takes a sign only for a signed type.
    if call.string(0)?.starts_with('+') {
        return Err(call.not_convertible(RuntimeType::Uint));
    }
    parse(call, RuntimeType::Uint).map(Val::Uint)
}

fn to_double<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    match call.arguments[0].as_double() {
        Some(number) => Ok(Val::Double(number)),
        None => Err(call.not_convertible(RuntimeType::Double)),
    }
}

fn string_to_double<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let number = parse_go_float(&call.string(0)?.to_ascii_lowercase());
    number.map(Val::Double).ok_or(call.not_convertible(RuntimeType::Double))
}

/// Unlike Rust, Go reads hexadecimal and `1_000`, and refuses a number that is too large and a sign before `nan`.
fn parse_go_float(text: &str) -> Option<f64> {
    let is_digit = |digit: char| digit.is_digit(if text.contains("0x") { 16 } else { 10 });
    for (position, _) in text.match_indices('_') {
        let follows_digit = text[..position].ends_with(is_digit) || text[..position].ends_with("0x");
        if !follows_digit || !text[position + 1..].starts_with(is_digit) {
            return None;
        }
    }
    let text = &text.replace('_', "");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = match unsigned.strip_prefix("0x") {
        Some(hex) if text.starts_with('-') => -parse_hex_float(hex)?,
        Some(hex) => parse_hex_float(hex)?,
        None => text.parse().ok()?,
    };
    (number.is_finite() || unsigned.starts_with("inf") || text == "nan").then_some(number)
}

fn parse_hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut mantissa = None;
    for digit in whole.chars().chain(fraction.chars()) {
        mantissa = Some(mantissa.unwrap_or(0.0) * 16.0 + f64::from(digit.to_digit(16)?));
    }
    let twos = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * f64::from(u32::try_from(fraction.len()).ok()?);
    Some(mantissa? * twos.exp2())
}

fn to_string<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    match scalar_text(&call.arguments[0]) {
        Some(text) => Val::string(&text, call.budget),
        None => Err(call.not_convertible(RuntimeType::String)),
    }
}

fn string_to_bytes<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Val::bytes(call.string(0)?.as_bytes(), call.budget)
}

fn string_to_duration<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    parse_go_duration(call.string(0)?)
        .map(Val::Duration)
        .ok_or(call.not_convertible(RuntimeType::Duration))
}

fn string_to_timestamp<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let time = value::Timestamp::parse(call.string(0)?);
    time.map(Val::Timestamp)
        .ok_or(call.not_convertible(RuntimeType::Timestamp))
}

fn int_to_timestamp<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let time = value::Timestamp::from_seconds(call.int(0)?);
    time.map(Val::Timestamp)
        .ok_or(call.not_convertible(RuntimeType::Timestamp))
}
