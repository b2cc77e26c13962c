//! Merges an `ApplyConfiguration` into a Pod as the API server would.
//!
//! Objects merge key by key. The items of a list are matched by the keys that the schema gives that list.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::error::Error;
use crate::{
    cel::Budget,
    schema::{POD, Schema},
};

const STEPS_PER_ITEM: usize = 4;

pub(super) fn merge_into_pod(pod: &mut Value, patch: Value, budget: &Budget<'_>) -> Result<(), Error> {
    if !patch.is_object() {
        return Err(Error::NotAnObject);
    }
    merge(pod, patch, "", POD, budget)
}

/// `field` is the name of the target, for an error.
fn merge(target: &mut Value, patch: Value, field: &str, schema: Schema, budget: &Budget<'_>) -> Result<(), Error> {
    match patch {
        Value::Object(fields) => {
            if !target.is_object() {
                *target = json!({});
            }
            for (key, value) in fields {
                if !value.is_null() {
                    merge(&mut target[&key], value, &key, schema.field(&key), budget)?;
                }
            }
        }
        Value::Array(items) => {
            let Some(keys) = schema.list_keys() else {
                return Err(Error::AtomicList(field.to_owned()));
            };
            let existing = match target.take() {
                Value::Array(existing) => existing,
                _ => Vec::new(),
            };
            budget.step(STEPS_PER_ITEM * existing.len())?;
            *target = KeyedList {
                keys,
                item: schema.item(),
            }
            .merge(existing, items, budget)?
            .into();
        }
        scalar => *target = scalar,
    }
    Ok(())
}

struct KeyedList {
    /// With none, an item is its own identity.
    keys: &'static [&'static str],
    item: Schema,
}

/// An item of the Pod's list.
#[derive(Clone)]
struct Existing {
    position: usize,
    value: Value,
}

impl KeyedList {
    /// `None` if the item lacks a key that has no default.
    fn identity(&self, item: &Value) -> Option<Vec<String>> {
        if self.keys.is_empty() {
            return Some(vec![item.to_string()]);
        }
        let mut identity = Vec::new();
        for key in self.keys {
            let value = item.get(key).or(self.item.field(key).default_value())?;
            identity.push(value.to_string());
        }
        Some(identity)
    }

    /// The patch's items keep their order. A new one goes just before the next that both lists have, or else last.
    fn merge(&self, existing: Vec<Value>, patch: Vec<Value>, budget: &Budget<'_>) -> Result<Vec<Value>, Error> {
        let mut in_patch = BTreeMap::new();
        for (index, item) in patch.iter().enumerate() {
            let identity = self.identity(item).ok_or(Error::MissingKey(self.keys))?;
            if in_patch.insert(identity, index).is_some() {
                return Err(Error::RepeatedKey);
            }
        }

        // For each item of the patch, the first of the Pod's with the same identity.
        let mut counterparts: Vec<Option<Existing>> = vec![None; patch.len()];
        let mut untouched = VecDeque::new();
        for (position, value) in existing.into_iter().enumerate() {
            let index = self.identity(&value).and_then(|identity| in_patch.get(&identity));
            let item = Existing { position, value };
            match index {
                Some(&index) if counterparts[index].is_none() => counterparts[index] = Some(item),
                Some(_) => {}
                None => untouched.push_back(item),
            }
        }

        // For each item of the patch, the position up to which the Pod's untouched items come before it.
        let mut anchors = vec![usize::MAX; patch.len() + 1];
        for (index, counterpart) in counterparts.iter().enumerate().rev() {
            anchors[index] = counterpart
                .as_ref()
                .map_or(anchors[index + 1], |existing| existing.position);
        }

        let mut merged = Vec::new();
        for (index, item) in patch.into_iter().enumerate() {
            while let Some(earlier) = untouched.pop_front_if(|existing| existing.position < anchors[index]) {
                merged.push(earlier.value);
            }
            let mut value = counterparts[index]
                .take()
                .map(|existing| existing.value)
                .unwrap_or_default();
            merge(&mut value, item, "", self.item, budget)?;
            merged.push(value);
        }
        merged.extend(untouched.into_iter().map(|existing| existing.value));
        Ok(merged)
    }
}
