//! Functions on strings and bytes. A position in a string counts characters, as in Go's CEL; an offset counts bytes.

use super::{
    format,
    overload::{Call, Overload, global, method, operator},
};
use crate::{
    ast::Operator,
    budget::Budget,
    error::Error,
    types::Type::{Bool, Bytes, Int, List, String},
    value::{ListBuilder, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    operator(Operator::Add, &[String, String], String, concatenate),
    operator(Operator::Add, &[Bytes, Bytes], Bytes, concatenate_bytes),
    global("size", &[String], Int, size),
    method("size", &[String], Int, size),
    global("size", &[Bytes], Int, size_of_bytes),
    method("size", &[Bytes], Int, size_of_bytes),
    method("contains", &[String, String], Bool, contains),
    method("startsWith", &[String, String], Bool, starts_with),
    method("endsWith", &[String, String], Bool, ends_with),
    method("charAt", &[String, Int], String, char_at),
    method("indexOf", &[String, String], Int, index_of),
    method("indexOf", &[String, String, Int], Int, index_of_from),
    method("lastIndexOf", &[String, String], Int, last_index_of),
    method("lastIndexOf", &[String, String, Int], Int, last_index_of_from),
    method("lowerAscii", &[String], String, lower_ascii),
    method("upperAscii", &[String], String, upper_ascii),
    method("trim", &[String], String, trim),
    method("substring", &[String, Int], String, substring_from),
    method("substring", &[String, Int, Int], String, substring),
    method("replace", &[String, String, String], String, replace),
    method("replace", &[String, String, String, Int], String, replace),
    method("split", &[String, String], List(&String), split),
    method("split", &[String, String, Int], List(&String), split),
    method("join", &[List(&String)], String, join),
    method("join", &[List(&String), String], String, join),
    global("strings.quote", &[String], String, quote),
    global("jsonpatch.escapeKey", &[String], String, escape_key),
];

/// A limit on a number of matches or pieces. As in Go, a negative one is no limit.
pub(super) fn limit_from(count: i64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// The limit that a call may have as its last argument.
fn optional_limit(call: &Call<'_, '_>) -> usize {
    match call.arguments.last() {
        Some(Val::Int(count)) => limit_from(*count),
        _ => usize::MAX,
    }
}

/// The offset at which a character starts. The position just past the last character is valid too.
fn offset_of(text: &str, position: i64) -> Result<usize, Error> {
    let position = usize::try_from(position).map_err(|_| Error::IndexOutOfRange)?;
    let starts = text.char_indices().map(|(offset, _)| offset);
    starts.chain([text.len()]).nth(position).ok_or(Error::IndexOutOfRange)
}

/// The position of what a search found at this offset, or -1.
fn position_of(text: &str, found: Option<usize>) -> Val<'static> {
    match found {
        Some(offset) => Val::count(text[..offset].chars().count()),
        None => Val::Int(-1),
    }
}

fn concatenate<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let left = call.string(0)?;
    let right = call.string(1)?;
    // The text is built once here, and once more as a value.
    call.budget.allocate(left.len() + right.len())?;
    Val::string(&[left, right].concat(), call.budget)
}

fn concatenate_bytes<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let left = call.bytes(0)?;
    let right = call.bytes(1)?;
    call.budget.allocate(2 * (left.len() + right.len()))?;
    Ok(Val::Bytes([left, right].concat().into()))
}

fn size<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::count(call.string(0)?.chars().count()))
}

fn size_of_bytes<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::count(call.bytes(0)?.len()))
}

fn contains<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.string(0)?.contains(call.string(1)?)))
}

fn starts_with<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.string(0)?.starts_with(call.string(1)?)))
}

fn ends_with<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(call.string(0)?.ends_with(call.string(1)?)))
}

/// Empty at the end of the string.
fn char_at<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    let start = offset_of(text, call.int(1)?)?;
    let end = text.ceil_char_boundary(start + 1);
    Val::string(&text[start..end], call.budget)
}

fn index_of<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    Ok(position_of(text, text.find(call.string(1)?)))
}

