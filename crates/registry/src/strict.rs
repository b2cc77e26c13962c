//! Reads an image's JSON so that it cannot mean something else to a runtime.
//!
//! Go matches keys in any case, and the last one wins. So a key that is repeated, or in another case, is refused.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::error::Error;

/// The values of some keys of an object. Null counts as absent, and as an empty object.
pub(crate) fn fields<'a, const N: usize>(
    json: &'a str,
    keys: [&'static str; N],
) -> Result<[Option<&'a str>; N], Error> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let found = deserializer.deserialize_any(Fields(keys)).map_err(|_| malformed())?;
    deserializer.end().map_err(|_| malformed())?;
    found.map_err(|key| Error::Unsound(format!("repeats the key {key}, or has it in another case")))
}

/// The default stands for what is absent.
pub(crate) fn value<'a, T: Deserialize<'a> + Default>(json: Option<&'a str>) -> Result<T, Error> {
    json.map_or(Ok(T::default()), |json| {
        serde_json::from_str(json).map_err(|_| malformed())
    })
}

/// The items of a list. Past `most`, it gives one more, and passes over the rest.
pub(crate) fn items(json: Option<&str>, most: usize) -> Result<Vec<&str>, Error> {
    let mut deserializer = serde_json::Deserializer::from_str(json.unwrap_or("[]"));
    deserializer
        .deserialize_seq(Items(most, PhantomData))
        .map_err(|_| malformed())
}

pub(crate) fn as_text(bytes: &[u8]) -> Result<&str, Error> {
    std::str::from_utf8(bytes).map_err(|_| malformed())
}

pub(crate) fn malformed() -> Error {
    Error::Unsound("has a malformed manifest or configuration".into())
}

struct Fields<const N: usize>([&'static str; N]);

impl<'de, const N: usize> Visitor<'de> for Fields<N> {
    /// The values, or else the key that is in doubt.
    type Value = Result<[Option<&'de str>; N], &'static str>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Ok([None; N]))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut found, mut doubtful) = ([None; N], None);
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            // Both ways, for the long s and the Kelvin sign.
            let folded = key.to_lowercase().to_uppercase();
            if let Some(position) = self.0.iter().position(|own| own.eq_ignore_ascii_case(&folded))
                && (found[position].replace(value.get()).is_some() || key != self.0[position])
            {
                doubtful = Some(self.0[position]);
            }
        }
        Ok(doubtful.map_or(Ok(found.map(|value| value.filter(|json| *json != "null"))), Err))
    }
}

struct Items<'a>(usize, PhantomData<&'a str>);

impl<'de> Visitor<'de> for Items<'de> {
    type Value = Vec<&'de str>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while items.len() <= self.0 {
            match list.next_element::<&RawValue>()? {
                Some(item) => items.push(item.get()),
                None => return Ok(items),
            }
        }
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_go_would_read_otherwise_is_refused() {
        assert_eq!(
            fields(r#"{"a":1,"a":2,"User":"1"}"#, ["User", "Env"]),
            Ok([Some("\"1\""), None])
        );
        for json in [
            r#"{"uSER":"0"}"#,
            r#"{"Uſer":"0"}"#,
            r#"{"User":null,"User":"0"}"#,
            r#"{"User":"1","\u0055ser":"0"}"#,
            "{} {}",
        ] {
            assert!(matches!(fields(json, ["User"]), Err(Error::Unsound(_))), "{json}");
        }
    }
}
