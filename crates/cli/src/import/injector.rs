//! network-resources-injector: its flags, overridden by its ConfigMap.

use anyhow::{Result, bail};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

use super::{embedded, entries, find};
use crate::input::Object;

pub const NAME: &str = "network-resources-injector";
pub const SWITCHES: &str = "nri-control-switches";
const CONFIG: &str = "config.json";

/// Flags about serving and logging, which have no bearing on Pods.
const PLUMBING: [&str; 9] = [
    "bind-address",
    "port",
    "tls-cert-file",
    "tls-private-key-file",
    "health-check-port",
    "logtostderr",
    "alsologtostderr",
    "v",
    "insecure",
];

pub fn spec(objects: &[Object], extra_flags: &[String], notes: &mut Vec<String>) -> Result<Option<Value>> {
    let switches = find(objects, "ConfigMap", SWITCHES)?;
    let server = find(objects, "Deployment", NAME)?
        .or(find(objects, "DaemonSet", NAME)?)
        .or(find(objects, "Pod", NAME)?);
    match (switches, server, extra_flags) {
        (None, None, []) => return Ok(None),
        (_, None, []) => {
            notes.push("the injector's flags were not found, so their defaults are assumed; give them after --".into())
        }
        _ => {}
    }
    let main = server.and_then(|server| {
        server
            .json
            .pointer("/spec/template/spec/containers/0")
            .or(server.json.pointer("/spec/containers/0"))
    });
    let words = main
        .into_iter()
        .flat_map(|main| items(&main["command"]).iter().chain(items(&main["args"])))
        .map(text);
    let mut feature = from_flags(words.chain(extra_flags.iter().map(String::as_str)), notes)?;
    for (map, key) in switches
        .into_iter()
        .flat_map(|map| entries(&map.json["data"]).map(move |(key, _)| (map, key)))
    {
        if key == CONFIG {
            from_config(map, &mut feature, notes)?;
        } else {
            notes.push(format!(
                "{}: {} is not {CONFIG}, and was not carried over",
                map.place,
                quoted(key)
            ));
        }
    }
    notes.push("Podusher tops up a Pod that asks for too few devices, and looks for a default network in kube-system, as Multus does".into());
    Ok(Some(json!({"features": {"networkResources": feature}})))
}

/// Go's flags: one dash or two, and a value after `=` or, unless the flag is a switch, in the next word.
fn from_flags<'a>(mut words: impl Iterator<Item = &'a str>, notes: &mut Vec<String>) -> Result<Value> {
    let mut feature = json!({});
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            continue;
        };
        let (name, value) = flag
            .split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value)));
        let switch = || match value.unwrap_or("true") {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
            other => bail!(
                "the injector's flag -{name} must be true or false, not {}",
                quoted(other)
            ),
        };
        match name {
            "honor-resources" => feature["honorExistingResources"] = switch()?,
            "injectHugepageDownApi" => feature["hugepagesDownwardApi"] = switch()?,
            "network-resource-name-keys" => {
                feature["resourceNameKeys"] = value
                    .or_else(|| words.next())
                    .unwrap_or_default()
                    .split(',')
                    .map(str::trim)
                    .collect();
            }
            _ if PLUMBING.contains(&name) => {}
            _ => notes.push(format!("the injector's flag {} was not carried over", quoted(name))),
        }
    }
    Ok(feature)
}

fn from_config(map: &Object, feature: &mut Value, notes: &mut Vec<String>) -> Result<()> {
    let mut injections = Vec::new();
    for (section, settings) in entries(&embedded(map, CONFIG)?) {
        if !settings.is_object() {
            bail!("{}: {CONFIG}: {} is not an object", map.place, quoted(section));
        }
        for (name, value) in entries(settings) {
            match (section, name) {
                ("features", "enableHugePageDownApi") => feature["hugepagesDownwardApi"] = value.clone(),
                ("features", "enableHonorExistingResources") => feature["honorExistingResources"] = value.clone(),
                ("user-defined-injections", _) if value["op"] == "add" && value["path"] == "/metadata/annotations" => {
                    injections.push(json!({"label": name, "annotations": value["value"]}));
                }
                _ => notes.push(format!(
                    "{}: {} of {} was not carried over",
                    map.place,
                    quoted(name),
                    quoted(section)
                )),
            }
        }
    }
    if !injections.is_empty() {
        notes.push("where a Pod already has an injected annotation, Podusher keeps the Pod's value".into());
        feature["injections"] = injections.into();
    }
    Ok(())
}
