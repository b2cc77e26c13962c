//! Bytes to JSON values.

use std::{cell::Cell, fmt};

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Value};

/// The largest input that is read.
pub const MAX_BYTES: usize = 64 << 20;

/// How many times its own size a text may grow to through aliases.
const MAX_GROWTH: usize = 16;

/// Why an input could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is longer than [`MAX_BYTES`].
    #[error("larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// The bytes are not text.
    #[error("line {0} is neither UTF-8 nor UTF-16; save the file as UTF-8")]
    Encoding(usize),
    /// The text is neither YAML nor JSON. The message gives the place.
    #[error("{0}")]
    Syntax(String),
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(error) => return Err(Error::Encoding(bytes[..error.valid_up_to()].split(|&b| b == b'\n').count())),
        },
    };
    // Joined files carry a mark at the start of each part.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| Error::Encoding(text.split('\n').count()))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(Error::Encoding(text.split('\n').count())) }
}

/// Reads every document of a YAML or JSON stream. An empty document is `null`.
pub fn parse(text: &str) -> Result<Vec<Value>, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    // JSON is not quite a subset: YAML has no surrogate pairs, and no stream of bare objects.
    if text.trim_start().starts_with('{')
        && let Ok(documents) = serde_json::Deserializer::from_str(text).into_iter().collect()
    {
        return Ok(documents);
    }
    let budget = Cell::new(text.len().max(1 << 16) * MAX_GROWTH);
    serde_yaml::Deserializer::from_str(text)
        .map(|document| Node { source: text, budget: &budget }.deserialize(document))
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Syntax(error.to_string()))
}

#[derive(Clone, Copy)]
struct Node<'a> {
    source: &'a str,
    budget: &'a Cell<usize>,
}

impl Node<'_> {
    fn spend<E: de::Error>(self, amount: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(amount).ok_or_else(|| E::custom("aliases expand too far"))?;
        self.budget.set(left);
        Ok(())
    }

    /// The library hides a scalar's style, but lends it as a slice of the source, which shows the quote.
    fn is_bare(self, scalar: &str) -> bool {
        let offset = scalar.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        self.source.get(..offset).is_some_and(|before| {
            let line = before.rsplit('\n').next().unwrap_or_default();
            let opens_block = || before.trim_end().trim_end_matches(['-', '+']).ends_with(['|', '>']);
            !(before.ends_with(['"', '\'']) || line.trim_end().ends_with("!!str") || opens_block())
        })
    }
}

fn legacy_scalar(text: &str) -> Option<Value> {
    let octal = || text.strip_prefix('0').filter(|digits| !digits.starts_with(['+', '-']));
    crate::legacy_boolean(text).map(Value::from).or_else(|| Some(i64::from_str_radix(octal()?, 8).ok()?.into()))
}

impl<'de> DeserializeSeed<'de> for Node<'de> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(8)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'de> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if !value.is_finite() {
            return Err(E::custom("JSON has no infinity or NaN"));
        }
        // kubectl sends 1.0 as 1.
        Ok(value.to_string().parse::<i64>().map_or(value.into(), Value::from))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len())?;
        Ok(text.into())
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Value, E> {
        legacy_scalar(text).filter(|_| self.is_bare(text)).map_or_else(|| self.visit_str(text), Ok)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((key, value)) = entries.next_entry_seed(self, self)? {
            match key {
                Value::String(key) if key == "<<" => merge(&mut map, value)?,
                Value::String(key) => drop(map.insert(key, value)),
                Value::Bool(_) | Value::Number(_) => drop(map.insert(key.to_string(), value)),
                _ => return Err(de::Error::custom("a key must be text; is this an unrendered template?")),
            }
        }
        Ok(map.into())
    }

    /// A tag such as `!unsafe` is passed over.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        tagged.variant::<String>()?.1.newtype_variant_seed(self)
    }
}

fn merge<E: de::Error>(map: &mut Map<String, Value>, merged: Value) -> Result<(), E> {
    match merged {
        Value::Object(entries) => {
            for (key, value) in entries {
                map.entry(key).or_insert(value);
            }
            Ok(())
        }
        Value::Array(maps) => maps.into_iter().try_for_each(|entries| merge(map, entries)),
        _ => Err(E::custom("<< merges only maps")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bare_scalars_follow_kubectl_and_quoted_ones_stay_text() {
        let text = "a: yes\nb: 'yes'\nc: \"Off\"\nd: 0644\ne: '0644'\nf: [off]\ng: !!str no\nh: |-\n  on\ni: 1.0\n8: x";
        let expected = json!({"a": true, "b": "yes", "c": "Off", "d": 420, "e": "0644", "f": [false], "g": "no",
            "h": "on", "i": 1, "8": "x"});
        assert_eq!(parse(text).unwrap(), [expected]);
    }

    #[test]
    fn merges_anchors_and_keeps_empty_documents_in_place() {
        let documents = parse("---\n# nothing\n---\na: &a {p: 1, q: 2}\nb: {q: 3, <<: *a}\n").unwrap();
        assert_eq!(documents, [Value::Null, json!({"a": {"p": 1, "q": 2}, "b": {"p": 1, "q": 3}})]);
    }

    #[test]
    fn reads_a_stream_of_json_objects() {
        assert_eq!(parse("{\"a\":\"\\ud83d\\ude00\"}\n\t{}").unwrap(), [json!({"a": "😀"}), json!({})]);
    }

    #[test]
    fn decodes_what_windows_saves() {
        let little: Vec<u8> = "\u{feff}a: é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = "a: é".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little, &big, "\u{feff}a: é".as_bytes()] {
            assert_eq!(decode(bytes).unwrap(), "a: é");
        }
        assert!(matches!(decode(b"a: 1\nb: \xe9"), Err(Error::Encoding(2))));
    }

    #[test]
    fn errors_give_the_place() {
        assert!(parse("a: 1\n b: [").unwrap_err().to_string().contains("line 2"));
    }

    #[test]
    fn refuses_an_alias_bomb() {
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(60_000), "*a,".repeat(40));
        assert!(parse(&text).unwrap_err().to_string().contains("aliases expand too far"));
    }
}
