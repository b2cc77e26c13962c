//! Values as text.

use serde_json::Value;

use super::overload::{Call, Overload, method};
use crate::cel::{budget::Budget, error::Error, types::Type, value::Val};

pub(super) const OVERLOADS: &[Overload] = &[method(
    "format",
    &[Type::String, Type::List(&Type::Dyn)],
    Type::String,
    format,
)];

/// What `string()` gives, for a value that it can convert.
pub(super) fn scalar_text(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::String(text) => (**text).to_owned(),
        Val::Bool(truth) => truth.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => number.to_string(),
        Val::Bytes(bytes) => str::from_utf8(bytes).ok()?.to_owned(),
        Val::Timestamp(time) => time.to_string(),
        Val::Duration(duration) => format!("{}s", duration.as_secs_f64()),
        _ => return None,
    })
}

fn format<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let mut template = call.string(0)?.chars();
    let mut values = call.list(1)?.iter();
    let mut formatted = String::new();
    while let Some(character) = template.next() {
        let piece = match character {
            '%' => expand_verb(template.next(), &mut values, call.budget)?,
            plain => plain.to_string(),
        };
        call.budget.allocate(piece.len())?;
        formatted.push_str(&piece);
    }
    Val::string(&formatted, call.budget)
}

/// `verb` is what follows a `%`.
fn expand_verb<'a>(
    verb: Option<char>,
    values: &mut impl Iterator<Item = Val<'a>>,
    budget: &Budget<'_>,
) -> Result<String, Error> {
    if verb == Some('%') {
        return Ok("%".to_owned());
    }
    match (verb, values.next()) {
        (Some('s'), Some(value)) => any_text(&value, budget),
        (Some('d'), Some(Val::Int(number))) => Ok(number.to_string()),
        (Some('d'), Some(Val::Uint(number))) => Ok(number.to_string()),
        _ => Err(Error::BadFormat),
    }
}

/// A value as `%s` shows it.
fn any_text(value: &Val<'_>, budget: &Budget<'_>) -> Result<String, Error> {
    if let Some(text) = scalar_text(value) {
        return Ok(text);
    }
    match value.to_json(budget)? {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(ToString::to_string).collect();
            Ok(format!("[{}]", items.join(", ")))
        }
        other => Ok(other.to_string()),
    }
}
