//! Merges an `ApplyConfiguration` into a Pod as the API server would.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cel::{Budget, Error};

/// The fields that identify an item of the Pod's list of this name. With none, the item is its own identity.
/// `None` for an atomic list.
pub fn list_keys(field: &str) -> Option<&'static [&'static str]> {
    Some(match field {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "schedulingGates"
        | "resourceClaims"
        | "claims" => &["name"],
        "ports" => &["containerPort", "protocol"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "hostAliases" => &["ip"],
        "topologySpreadConstraints" => &["topologyKey", "whenUnsatisfiable"],
        "ownerReferences" => &["uid"],
        "finalizers" => &[],
        _ => return None,
    })
}

pub(super) fn merge(target: &mut Value, patch: Value, field: &str, budget: &Budget<'_>) -> Result<(), Error> {
    match patch {
        Value::Object(fields) => {
            if !target.is_object() {
                *target = json!({});
            }
            let mut given = fields.into_iter().filter(|(_, value)| !value.is_null());
            given.try_for_each(|(key, value)| merge(&mut target[&key], value, &key, budget))?;
        }
        Value::Array(items) => {
            let keys = list_keys(field).ok_or_else(|| {
                format!(
                    "{} is an atomic list, which only a JSONPatch can change",
                    crate::quoted(field)
                )
            })?;
            let existing = if let Value::Array(existing) = target.take() {
                existing
            } else {
                Vec::new()
            };
            budget.step(4 * existing.len())?;
            *target = merge_list(existing, items, keys, budget)?.into();
        }
        scalar => *target = scalar,
    }
    Ok(())
}

/// The patch's items keep their order. A new one goes just before the next that both lists have, or else last.
fn merge_list(
    existing: Vec<Value>,
    patch: Vec<Value>,
    keys: &[&str],
    budget: &Budget<'_>,
) -> Result<Vec<Value>, Error> {
    let identity = |item: &Value| {
        let part = |key: &&str| {
            item.get(key)
                .map(Value::to_string)
                .or((*key == "protocol").then(|| "\"TCP\"".into()))
        };
        if keys.is_empty() {
            Some(vec![item.to_string()])
        } else {
            keys.iter().map(part).collect()
        }
    };
    let mut wanted = BTreeMap::new();
    for (index, item) in patch.iter().enumerate() {
        if wanted
            .insert(
                identity(item).ok_or_else(|| format!("an item of a list lacks its key {}", keys.join(" or ")))?,
                index,
            )
            .is_some()
        {
            return Err("two items of a list have the same key".into());
        }
    }
    // For each item of the patch: where the existing list has it, and what it holds there.
    let (mut bases, mut others) = (vec![None; patch.len()], Vec::new());
    for (position, item) in existing.into_iter().enumerate() {
        match identity(&item).and_then(|identity| wanted.get(&identity)) {
            Some(&index) => drop(bases[index].get_or_insert((position, item))),
            None => others.push((position, item)),
        }
    }
    let mut stops = vec![usize::MAX; patch.len() + 1];
    for (index, base) in bases.iter().enumerate().rev() {
        stops[index] = base.as_ref().map_or(stops[index + 1], |(position, _)| *position);
    }
    let (mut merged, mut others) = (Vec::new(), others.into_iter().peekable());
    for ((item, base), stop) in patch.into_iter().zip(bases).zip(stops) {
        merged.extend(std::iter::from_fn(|| others.next_if(|(position, _)| *position < stop)).map(|(_, other)| other));
        let mut base = base.map(|(_, base)| base).unwrap_or_default();
        merge(&mut base, item, "", budget)?;
        merged.push(base);
    }
    merged.extend(others.map(|(_, other)| other));
    Ok(merged)
}
