//! Lists as sets.

use super::{
    lists::position,
    overload::{Call, Overload, global},
};
use crate::{
    budget::Budget,
    error::Error,
    types::Type::{Bool, List, T},
    value::{self, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("sets.contains", &[List(&T), List(&T)], Bool, contains),
    global("sets.equivalent", &[List(&T), List(&T)], Bool, equivalent),
    global("sets.intersects", &[List(&T), List(&T)], Bool, intersects),
];

fn contains<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    contains_all(call.list(0)?, call.list(1)?, call.budget).map(Val::Bool)
}

fn equivalent<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let left = call.list(0)?;
    let right = call.list(1)?;
    let same = contains_all(left, right, call.budget)? && contains_all(right, left, call.budget)?;
    Ok(Val::Bool(same))
}

fn intersects<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let found = count_found(call.list(0)?, call.list(1)?, call.budget)?;
    Ok(Val::Bool(found > 0))
}

fn contains_all(set: &value::List<'_>, wanted: &value::List<'_>, budget: &Budget<'_>) -> Result<bool, Error> {
    Ok(count_found(set, wanted, budget)? == wanted.len())
}

/// How many of `wanted` are in `set`.
fn count_found(set: &value::List<'_>, wanted: &value::List<'_>, budget: &Budget<'_>) -> Result<usize, Error> {
    let mut found = 0;
    for item in wanted.iter() {
        // Searching an empty set would otherwise be free.
        budget.step(1)?;
        if position(set.iter(), &item, budget)?.is_some() {
            found += 1;
        }
    }
    Ok(found)
}
