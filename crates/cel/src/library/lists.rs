//! Functions on lists, and the size of a map.

use std::cmp::Ordering;

use super::{
    arithmetic::add_items,
    overload::{Call, Overload, global, method, operator},
};
use crate::{
    ast::Operator,
    budget::Budget,
    error::Error,
    types::Type::{Bool, Dyn, Int, List, Map, Never, Optional, T},
    value::{self, ITEM_BYTES, ListBuilder, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    operator(Operator::Add, &[List(&T), List(&T)], List(&T), concatenate),
    global("size", &[List(&Dyn)], Int, list_size),
    method("size", &[List(&Dyn)], Int, list_size),
    global("size", &[Map(&Dyn, &Dyn)], Int, map_size),
    method("size", &[Map(&Dyn, &Dyn)], Int, map_size),
    method("indexOf", &[List(&T), T], Int, index_of),
    method("lastIndexOf", &[List(&T), T], Int, last_index_of),
    method("includes", &[Dyn, Dyn], Bool, includes),
    method("first", &[List(&T)], Optional(&T), first),
    method("last", &[List(&T)], Optional(&T), last),
    method("reverse", &[List(&T)], List(&T), reverse),
    method("slice", &[List(&T), Int, Int], List(&T), slice),
    // Not `T`: the sum of an empty list is the `int` 0, whatever the list might have held.
    method("sum", &[List(&Dyn)], Dyn, sum),
    method("min", &[List(&T)], T, min),
    method("max", &[List(&T)], T, max),
    method("isSorted", &[List(&T)], Bool, is_sorted),
    method("sort", &[List(&T)], List(&T), sort),
    method("distinct", &[List(&T)], List(&T), distinct),
    method("flatten", &[List(&Dyn)], List(&Dyn), flatten),
    method("flatten", &[List(&Dyn), Int], List(&Dyn), flatten),
    global("lists.range", &[Int], List(&Int), range),
    global("lists.range", &[List(&Dyn)], Never, range_of_list),
];

/// Whether a list has the item. Any other value includes only itself.
fn includes<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let wanted = &call.arguments[1];
    Ok(Val::Bool(match &call.arguments[0] {
        Val::List(list) => position(list.iter(), wanted, call.budget)?.is_some(),
        other => other.equals(wanted, call.budget)?,
    }))
}

/// Where the first item that equals `wanted` is.
pub(super) fn position<'a>(
    items: impl Iterator<Item = Val<'a>>,
    wanted: &Val<'_>,
    budget: &Budget<'_>,
) -> Result<Option<usize>, Error> {
    for (index, item) in items.enumerate() {
        if item.equals(wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// The list of a function that reads every item, after charging a step for each.
fn whole_list<'c, 'a>(call: &Call<'c, 'a>) -> Result<&'c value::List<'a>, Error> {
    let list = call.list(0)?;
    call.budget.step(list.len())?;
    Ok(list)
}

fn compare(left: &Val<'_>, right: &Val<'_>, budget: &Budget<'_>) -> Result<Ordering, Error> {
    left.order(right, budget)?.ok_or(Error::ItemsNotOrdered)
}

fn concatenate<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let items = call.list(0)?.iter().chain(call.list(1)?.iter());
    ListBuilder::collect(items, call.budget)
}

fn list_size<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::count(call.list(0)?.len()))
}

fn map_size<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::count(call.map(0)?.len()))
}

fn index_of<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    match position(call.list(0)?.iter(), &call.arguments[1], call.budget)? {
        Some(index) => Ok(Val::count(index)),
        None => Ok(Val::Int(-1)),
    }
}

fn last_index_of<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let list = call.list(0)?;
    match position(list.iter().rev(), &call.arguments[1], call.budget)? {
        Some(from_end) => Ok(Val::count(list.len() - 1 - from_end)),
        None => Ok(Val::Int(-1)),
    }
}

fn first<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::optional(call.list(0)?.iter().next()))
}

fn last<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::optional(call.list(0)?.iter().next_back()))
}

fn reverse<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    ListBuilder::collect(call.list(0)?.iter().rev(), call.budget)
}

