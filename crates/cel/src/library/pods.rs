//! `accelerators(container)` and `containers(pod)`, which Kubernetes does not have.

use super::overload::{Call, Overload, global};
use crate::{
    error::Error,
    kubernetes::quantity::Quantity,
    types::Type::{Dyn, Int, List, Map},
    value::{ListBuilder, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("accelerators", &[Map(&Dyn, &Dyn)], Int, accelerators),
    global("containers", &[Map(&Dyn, &Dyn)], List(&Dyn), containers),
];

/// A Pod's lists of containers, in the order in which they start.
pub(crate) const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

fn containers<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    // An empty list would make `all` true of anything that is no Pod.
    let Some(Val::Map(spec)) = call.map(0)?.get(&"spec".into(), call.budget)? else {
        return Err(Error::NoSuchKey {
            quoted_key: r#""spec""#.into(),
        });
    };
    let mut all = ListBuilder::new(call.budget)?;
    for name in CONTAINER_LISTS {
        if let Some(Val::List(list)) = spec.get(&name.into(), call.budget)? {
            call.budget.step(list.len())?;
            for container in list.iter() {
                all.push(Ok(container))?;
            }
        }
    }
    Ok(all.finish())
}

fn accelerators<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let Some(Val::Map(resources)) = call.map(0)?.get(&"resources".into(), call.budget)? else {
        return Ok(Val::Int(0));
    };
    let Some(Val::Map(limits)) = resources.get(&"limits".into(), call.budget)? else {
        return Ok(Val::Int(0));
    };
    let mut total = 0_i64;
    for (resource, limit) in limits.iter() {
        let resource = resource.as_str().unwrap_or_default();
        call.budget.read(resource.len())?;
        call.budget.read(limit.as_str().map_or(0, str::len))?;
        let amount = amount_of(&limit);
        if amount != Some(Quantity::default()) {
            total = total.saturating_add(call.devices.count_devices(resource, amount, call.budget)?);
        }
    }
    Ok(Val::Int(total))
}

/// The API server writes quantities as strings, but an earlier rule may have written a number.
fn amount_of(limit: &Val<'_>) -> Option<Quantity> {
    match limit {
        Val::Int(number) => Some((*number).into()),
        Val::Uint(number) => Quantity::parse(&number.to_string()),
        Val::Double(number) => Quantity::parse(&number.to_string()),
        Val::String(text) => Quantity::parse(text.trim()),
        _ => None,
    }
}
