//! T9k's admission controller.

use anyhow::{Result, bail};
use podusher_engine::{quoted, text};
use serde_json::{Value, json};

use super::{embedded, entries, find};
use crate::input::Object;

pub const FEATURES: &str = "admission-features";
pub const ARGUMENTS: &str = "admission-arguments";
pub const WEBHOOK: (&str, &str) = ("MutatingWebhookConfiguration", "admission.tensorstack.dev");

/// Our name for one of its features.
fn feature(key: &str) -> Option<&'static str> {
    match key.strip_suffix(".pod-mutation")? {
        "security.securitycontext" => Some("securityContext"),
        "security.container-nvidia-gpu-env" => Some("nvidiaGpuEnv"),
        "scheduler.set-default-scheduler" => Some("defaultScheduler"),
        _ => None,
    }
}

/// A ConfigMap's keys, less the comments.
fn keys(map: Option<&Object>) -> impl Iterator<Item = (&Object, &str)> {
    map.into_iter()
        .flat_map(|map| entries(&map.json["data"]).map(move |(key, _)| (map, key)))
        .filter(|(_, key)| !key.starts_with('_'))
}

pub fn spec(objects: &[Object], notes: &mut Vec<String>) -> Result<Option<Value>> {
    let (switches, arguments) = (
        find(objects, "ConfigMap", FEATURES)?,
        find(objects, "ConfigMap", ARGUMENTS)?,
    );
    match (switches, arguments) {
        (None, None) => return Ok(None),
        (None, _) | (_, None) => notes.push(format!(
            "only one of {FEATURES} and {ARGUMENTS} was found; T9k's defaults stand in for the other"
        )),
        _ => {}
    }
    // Podusher's other defaults are T9k's.
    let mut features =
        json!({"securityContext": {}, "nvidiaGpuEnv": {"gpuContainerEnvFrom": "Ignore"}, "defaultScheduler": {}});
    let mut unknown =
        |place: &str, key: &str| notes.push(format!("{place}: {} is unknown, and was not carried over", quoted(key)));
    for (map, key) in keys(switches) {
        match (feature(key), text(&map.json["data"][key]).trim()) {
            (None, _) => unknown(&map.place, key),
            (Some(feature), state @ ("enabled" | "disabled")) => {
                features[feature]["enabled"] = (state == "enabled").into()
            }
            (Some(_), _) => bail!("{}: {key} must be enabled or disabled", map.place),
        }
    }
    for (map, key) in keys(arguments) {
        let Some(feature) = key.strip_suffix(".json").and_then(feature) else {
            unknown(&map.place, key);
            continue;
        };
        for (name, value) in entries(&embedded(map, key)?) {
            let (field, value) = match (feature, name) {
                ("securityContext", "privileged" | "allowPrivilegeEscalation") => {
                    match ["Ignore", "Deny", "Mutate"]
                        .into_iter()
                        .find(|action| action.eq_ignore_ascii_case(text(value)))
                    {
                        Some(action) => (name, action.into()),
                        None => bail!("{}: {key}: {name} must be ignore, deny or mutate", map.place),
                    }
                }
                ("nvidiaGpuEnv", "resource-regex") => ("resourceRegex", value.clone()),
                ("nvidiaGpuEnv", "prevent-pod-creation") => ("preventPodCreation", value.clone()),
                ("defaultScheduler", "scheduler-name") => ("schedulerName", value.clone()),
                _ => {
                    unknown(&map.place, name);
                    continue;
                }
            };
            features[feature][field] = value;
        }
    }
    if features["nvidiaGpuEnv"]["enabled"] != false {
        notes.push("Podusher also stops DOCKER_RESOURCE_GPU, device mounts and CDI annotations, and gives void to a GPU limit of 0".into());
    }
    let mut spec = json!({"features": features, "match": {"namespaceSelector": {"matchLabels": {"project.tensorstack.dev": "true"}}}});
    if let Some(entry) =
        find(objects, WEBHOOK.0, WEBHOOK.1)?.and_then(|configuration| configuration.json["webhooks"].get(0))
    {
        spec["match"] = json!({});
        let matching = json!({"namespaceSelector": entry["namespaceSelector"], "podSelector": entry["objectSelector"]});
        json_patch::merge(
            &mut spec,
            &json!({"match": matching, "failurePolicy": entry["failurePolicy"]}),
        );
    }
    Ok(Some(spec))
}