fn slice<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let list = call.list(0)?;
    let start = usize::try_from(call.int(1)?).map_err(|_| Error::SliceOutOfRange)?;
    let end = usize::try_from(call.int(2)?).map_err(|_| Error::SliceOutOfRange)?;
    if start > end || end > list.len() {
        return Err(Error::SliceOutOfRange);
    }
    // By index, since nothing is charged for the items before `start`.
    let items = (start..end).filter_map(|index| list.get(index));
    ListBuilder::collect(items, call.budget)
}

fn sum<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let mut items = whole_list(call)?.iter();
    let mut total = items.next().unwrap_or(Val::Int(0));
    for item in items {
        total = add_items(&[total, item], call)?;
    }
    Ok(total)
}

fn min<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    extreme(call, Ordering::Less)
}

fn max<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    extreme(call, Ordering::Greater)
}

/// The least or the greatest item, and among equals the first.
fn extreme<'a>(call: &Call<'_, 'a>, direction: Ordering) -> Result<Val<'a>, Error> {
    let mut items = whole_list(call)?.iter();
    let mut best = items.next().ok_or(Error::EmptyList)?;
    for item in items {
        if compare(&item, &best, call.budget)? == direction {
            best = item;
        }
    }
    Ok(best)
}

/// Every pair is compared, so items without an order are an error wherever they stand.
fn is_sorted<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let list = whole_list(call)?;
    let mut sorted = true;
    for (item, next) in list.iter().zip(list.iter().skip(1)) {
        if compare(&item, &next, call.budget)?.is_gt() {
            sorted = false;
        }
    }
    Ok(Val::Bool(sorted))
}

fn sort<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let keyed = whole_list(call)?.iter().map(|item| Ok((item.clone(), item)));
    sort_by_key(keyed, call.budget)
}

/// Takes each key with its item. It sorts by insertion, which can stop at the first error and pays for each move.
pub(crate) fn sort_by_key<'a>(
    keyed: impl Iterator<Item = Result<(Val<'a>, Val<'a>), Error>>,
    budget: &Budget<'_>,
) -> Result<Val<'a>, Error> {
    let mut keys = Vec::new();
    let mut sorted = Vec::new();
    for pair in keyed {
        let (key, item) = pair?;
        let index = insertion_point(&keys, &key, budget)?;
        budget.read(2 * (sorted.len() - index))?;
        budget.allocate(2 * ITEM_BYTES)?;
        keys.insert(index, key);
        sorted.insert(index, item);
    }
    Ok(Val::List(value::List::prepaid(sorted)))
}

/// The place after every item that is not greater, which keeps the sort stable.
fn insertion_point(sorted: &[Val<'_>], item: &Val<'_>, budget: &Budget<'_>) -> Result<usize, Error> {
    let mut low = 0;
    let mut high = sorted.len();
    while low < high {
        let middle = usize::midpoint(low, high);
        if compare(&sorted[middle], item, budget)?.is_le() {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

fn distinct<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let list = whole_list(call)?;
    let mut kept = ListBuilder::new(call.budget)?;
    for (index, item) in list.iter().enumerate() {
        let earlier = list.iter().take(index);
        match position(earlier, &item, call.budget) {
            Ok(None) => kept.push(Ok(item))?,
            Ok(Some(_)) => {}
            Err(error) => kept.push(Err(error))?,
        }
    }
    Ok(kept.finish())
}

/// By one level, unless a depth is given.
fn flatten<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let depth = if call.arguments.len() > 1 { call.int(1)? } else { 1 };
    if depth < 0 {
        return Err(Error::NegativeDepth);
    }
    let mut flat = ListBuilder::new(call.budget)?;
    push_flattened(call.list(0)?, depth, &mut flat, call.budget)?;
    Ok(flat.finish())
}

fn push_flattened<'a>(
    list: &value::List<'a>,
    depth: i64,
    flat: &mut ListBuilder<'a, '_>,
    budget: &Budget<'_>,
) -> Result<(), Error> {
    budget.step(list.len())?;
    for item in list.iter() {
        match item {
            Val::List(inner) if depth > 0 => push_flattened(&inner, depth - 1, flat, budget)?,
            other => flat.push(Ok(other))?,
        }
    }
    Ok(())
}

fn range<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let numbers = 0..call.int(0)?;
    ListBuilder::collect(numbers.map(Val::Int), call.budget)
}

/// A mismatch that is charged as a pass over the list.
fn range_of_list<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    whole_list(call)?;
    Err(call.no_overload())
}
