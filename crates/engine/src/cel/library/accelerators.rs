//! `accelerators(container)`, which Kubernetes does not have.

use super::overload::{Call, Overload, global};
use crate::{
    cel::{
        error::Error,
        types::Type::{Dyn, Int, Map},
        value::Val,
    },
    model::quantity::Quantity,
};

pub(super) const OVERLOADS: &[Overload] = &[global("accelerators", &[Map(&Dyn, &Dyn)], Int, accelerators)];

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
        let limit = whole_amount(&limit);
        if limit > 0 {
            total = total.saturating_add(call.devices.count_devices(resource, limit, call.budget)?);
        }
    }
    Ok(Val::Int(total))
}

/// The API server writes quantities as strings, but an earlier rule may have written a number.
fn whole_amount(limit: &Val<'_>) -> i64 {
    match limit {
        Val::Int(number) => *number,
        Val::String(text) => Quantity::parse(text).unwrap_or_default().whole(),
        _ => 0,
    }
}
