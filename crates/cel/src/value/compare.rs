//! Equality and order. Numbers compare by value, whatever their types.

use std::cmp::Ordering;

use super::{MAX_DEPTH, TOO_DEEP, Val};
use crate::{budget::Budget, error::Error};

impl Val<'_> {
    /// `None` for values that have no order between them.
    pub(crate) fn order(&self, other: &Val<'_>, budget: &Budget<'_>) -> Result<Option<Ordering>, Error> {
        budget.step(1)?;
        let order = match (self, other) {
            (Val::Bool(left), Val::Bool(right)) => left.cmp(right),
            (Val::Int(left), Val::Int(right)) => left.cmp(right),
            (Val::Uint(left), Val::Uint(right)) => left.cmp(right),
            (Val::Int(left), Val::Uint(right)) => i128::from(*left).cmp(&i128::from(*right)),
            (Val::Uint(left), Val::Int(right)) => i128::from(*left).cmp(&i128::from(*right)),
            (Val::String(left), Val::String(right)) => order_bytes(left.as_bytes(), right.as_bytes(), budget)?,
            (Val::Bytes(left), Val::Bytes(right)) => order_bytes(left, right, budget)?,
            (Val::Duration(left), Val::Duration(right)) => left.cmp(right),
            (Val::Timestamp(left), Val::Timestamp(right)) => left.utc.cmp(&right.utc),
            _ => match (self.as_double(), other.as_double()) {
                (Some(left), Some(right)) => return Ok(left.partial_cmp(&right)),
                _ => return Ok(None),
            },
        };
        Ok(Some(order))
    }

    /// Values of unrelated types are unequal, which is no error.
    pub(crate) fn equals(&self, other: &Val<'_>, budget: &Budget<'_>) -> Result<bool, Error> {
        self.equals_within(other, MAX_DEPTH, budget)
    }

    fn equals_within(&self, other: &Val<'_>, levels: usize, budget: &Budget<'_>) -> Result<bool, Error> {
        let Some(levels) = levels.checked_sub(1) else {
            return Err(TOO_DEEP);
        };
        budget.step(1)?;
        match (self, other) {
            (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => Ok(true),
            (Val::Optional(Some(left)), Val::Optional(Some(right))) => left.equals_within(right, levels, budget),
            (Val::Quantity(left), Val::Quantity(right)) => Ok(left.compare(*right).is_eq()),
            (Val::Opaque(left), Val::Opaque(right)) => {
                budget.read(left.text_bytes())?;
                Ok(left == right)
            }
            (Val::Type(left), Val::Type(right)) => Ok(left == right),
            (Val::List(left), Val::List(right)) if left.len() == right.len() => {
                for (left_item, right_item) in left.iter().zip(right.iter()) {
                    if !left_item.equals_within(&right_item, levels, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Val::Map(left), Val::Map(right)) if left.len() == right.len() => {
                for (key, left_value) in left.iter() {
                    let Some(right_value) = right.get(&key, budget)? else {
                        return Ok(false);
                    };
                    if !left_value.equals_within(&right_value, levels, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(self.order(other, budget)? == Some(Ordering::Equal)),
        }
    }
}

fn order_bytes(left: &[u8], right: &[u8], budget: &Budget<'_>) -> Result<Ordering, Error> {
    budget.read(left.len().min(right.len()))?;
    Ok(left.cmp(right))
}
