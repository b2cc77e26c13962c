//! Confines a rule's mutations to the containers that `kubectl debug` adds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::error::Error;
use crate::{
    cel::Budget,
    model::{
        json::{items, items_mut, text},
        size,
    },
    schema::EPHEMERAL_CONTAINERS,
};

/// The Pod with its new containers as `mutate` leaves them, if they differ.
pub(super) fn change_new_containers(
    pod: &Value,
    stored: &Value,
    budget: &Budget<'_>,
    mutate: impl FnOnce(&Value) -> Result<Option<Value>, Error>,
) -> Result<Option<Value>, Error> {
    if !stored["spec"].is_object() || !pod["spec"].is_object() {
        return Ok(None);
    }
    budget.step(size::steps_to_copy(pod) + size::steps_to_copy(stored))?;
    // The requester can forge all the rest, so the rule sees that as it is stored.
    let mut trusted = stored.clone();
    trusted["spec"][EPHEMERAL_CONTAINERS] = ephemeral(pod).into();
    let Some(mutated) = mutate(&trusted)? else {
        return Ok(None);
    };

    let existing: BTreeSet<_> = ephemeral(stored).iter().map(name).collect();
    let mut by_name = BTreeMap::new();
    for container in ephemeral(&mutated) {
        if !existing.contains(name(container)) {
            by_name.insert(name(container), container);
        }
    }
    let mut changed = pod.clone();
    for container in items_mut(&mut changed["spec"], EPHEMERAL_CONTAINERS) {
        if let Some(replacement) = by_name.remove(name(container)) {
            container.clone_from(replacement);
        }
    }
    Ok((changed != *pod).then_some(changed))
}

fn ephemeral(pod: &Value) -> &[Value] {
    items(&pod["spec"][EPHEMERAL_CONTAINERS])
}

fn name(container: &Value) -> &str {
    text(&container["name"])
}
