//! What a scalar means to kubectl, which resolves it by YAML 1.1 and Go's syntax for numbers.

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{ScalarStyle, Tag};
use serde_json::{Number, Value};

use crate::error::Problem;

/// What `!!` stands for.
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

pub(crate) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
    match tag {
        Some(tag) => tagged(text, tag),
        None if style == ScalarStyle::Plain => bare(text),
        None => Ok(text.into()),
    }
}

/// Whether a key is the `<<` that merges. In quotes it is a key like any other.
pub(crate) fn is_merge_key(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> bool {
    if text != "<<" {
        return false;
    }
    match tag {
        Some(tag) => tag.suffix_in_namespace(STANDARD_TAGS).as_deref() == Some("merge"),
        None => style == ScalarStyle::Plain,
    }
}

/// The words that are not text unless they are quoted.
pub(crate) fn keyword(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        _ => None,
    }
}

/// kubectl sends 1.0 as 1.
pub(crate) fn from_float(float: f64) -> Value {
    if float.fract() == 0.0
        && float.abs() < 1e19
        && let Ok(whole) = float.to_string().parse::<i64>()
    {
        return whole.into();
    }
    float.into()
}

fn bare(text: &str) -> Result<Value, Problem> {
    if let Some(value) = keyword(text) {
        return Ok(value);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Err(Problem::NotFinite);
    }
    if text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.')) {
        let digits = text.replace('_', "");
        if let Some(integer) = integer(&digits) {
            return Ok(integer.into());
        }
        // Rust also reads `-inf`, and `1e999` as infinity. To kubectl both are text.
        if let Ok(float) = digits.parse::<f64>()
            && float.is_finite()
        {
            return Ok(from_float(float));
        }
    }
    Ok(text.into())
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a second sign.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn tagged(text: &str, tag: &Tag) -> Result<Value, Problem> {
    let (name, fits): (_, fn(&Value) -> bool) = match tag.suffix_in_namespace(STANDARD_TAGS).as_deref() {
        Some("null") => ("null", Value::is_null),
        Some("bool") => ("bool", Value::is_boolean),
        Some("float") => ("float", Value::is_number),
        Some("int") => {
            return integer(&text.replace('_', ""))
                .map(Value::from)
                .ok_or(Problem::WrongTag("int"));
        }
        Some("binary") => return binary(text),
        // Any other tag, such as Ansible's `!unsafe`, makes it text.
        _ => return Ok(text.into()),
    };
    let value = bare(text)?;
    if fits(&value) {
        Ok(value)
    } else {
        Err(Problem::WrongTag(name))
    }
}

fn binary(text: &str) -> Result<Value, Problem> {
    let bytes = BASE64_STANDARD
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| Problem::WrongTag("binary"))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
