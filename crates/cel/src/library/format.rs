//! Values as text: `string()`, and `format()` as version 2 of Go's library of strings has it.

use std::fmt::Write;

use super::{
    numbers,
    overload::{Call, Overload, method},
};
use crate::{budget::Budget, error::Error, types::Type, value::Val};

pub(super) const OVERLOADS: &[Overload] = &[method(
    "format",
    &[Type::String, Type::List(&Type::Dyn)],
    Type::String,
    format,
)];

const DEFAULT_PRECISION: usize = 6;
const MAX_PRECISION: usize = 1000;
/// The longest that one byte becomes when it is quoted, as in `\x1f`.
const MAX_ESCAPE_BYTES: usize = 4;

/// A `%` and what follows it.
#[derive(Clone, Copy)]
pub(crate) struct Verb {
    pub(crate) letter: char,
    precision: usize,
}

/// Splits off the text before the next verb, and that verb. `%%` is a verb that takes no value.
pub(crate) fn next_verb<'t>(template: &mut &'t str) -> Result<(&'t str, Option<Verb>), Error> {
    let Some((plain, mut rest)) = template.split_once('%') else {
        return Ok((std::mem::take(template), None));
    };
    let mut precision = DEFAULT_PRECISION;
    if let Some(after_dot) = rest.strip_prefix('.') {
        rest = after_dot.trim_start_matches(|character: char| character.is_ascii_digit());
        let digits = &after_dot[..after_dot.len() - rest.len()];
        precision = digits.parse().map_err(|_| Error::BadFormat)?;
    }
    let letter = rest.chars().next().ok_or(Error::BadFormat)?;
    if precision > MAX_PRECISION || !"sdfeboxX%".contains(letter) {
        return Err(Error::BadFormat);
    }
    *template = &rest[1..];
    Ok((plain, Some(Verb { letter, precision })))
}

impl Verb {
    /// The types that it can show, besides a few strings such as `NaN`.
    pub(crate) fn takes(self) -> &'static [Type] {
        use Type::{Bool, Bytes, Double, Duration, Dyn, Int, List, Map, Meta, Number, String, Timestamp, Uint};
        match self.letter {
            'd' | 'o' => &[Int, Uint],
            'f' | 'e' => &[Double],
            'b' => &[Int, Uint, Bool],
            'x' | 'X' => &[Int, Uint, String, Bytes],
            _ => &[
                String,
                Number,
                Bool,
                Bytes,
                Duration,
                Timestamp,
                Meta,
                List(&Dyn),
                Map(&Dyn, &Dyn),
            ],
        }
    }

    fn show(self, value: &Val<'_>, budget: &Budget<'_>) -> Result<String, Error> {
        let text = match (self.letter, value) {
            ('s', _) => any_text(value, budget)?,
            ('f', _) => numbers::fixed(double(value)?, self.precision),
            ('e', _) => numbers::scientific(double(value)?, self.precision),
            ('b', Val::Bool(truth)) => u8::from(*truth).to_string(),
            ('x' | 'X', Val::String(text)) => hexadecimal(text.as_bytes(), budget)?,
            ('x' | 'X', Val::Bytes(bytes)) => hexadecimal(bytes, budget)?,
            (_, Val::Int(number)) => self.show_integer(*number < 0, number.unsigned_abs()),
            (_, Val::Uint(number)) => self.show_integer(false, *number),
            _ => return Err(Error::BadFormat),
        };
        Ok(if self.letter == 'X' { text.to_uppercase() } else { text })
    }

    fn show_integer(self, is_negative: bool, magnitude: u64) -> String {
        let sign = if is_negative { "-" } else { "" };
        match self.letter {
            'b' => format!("{sign}{magnitude:b}"),
            'o' => format!("{sign}{magnitude:o}"),
            'x' | 'X' => format!("{sign}{magnitude:x}"),
            _ => format!("{sign}{magnitude}"),
        }
    }
}

