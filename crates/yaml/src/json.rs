//! JSON to values, within the same budget as YAML.
//!
//! JSON is not quite a subset: YAML has no stream of bare objects, and limits the length of a key.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Map, Value};

use crate::{
    Error,
    budget::{self, Budget},
    scalar,
};

/// `None` if the text is not JSON, though it may still be YAML.
pub(crate) fn documents(text: &str) -> Result<Option<Vec<Value>>, Error> {
    let Some(count) = count_documents(text) else {
        return Ok(None);
    };
    let mut budget = Budget::for_text(text);
    match read(text, count, &mut budget) {
        Ok(documents) => Ok(Some(documents)),
        // Only the budget raises this kind.
        Err(error) if error.is_data() => Err(Error::Syntax(error.to_string())),
        // Such as nesting past serde_json's limit, which the YAML reader refuses in better words.
        Err(_) => Ok(None),
    }
}

/// Checks the syntax without keeping anything.
fn count_documents(text: &str) -> Option<usize> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut count = 0;
    for document in Deserializer::from_str(text).into_iter::<IgnoredAny>() {
        document.ok()?;
        count += 1;
    }
    Some(count)
}

fn read(text: &str, count: usize, budget: &mut Budget) -> serde_json::Result<Vec<Value>> {
    let mut deserializer = Deserializer::from_str(text);
    let mut documents = Vec::new();
    for index in 0..count {
        let mut builder = Builder(budget);
        builder.spend::<serde_json::Error>(budget::item_memory(index))?;
        documents.push(builder.deserialize(&mut deserializer)?);
    }
    Ok(documents)
}

/// Builds one value, and pays for it.
struct Builder<'a>(&'a mut Budget);

impl Builder<'_> {
    fn spend<E: de::Error>(&mut self, memory: usize) -> Result<(), E> {
        self.0.spend(memory).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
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

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::from_float(value))
    }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<Value, E> {
        self.spend(budget::string_memory(text))?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(Builder(self.0))? {
            self.spend(budget::item_memory(items.len()))?;
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = source.next_key::<String>()? {
            self.spend(budget::string_memory(&key) + budget::entry_memory(map.len()))?;
            let value = source.next_value_seed(Builder(self.0))?;
            map.insert(key, value);
        }
        Ok(Value::Object(map))
    }
}
