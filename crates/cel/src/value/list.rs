//! Lists, and how one is built within the budget.

use std::rc::Rc;

use serde_json::Value;

use super::{Built, COLLECTION_OVERHEAD_BYTES, ITEM_BYTES, Val};
use crate::{budget::Budget, error::Error};

#[derive(Clone, Debug)]
pub enum List<'a> {
    Json(&'a [Value]),
    Built(Rc<Built<Val<'a>>>),
}

impl<'a> List<'a> {
    /// A list of items that the caller has already charged for.
    pub(crate) fn prepaid(items: Vec<Val<'a>>) -> Self {
        Self::Built(Built::new(items, Val::depth))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Built(built) => built.items.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<Val<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Val::from),
            Self::Built(built) => built.items.get(index).cloned(),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Val<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

/// Charges for a list as it grows, so that one too large is stopped before it takes the memory.
pub(crate) struct ListBuilder<'a, 'b> {
    items: Vec<Val<'a>>,
    budget: &'b Budget<'b>,
}

impl<'a, 'b> ListBuilder<'a, 'b> {
    pub(crate) fn new(budget: &'b Budget<'b>) -> Result<Self, Error> {
        budget.allocate(COLLECTION_OVERHEAD_BYTES)?;
        Ok(Self {
            items: Vec::new(),
            budget,
        })
    }

    /// A whole list at once.
    pub(crate) fn collect(items: impl Iterator<Item = Val<'a>>, budget: &'b Budget<'b>) -> Result<Val<'a>, Error> {
        let mut list = Self::new(budget)?;
        for item in items {
            list.push(Ok(item))?;
        }
        Ok(list.finish())
    }

    /// Adds an item, or passes on the error that came in its place. The place is charged for either way.
    pub(crate) fn push(&mut self, item: Result<Val<'a>, Error>) -> Result<(), Error> {
        self.budget.allocate(ITEM_BYTES)?;
        self.items.push(item?);
        Ok(())
    }

    /// As [`Self::push`], for an item that may have been left out.
    pub(crate) fn push_if_present(&mut self, item: Result<Option<Val<'a>>, Error>) -> Result<(), Error> {
        match item.transpose() {
            Some(item) => self.push(item),
            None => Ok(()),
        }
    }

    pub(crate) fn finish(self) -> Val<'a> {
        Val::List(List::prepaid(self.items))
    }
}
