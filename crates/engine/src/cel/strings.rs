//! The string library. Positions count characters, as in Go's CEL.

use super::{Budget, Error, Val, library::Called, pattern::Pattern, value::List};

/// What `string()` gives.
pub(super) fn display(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::Text(text) => (**text).to_owned(),
        Val::Bool(truth) => truth.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => number.to_string(),
        Val::Bytes(bytes) => str::from_utf8(bytes).ok()?.to_owned(),
        Val::Timestamp(time) => time.to_string(),
        Val::Duration(span) => format!("{}s", span.as_secs_f64()),
        _ => return None,
    })
}

/// The byte at which a character starts, or the end.
fn offset(text: &str, position: i64) -> Result<usize, Error> {
    let mut starts = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    usize::try_from(position)
        .ok()
        .and_then(|position| starts.nth(position))
        .ok_or_else(|| "the index is out of range".into())
}

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget<'_>) -> Called<'a> {
    use Val::{Int, Text};
    let (text, rest): (&str, _) = match arguments {
        [Text(text), rest @ ..] => (text, rest),
        [Val::List(items)] if name == "join" => return join(items, "", budget).map(Some),
        [Val::List(items), Text(separator)] if name == "join" => return join(items, separator, budget).map(Some),
        _ => return Ok(None),
    };
    let made = |text: &str| Val::text(text, budget);
    let index = |found: Option<usize>| found.map_or(Int(-1), |offset| Val::count(text[..offset].chars().count()));
    let limit = if let Some(Int(limit)) = rest.last() {
        usize::try_from(*limit).unwrap_or(usize::MAX)
    } else {
        usize::MAX
    };
    Ok(Some(match (name, rest) {
        ("contains", [Text(part)]) => Val::Bool(text.contains(&**part)),
        ("startsWith", [Text(part)]) => Val::Bool(text.starts_with(&**part)),
        ("endsWith", [Text(part)]) => Val::Bool(text.ends_with(&**part)),
        ("matches" | "find" | "findAll", [Text(pattern), more @ ..]) => {
            Pattern::computed(pattern, budget)?.search(name, &[&arguments[..1], more].concat(), budget)?
        }
        ("charAt", [Int(position)]) => made(&text[offset(text, *position)?..].chars().take(1).collect::<String>())?,
        ("indexOf", [Text(part)]) => index(text.find(&**part)),
        ("indexOf", [Text(part), Int(from)]) => {
            offset(text, *from).map(|from| index(text[from..].find(&**part).map(|found| from + found)))?
        }
        ("lastIndexOf", [Text(part)]) => index(text.rfind(&**part)),
        ("lastIndexOf", [Text(part), Int(from)]) => {
            index(text[..text.floor_char_boundary(offset(text, *from)? + part.len())].rfind(&**part))
        }
        ("lowerAscii", []) => made(&text.to_ascii_lowercase())?,
        ("upperAscii", []) => made(&text.to_ascii_uppercase())?,
        ("trim", []) => made(text.trim())?,
        ("substring", [Int(start)]) => made(&text[offset(text, *start)?..])?,
        ("substring", [Int(start), Int(end)]) => made(
            text.get(offset(text, *start)?..offset(text, *end)?)
                .ok_or("the substring ends before it starts")?,
        )?,
        ("replace", [Text(old), Text(new)] | [Text(old), Text(new), Int(_)]) => {
            budget.allocate(text.matches(&**old).take(limit).count().saturating_mul(new.len() + 1))?;
            made(&text.replacen(&**old, new, limit))?
        }
        ("split", [Text(separator)] | [Text(separator), Int(_)]) if separator.is_empty() => {
            let starts = text.char_indices().take(limit).enumerate();
            Val::list(
                starts.map(|(count, (start, first))| {
                    made(
                        &text[start..if count + 1 == limit {
                            text.len()
                        } else {
                            start + first.len_utf8()
                        }],
                    )
                }),
                budget,
            )?
        }
        ("split", [Text(separator)] | [Text(separator), Int(_)]) => {
            Val::list(text.splitn(limit, &**separator).map(made), budget)?
        }
        ("format", [Val::List(values)]) => format(text, values, budget)?,
        ("strings.quote", []) => budget
            .allocate(6 * text.len())
            .and_then(|()| made(&serde_json::Value::from(text).to_string()))?,
        ("jsonpatch.escapeKey", []) => made(&text.replace('~', "~0").replace('/', "~1"))?,
        _ => return Ok(None),
    }))
}

fn join<'a>(items: &List<'_>, separator: &str, budget: &Budget<'_>) -> Result<Val<'a>, Error> {
    let mut joined = String::new();
    for (index, item) in items.iter().enumerate() {
        let Val::Text(text) = item else {
            return Err("join() needs a list of strings".into());
        };
        budget.allocate(text.len() + separator.len())?;
        joined.extend([if index > 0 { separator } else { "" }, &text]);
    }
    Val::text(&joined, budget)
}

fn format<'a>(template: &str, values: &List<'_>, budget: &Budget<'_>) -> Result<Val<'a>, Error> {
    let (mut out, mut characters, mut values) = (String::new(), template.chars(), values.iter());
    while let Some(character) = characters.next() {
        let piece = match (character == '%').then(|| characters.next()) {
            None | Some(Some('%')) => Some(character.to_string()),
            Some(Some('s')) => values.next().map(|value| show(&value, budget)).transpose()?,
            Some(Some('d')) => values
                .next()
                .filter(|value| matches!(value, Val::Int(_) | Val::Uint(_)))
                .as_ref()
                .and_then(display),
            Some(_) => None,
        };
        let piece = piece.ok_or("format() takes %s, %d and %%, each with a fitting value")?;
        budget.allocate(piece.len())?;
        out.push_str(&piece);
    }
    Val::text(&out, budget)
}

/// A value as `%s` shows it.
fn show(value: &Val<'_>, budget: &Budget<'_>) -> Result<String, Error> {
    if let Some(plain) = display(value) {
        return Ok(plain);
    }
    Ok(match value.to_json(budget)? {
        serde_json::Value::Array(items) => {
            format!(
                "[{}]",
                items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.to_string(),
    })
}