/// What a search from a position gives without searching: that position for an empty string, and -1 past the end.
fn answer_without_search(call: &Call<'_, '_>) -> Result<Option<Val<'static>>, Error> {
    let position = call.int(2)?;
    if call.string(1)?.is_empty() {
        return Ok(Some(Val::Int(position)));
    }
    let length = call.string(0)?.chars().count();
    let is_past_end = usize::try_from(position).is_ok_and(|position| position >= length);
    Ok(is_past_end.then_some(Val::Int(-1)))
}

fn index_of_from<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    if let Some(answer) = answer_without_search(call)? {
        return Ok(answer);
    }
    let text = call.string(0)?;
    let start = offset_of(text, call.int(2)?)?;
    let found = text[start..].find(call.string(1)?);
    Ok(position_of(text, found.map(|offset| start + offset)))
}

fn last_index_of<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    Ok(position_of(text, text.rfind(call.string(1)?)))
}

fn last_index_of_from<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    if let Some(answer) = answer_without_search(call)? {
        return Ok(answer);
    }
    let text = call.string(0)?;
    let part = call.string(1)?;
    // The position bounds where a match starts, so the match itself may run past it.
    let last_start = offset_of(text, call.int(2)?)?;
    let end = text.floor_char_boundary(last_start + part.len());
    Ok(position_of(text, text[..end].rfind(part)))
}

fn lower_ascii<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Val::string(&call.string(0)?.to_ascii_lowercase(), call.budget)
}

fn upper_ascii<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Val::string(&call.string(0)?.to_ascii_uppercase(), call.budget)
}

fn trim<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Val::string(call.string(0)?.trim(), call.budget)
}

fn substring_from<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    let start = offset_of(text, call.int(1)?)?;
    Val::string(&text[start..], call.budget)
}

fn substring<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    let start = offset_of(text, call.int(1)?)?;
    let end = offset_of(text, call.int(2)?)?;
    if end < start {
        return Err(Error::SubstringReversed);
    }
    Val::string(&text[start..end], call.budget)
}

fn replace<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    let old = call.string(1)?;
    let new = call.string(2)?;
    let limit = optional_limit(call);
    // The result can be far longer than the arguments, so it is charged for before it is built.
    let replacements = text.matches(old).take(limit).count();
    call.budget.allocate(replacements.saturating_mul(new.len() + 1))?;
    Val::string(&text.replacen(old, new, limit), call.budget)
}

fn split<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    let separator = call.string(1)?;
    let limit = optional_limit(call);
    if separator.is_empty() {
        return split_into_characters(text, limit, call.budget);
    }
    let mut pieces = ListBuilder::new(call.budget)?;
    for piece in text.splitn(limit, separator) {
        pieces.push(Val::string(piece, call.budget))?;
    }
    Ok(pieces.finish())
}

/// Rust's own split would add an empty piece at each end, and Go's does not.
fn split_into_characters<'a>(text: &str, limit: usize, budget: &Budget<'_>) -> Result<Val<'a>, Error> {
    let mut pieces = ListBuilder::new(budget)?;
    for (position, (start, character)) in text.char_indices().take(limit).enumerate() {
        // The last piece that the limit allows takes the rest.
        let end = if position + 1 == limit {
            text.len()
        } else {
            start + character.len_utf8()
        };
        pieces.push(Val::string(&text[start..end], budget))?;
    }
    Ok(pieces.finish())
}

fn join<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let separator = if call.arguments.len() > 1 { call.string(1)? } else { "" };
    let mut joined = std::string::String::new();
    for (index, item) in call.list(0)?.iter().enumerate() {
        let text = item.as_str().ok_or(Error::JoinNeedsStrings)?;
        call.budget.allocate(text.len() + separator.len())?;
        if index > 0 {
            joined.push_str(separator);
        }
        joined.push_str(text);
    }
    Val::string(&joined, call.budget)
}

fn quote<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    call.budget.allocate(2 * text.len())?;
    Val::string(&format::quote(text, false), call.budget)
}

/// As RFC 6901 has it.
fn escape_key<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let escaped = call.string(0)?.replace('~', "~0").replace('/', "~1");
    Val::string(&escaped, call.budget)
}
