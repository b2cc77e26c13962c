//! T9k's admission controller.

use anyhow::{Result, bail};
use podusher_engine::{quoted, text};
use serde_json::{Value, json};

use super::lookup::{data_keys, embedded_json, find};
use crate::input::Object;

pub const FEATURES: &str = "admission-features";
pub const ARGUMENTS: &str = "admission-arguments";
pub const WEBHOOK: &str = "admission.tensorstack.dev";
const DEFAULT_SCHEDULER: &str = "t9k-scheduler";

/// Our name for one of its features.
fn feature(key: &str) -> Option<&'static str> {
    match key.strip_suffix(".pod-mutation")? {
        "security.securitycontext" => Some("securityContext"),
        "security.container-nvidia-gpu-env" => Some("nvidiaGpuEnv"),
        "scheduler.set-default-scheduler" => Some("defaultScheduler"),
        _ => None,
    }
}

/// `None` if neither of T9k's ConfigMaps is there.
pub fn spec(objects: &[Object], notes: &mut Vec<String>) -> Result<Option<Value>> {
    let switches = find(objects, "ConfigMap", FEATURES)?;
    let arguments = find(objects, "ConfigMap", ARGUMENTS)?;
    if switches.is_none() && arguments.is_none() {
        return Ok(None);
    }
    if switches.is_none() || arguments.is_none() {
        notes.push(format!(
            "only one of {FEATURES} and {ARGUMENTS} was found; T9k's defaults stand in for the other"
        ));
    }

    // Podusher's other defaults are T9k's.
    let mut features = json!({
        "securityContext": {},
        "nvidiaGpuEnv": {"gpuContainerEnvFrom": "Warn"},
        "defaultScheduler": {"schedulerName": DEFAULT_SCHEDULER},
    });
    if let Some(map) = switches {
        apply_switches(map, &mut features, notes)?;
    }
    if let Some(map) = arguments {
        apply_arguments(map, &mut features, notes)?;
    }
    if features["nvidiaGpuEnv"]["enabled"] != false {
        notes.push(
            "Podusher also stops DOCKER_RESOURCE_GPU, device mounts and CDI annotations, \
             and gives void to a GPU limit of 0"
                .into(),
        );
    }

    let mut spec = json!({"features": features});
    let configuration = find(objects, "MutatingWebhookConfiguration", WEBHOOK)?;
    // A merge leaves out what is null.
    json_patch::merge(&mut spec, &scope(configuration));
    Ok(Some(spec))
}

/// Which Pods T9k is called for: as its webhook entry says, or else as it is installed by default.
fn scope(configuration: Option<&Object>) -> Value {
    if let Some(configuration) = configuration
        && let Some(entry) = configuration.json["webhooks"].get(0)
    {
        return json!({
            "match": {"namespaceSelector": entry["namespaceSelector"], "podSelector": entry["objectSelector"]},
            "failurePolicy": entry["failurePolicy"],
        });
    }
    json!({"match": {"namespaceSelector": {"matchLabels": {"project.tensorstack.dev": "true"}}}})
}

fn apply_switches(map: &Object, features: &mut Value, notes: &mut Vec<String>) -> Result<()> {
    for key in setting_keys(map) {
        let Some(feature) = feature(key) else {
            notes.push(unknown(map, key));
            continue;
        };
        let enabled = match text(&map.json["data"][key]).trim() {
            "enabled" => true,
            "disabled" => false,
            _ => bail!("{}: {key} must be enabled or disabled", map.place),
        };
        features[feature]["enabled"] = enabled.into();
    }
    Ok(())
}

fn apply_arguments(map: &Object, features: &mut Value, notes: &mut Vec<String>) -> Result<()> {
    for key in setting_keys(map) {
        let Some(feature) = key.strip_suffix(".json").and_then(feature) else {
            notes.push(unknown(map, key));
            continue;
        };
        let settings = &mut features[feature];
        for (name, value) in embedded_json(map, key)? {
            match (feature, name.as_str()) {
                ("securityContext", "privileged" | "allowPrivilegeEscalation") => {
                    let Some(action) = action(text(&value)) else {
                        bail!("{}: {key}: {name} must be ignore, deny or mutate", map.place);
                    };
                    settings[&name] = action.into();
                }
                ("nvidiaGpuEnv", "resource-regex") => settings["resourceRegex"] = value,
                ("nvidiaGpuEnv", "prevent-pod-creation") => settings["preventPodCreation"] = value,
                // Go leaves a default in place of null.
                ("defaultScheduler", "scheduler-name") if value.is_null() => {}
                ("defaultScheduler", "scheduler-name") => settings["schedulerName"] = value,
                _ => notes.push(unknown(map, &name)),
            }
        }
    }
    Ok(())
}

/// Our spelling of one of its actions.
fn action(word: &str) -> Option<&'static str> {
    ["Ignore", "Deny", "Mutate"]
        .into_iter()
        .find(|action| action.eq_ignore_ascii_case(word))
}

/// A ConfigMap's keys, less those that hold comments.
fn setting_keys(map: &Object) -> Vec<&str> {
    let mut keys = data_keys(map);
    keys.retain(|key| !key.starts_with('_'));
    keys
}

fn unknown(map: &Object, key: &str) -> String {
    format!("{}: {} is unknown, and was not carried over", map.place, quoted(key))
}