fn format<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let mut template = call.string(0)?;
    let mut values = call.list(1)?.iter();
    let mut formatted = String::new();
    while !template.is_empty() {
        let (plain, verb) = next_verb(&mut template)?;
        let shown = match verb {
            None => String::new(),
            Some(Verb { letter: '%', .. }) => "%".to_owned(),
            Some(verb) => verb.show(&values.next().ok_or(Error::BadFormat)?, call.budget)?,
        };
        call.budget.allocate(plain.len() + shown.len())?;
        formatted.extend([plain, &shown]);
    }
    Val::string(&formatted, call.budget)
}

fn double(value: &Val<'_>) -> Result<f64, Error> {
    match (value, value.as_str()) {
        (Val::Double(number), _) => Ok(*number),
        (_, Some("NaN")) => Ok(f64::NAN),
        (_, Some("Infinity")) => Ok(f64::INFINITY),
        (_, Some("-Infinity")) => Ok(f64::NEG_INFINITY),
        _ => Err(Error::BadFormat),
    }
}

fn hexadecimal(bytes: &[u8], budget: &Budget<'_>) -> Result<String, Error> {
    budget.allocate(2 * bytes.len())?;
    let mut text = String::new();
    for byte in bytes {
        let _ = write!(text, "{byte:02x}");
    }
    Ok(text)
}

/// What `string()` gives, for a value that it can convert.
pub(super) fn scalar_text(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::String(text) => (**text).to_owned(),
        Val::Bool(truth) => truth.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => numbers::shortest(*number),
        Val::Bytes(bytes) => str::from_utf8(bytes).ok()?.to_owned(),
        Val::Timestamp(time) => time.to_string(),
        Val::Duration(duration) => format!("{}s", duration.as_secs_f64()),
        _ => return None,
    })
}

/// A value as `%s` shows it. A value's depth is bounded, and so is this recursion.
fn any_text(value: &Val<'_>, budget: &Budget<'_>) -> Result<String, Error> {
    match value {
        Val::Null => Ok("null".to_owned()),
        Val::Type(name) => Ok(name.to_string()),
        Val::List(list) => {
            let mut members = Vec::new();
            for item in list.iter() {
                members.push(member_text(&item, budget)?);
            }
            Ok(format!("[{}]", members.join(", ")))
        }
        Val::Map(map) => {
            let mut entries = Vec::new();
            for (key, value) in map.iter() {
                entries.push([member_text(&key, budget)?, member_text(&value, budget)?]);
            }
            entries.sort();
            let entries: Vec<_> = entries.iter().map(|entry| entry.join(":")).collect();
            Ok(format!("{{{}}}", entries.join(", ")))
        }
        _ => scalar_text(value).ok_or(Error::BadFormat),
    }
}

/// Inside a list or a map, a value looks as it would in CEL.
fn member_text(value: &Val<'_>, budget: &Budget<'_>) -> Result<String, Error> {
    let text = any_text(value, budget)?;
    budget.allocate(size_of::<String>() + MAX_ESCAPE_BYTES * text.len())?;
    Ok(match value {
        Val::String(_) => quote(&text, true),
        Val::Bytes(_) => format!("b{}", quote(&text, true)),
        Val::Double(number) => numbers::member(*number),
        Val::Timestamp(_) => format!("timestamp(\"{text}\")"),
        Val::Duration(_) => format!("duration(\"{text}\")"),
        _ => text,
    })
}

/// `strings.quote` leaves the control characters that have no letter as they are, and Go's own quoting does not.
pub(super) fn quote(text: &str, escapes_all_controls: bool) -> String {
    const ESCAPED: &str = "\u{7}\u{8}\u{c}\n\r\t\u{b}\\\"";
    const LETTERS: &str = "abfnrtv\\\"";
    let mut quoted = String::from('"');
    for character in text.chars() {
        if let Some(position) = ESCAPED.find(character) {
            quoted.extend(["\\", &LETTERS[position..=position]]);
        } else if escapes_all_controls && character.is_ascii_control() {
            let _ = write!(quoted, "\\x{:02x}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}
