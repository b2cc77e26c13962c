//! Checks that the API server can decode what a rule has made. If it cannot, the request fails whatever the
//! failure policy, and the error does not name the rule.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use crate::{cel::Error, pod, quantity::Quantity};

/// Where a Pod's spec holds quantities, which the typed Pod takes as any string. `*` is every item or value.
const QUANTITIES: [&str; 8] = [
    "overhead.*",
    "resources.limits|requests.*",
    "containers|initContainers.*.resources.limits|requests.*",
    "containers|initContainers.*.env.*.valueFrom.resourceFieldRef.divisor",
    "volumes.*.emptyDir.sizeLimit",
    "volumes.*.downwardAPI.items.*.resourceFieldRef.divisor",
    "volumes.*.projected.sources.*.downwardAPI.items.*.resourceFieldRef.divisor",
    "volumes.*.ephemeral.volumeClaimTemplate.spec.resources.limits|requests.*",
];

pub(super) fn check(pod: &Value) -> Result<(), Error> {
    // The typed Pod is only a check, and is thrown away.
    serde_path_to_error::deserialize::<_, Pod>(pod)
        .map_err(|error| format!("it gives {} a value of the wrong type", error.path()))?;
    match QUANTITIES.iter().find(|path| !holds_quantities(&pod["spec"], path)) {
        Some(path) => Err(format!("it gives spec.{path} a value that is not a quantity, as 2Gi is").into()),
        None => Ok(()),
    }
}

fn holds_quantities(value: &Value, path: &str) -> bool {
    match path.split_once('.').unwrap_or((path, "")) {
        _ if value.is_null() => true,
        ("", _) => Quantity::from_json(value).is_some(),
        ("*", rest) => pod::items(value)
            .iter()
            .chain(pod::entries(value).map(|(_, inner)| inner))
            .all(|inner| holds_quantities(inner, rest)),
        (keys, rest) => keys.split('|').all(|key| holds_quantities(&value[key], rest)),
    }
}
