//! Maps, and how one is built within the budget.

use std::rc::Rc;

use serde_json::Value;

use super::{Built, ITEM_BYTES, Val};
use crate::{budget::Budget, error::Error};

/// A key and its value.
type Entry<'a> = (Val<'a>, Val<'a>);

#[derive(Clone, Debug)]
pub enum Map<'a> {
    Json(&'a serde_json::Map<String, Value>),
    /// In the order of insertion. A look-up compares each key in turn, and is charged for that.
    Built(Rc<Built<Entry<'a>>>),
}

impl<'a> Map<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(object) => object.len(),
            Self::Built(built) => built.items.len(),
        }
    }

    pub(crate) fn get(&self, key: &Val<'_>, budget: &Budget<'_>) -> Result<Option<Val<'a>>, Error> {
        match self {
            Self::Json(object) => {
                let Some(key) = key.as_str() else {
                    return Ok(None);
                };
                budget.read(key.len())?;
                Ok(object.get(key).map(Val::from))
            }
            Self::Built(built) => look_up(&built.items, key, budget),
        }
    }

    pub(crate) fn iter(&self) -> Box<dyn Iterator<Item = Entry<'a>> + '_> {
        match self {
            Self::Json(object) => Box::new(object.iter().map(|(key, value)| (key.as_str().into(), value.into()))),
            Self::Built(built) => Box::new(built.items.iter().cloned()),
        }
    }
}

fn look_up<'a>(entries: &[Entry<'a>], key: &Val<'_>, budget: &Budget<'_>) -> Result<Option<Val<'a>>, Error> {
    for (candidate, value) in entries {
        if candidate.equals(key, budget)? {
            return Ok(Some(value.clone()));
        }
    }
    Ok(None)
}

/// Checks the keys of a map, and charges for its entries, as it grows.
pub(crate) struct MapBuilder<'a, 'b> {
    entries: Vec<Entry<'a>>,
    budget: &'b Budget<'b>,
}

impl<'a, 'b> MapBuilder<'a, 'b> {
    pub(crate) fn new(budget: &'b Budget<'b>) -> Self {
        Self {
            entries: Vec::new(),
            budget,
        }
    }

    pub(crate) fn insert(&mut self, key: Val<'a>, value: Val<'a>) -> Result<(), Error> {
        if look_up(&self.entries, &key, self.budget)?.is_some() {
            return Err(Error::BadMapKey);
        }
        self.push(key, value)
    }

    /// In a literal, as in Go's CEL, the last of two equal keys wins.
    pub(crate) fn overwrite(&mut self, key: Val<'a>, value: Val<'a>) -> Result<(), Error> {
        for (known, known_value) in &mut self.entries {
            if known.equals(&key, self.budget)? {
                *known_value = value;
                return Ok(());
            }
        }
        self.push(key, value)
    }

    fn push(&mut self, key: Val<'a>, value: Val<'a>) -> Result<(), Error> {
        if !matches!(key, Val::String(_) | Val::Int(_) | Val::Uint(_) | Val::Bool(_)) {
            return Err(Error::BadMapKey);
        }
        self.budget.allocate(2 * ITEM_BYTES)?;
        self.entries.push((key, value));
        Ok(())
    }

    pub(crate) fn finish(self) -> Val<'a> {
        Val::Map(Map::Built(Built::new(self.entries, |(_, value)| value.depth())))
    }
}
