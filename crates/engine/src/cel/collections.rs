//! The list and set libraries.

use std::cmp::Ordering;

use super::{Budget, Error, Val, library::Called, operators, strings, value::List};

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

/// How many of `wanted` are among `items`.
fn shared(items: &List<'_>, wanted: &List<'_>, budget: &Budget<'_>) -> Result<usize, Error> {
    wanted
        .iter()
        .map(|one| {
            budget
                .step(1)
                .and_then(|()| position(items.iter(), &one, budget))
                .map(|found| usize::from(found.is_some()))
        })
        .sum()
}

fn compare(left: &Val<'_>, right: &Val<'_>, budget: &Budget<'_>) -> Result<Ordering, Error> {
    left.order(right, budget)?
        .ok_or_else(|| "the items have no order".into())
}

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget<'_>) -> Called<'a> {
    let index = |found: Option<usize>| found.map_or(Val::Int(-1), Val::count);
    Ok(Some(match (name, arguments) {
        ("size", [Val::Text(text)]) => Val::count(text.chars().count()),
        ("size", [Val::Bytes(bytes)]) => Val::count(bytes.len()),
        ("size", [Val::List(items)]) => Val::count(items.len()),
        ("size", [Val::Map(table)]) => Val::count(table.len()),
        ("indexOf" | "lastIndexOf", [Val::Text(_), ..]) => return strings::call(name, arguments, budget),
        ("indexOf", [Val::List(items), item]) => index(position(items.iter(), item, budget)?),
        ("lastIndexOf", [Val::List(items), item]) => {
            index(position(items.iter().rev(), item, budget)?.map(|back| items.len() - 1 - back))
        }
        ("first", [Val::List(items)]) => Val::optional(items.iter().next()),
        ("last", [Val::List(items)]) => Val::optional(items.iter().next_back()),
        ("reverse", [Val::List(items)]) => Val::list(items.iter().rev().map(Ok), budget)?,
        ("slice", [Val::List(items), Val::Int(start), Val::Int(end)]) => {
            let range = usize::try_from(*start)
                .ok()
                .zip(usize::try_from(*end).ok())
                .filter(|(start, end)| start <= end && *end <= items.len());
            let (start, end) = range.ok_or("the slice is out of range")?;
            Val::list((start..end).filter_map(|index| items.get(index)).map(Ok), budget)?
        }
        ("lists.range", [Val::Int(count)]) => Val::list((0..*count).map(|number| Ok(Val::Int(number))), budget)?,
        ("sets.contains", [Val::List(items), Val::List(wanted)]) => {
            Val::Bool(shared(items, wanted, budget)? == wanted.len())
        }
        ("sets.intersects", [Val::List(items), Val::List(wanted)]) => Val::Bool(shared(items, wanted, budget)? > 0),
        ("sets.equivalent", [Val::List(left), Val::List(right)]) => {
            Val::Bool(shared(left, right, budget)? == right.len() && shared(right, left, budget)? == left.len())
        }
        (_, [Val::List(items)]) => return whole_list(name, items, budget),
        _ => return Ok(None),
    }))
}

/// The functions that read every item.
fn whole_list<'a>(name: &str, list: &List<'a>, budget: &Budget<'_>) -> Called<'a> {
    budget.step(list.len())?;
    let mut items = list.iter();
    Ok(Some(match name {
        "sum" => {
            let first = items.next().unwrap_or(Val::Int(0));
            items.try_fold(first, |sum, item| {
                operators::arithmetic("_+_", &sum, &item)?.ok_or(Error::from("the items cannot be added"))
            })?
        }
        "min" | "max" => {
            let first = items.next().ok_or("min() or max() of an empty list")?;
            let better = if name == "min" {
                Ordering::Less
            } else {
                Ordering::Greater
            };
            items.try_fold(first, |best, item| {
                compare(&item, &best, budget).map(|order| if order == better { item } else { best })
            })?
        }
        "isSorted" => Val::Bool(items.zip(list.iter().skip(1)).try_fold(true, |sorted, (a, b)| {
            compare(&a, &b, budget).map(|order| sorted && order.is_le())
        })?),
        "flatten" => {
            let inner = |item| {
                if let Val::List(inner) = item {
                    inner
                } else {
                    vec![item].into()
                }
            };
            Val::list(
                items
                    .map(inner)
                    .flat_map(|inner| (0..inner.len()).filter_map(move |index| inner.get(index)))
                    .map(Ok),
                budget,
            )?
        }
        "distinct" => {
            let firsts = items.enumerate().map(|(index, item)| {
                Ok(position(list.iter().take(index), &item, budget)?
                    .is_none()
                    .then_some(item))
            });
            Val::list(firsts.filter_map(Result::transpose), budget)?
        }
        // By insertion, which can stop at the first error and pays for each move.
        "sort" => {
            let mut sorted: Vec<Val<'a>> = Vec::new();
            for item in items {
                let (mut low, mut high) = (0, sorted.len());
                while low < high {
                    let middle = usize::midpoint(low, high);
                    if compare(&sorted[middle], &item, budget)?.is_le() {
                        low = middle + 1
                    } else {
                        high = middle
                    }
                }
                budget
                    .read(sorted.len() - low)
                    .and(budget.allocate(2 * size_of::<Val<'_>>()))?;
                sorted.insert(low, item);
            }
            Val::List(sorted.into())
        }
        _ => return Ok(None),
    }))
}
