//! network-resources-injector: its flags, overridden by its ConfigMap.

use anyhow::{Result, bail};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

use super::lookup::{data_keys, embedded_json, find};
use crate::input::Object;

pub const NAME: &str = "network-resources-injector";
pub const SWITCHES: &str = "nri-control-switches";
const CONFIG: &str = "config.json";

/// Flags about serving and logging, which have no bearing on Pods.
const SERVER_FLAGS: [&str; 9] = [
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

/// `None` if there is no sign of the injector.
pub fn spec(objects: &[Object], extra_flags: &[String], notes: &mut Vec<String>) -> Result<Option<Value>> {
    let switches = find(objects, "ConfigMap", SWITCHES)?;
    let deployment = find(objects, "Deployment", NAME)?;
    let daemon_set = find(objects, "DaemonSet", NAME)?;
    let pod = find(objects, "Pod", NAME)?;
    let server = deployment.or(daemon_set).or(pod);
    if server.is_none() && extra_flags.is_empty() {
        if switches.is_none() {
            return Ok(None);
        }
        notes.push("the injector's flags were not found, so their defaults are assumed; give them after --".into());
    }

    let mut words = server.map(command_line).unwrap_or_default();
    words.extend(extra_flags.iter().map(String::as_str));
    let mut feature = from_flags(&words, notes)?;
    if let Some(map) = switches {
        for key in data_keys(map) {
            if key == CONFIG {
                apply_config(map, &mut feature, notes)?;
            } else {
                notes.push(format!(
                    "{}: {} is not {CONFIG}, and was not carried over",
                    map.place,
                    quoted(key)
                ));
            }
        }
    }
    notes.push(
        "Podusher tops up a Pod that asks for too few devices, and looks for a default network in kube-system, \
         as Multus does"
            .into(),
    );
    Ok(Some(json!({"features": {"networkResources": feature}})))
}

/// The command and the arguments of the first container of a workload or a Pod.
fn command_line(server: &Object) -> Vec<&str> {
    let spec = &server.json["spec"];
    let container = spec
        .pointer("/template/spec/containers/0")
        .unwrap_or(&spec["containers"][0]);
    let words = items(&container["command"]).iter().chain(items(&container["args"]));
    words.map(text).collect()
}

/// Go's flags: one dash or two, and a value after `=` or, unless the flag is a switch, in the next word.
fn from_flags(words: &[&str], notes: &mut Vec<String>) -> Result<Value> {
    let mut feature = json!({});
    let mut words = words.iter().copied();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            continue;
        };
        let (name, value) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (flag, None),
        };
        match name {
            "honor-resources" => feature["honorExistingResources"] = parse_switch(name, value)?.into(),
            "injectHugepageDownApi" => feature["hugepagesDownwardApi"] = parse_switch(name, value)?.into(),
            "network-resource-name-keys" => {
                let keys = value.or_else(|| words.next()).unwrap_or_default();
                feature["resourceNameKeys"] = keys.split(',').map(str::trim).collect();
            }
            _ if SERVER_FLAGS.contains(&name) => {}
            _ => notes.push(format!("the injector's flag {} was not carried over", quoted(name))),
        }
    }
    Ok(feature)
}

/// The spellings of Go's `strconv.ParseBool`.
fn parse_switch(name: &str, value: Option<&str>) -> Result<bool> {
    match value {
        None | Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(true),
        Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(false),
        Some(other) => bail!(
            "the injector's flag -{name} must be true or false, not {}",
            quoted(other)
        ),
    }
}

fn apply_config(map: &Object, feature: &mut Value, notes: &mut Vec<String>) -> Result<()> {
    let mut injections = Vec::new();
    for (section, settings) in &embedded_json(map, CONFIG)? {
        let Value::Object(settings) = settings else {
            bail!("{}: {CONFIG}: {} is not an object", map.place, quoted(section));
        };
        for (name, value) in settings {
            match (section.as_str(), name.as_str()) {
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
