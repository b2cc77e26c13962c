//! What the admission plugin LimitRanger fills in. What it refuses is not judged here.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    model::{
        json::{entries, insert, items, items_mut, text},
        quantity::canonical_quantity,
    },
    schema::{CONTAINERS, INIT_CONTAINERS},
};

const ANNOTATION: &str = "kubernetes.io/limit-ranger";
/// Each is copied into every container. Real ones name a handful.
const MAX_RESOURCES: usize = 32;

type Amounts = BTreeMap<String, String>;

#[derive(Debug, Default)]
pub(super) struct LimitRange {
    requests: Amounts,
    limits: Amounts,
}

impl LimitRange {
    pub(super) fn new(object: &Value) -> Self {
        let mut range = Self::default();
        for item in items(&object["spec"]["limits"]) {
            // A LimitRange has defaults of its own. Of the fields in each list, the last one counts.
            if item["type"] == "Container" {
                read_amounts(item, &["max", "default"], &mut range.limits);
                read_amounts(item, &["min", "max", "default", "defaultRequest"], &mut range.requests);
            }
        }
        range
    }

    pub(super) fn apply(&self, pod: &mut Value) {
        let mut notes = Vec::new();
        for (list, noun) in [(CONTAINERS, "container"), (INIT_CONTAINERS, "init container")] {
            for container in items_mut(&mut pod["spec"], list) {
                let name = text(&container["name"]).to_owned();
                let Some(resources) = container.get_mut("resources") else {
                    continue;
                };
                for (kind, amounts) in [("request", &self.requests), ("limit", &self.limits)] {
                    let filled = fill_amounts(resources, &format!("{kind}s"), amounts);
                    if !filled.is_empty() {
                        notes.push(format!("{} {kind} for {noun} {name}", filled.join(", ")));
                    }
                }
            }
        }
        if !notes.is_empty() {
            let note = format!("LimitRanger plugin set: {}", notes.join("; "));
            insert(&mut pod["metadata"], "annotations", ANNOTATION, note);
        }
    }
}

fn read_amounts(item: &Value, fields: &[&str], amounts: &mut Amounts) {
    for field in fields {
        for (resource, amount) in entries(&item[field]) {
            let has_room = amounts.len() < MAX_RESOURCES || amounts.contains_key(resource);
            if has_room && let Some(amount) = canonical_quantity(amount) {
                amounts.insert(resource.to_owned(), amount);
            }
        }
    }
}

/// Returns the resources that were absent.
fn fill_amounts<'a>(resources: &mut Value, field: &str, amounts: &'a Amounts) -> Vec<&'a str> {
    let mut filled = Vec::new();
    for (resource, amount) in amounts {
        if resources[field][resource].is_null() {
            insert(resources, field, resource, amount.as_str());
            filled.push(resource.as_str());
        }
    }
    filled
}
