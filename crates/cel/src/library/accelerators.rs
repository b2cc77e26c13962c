//! `accelerators(container)`, which Kubernetes does not have.

use super::overload::{Call, Overload, global};
use crate::{
    error::Error,
    kubernetes::quantity::Quantity,
    types::Type::{Dyn, Int, Map},
    value::Val,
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
