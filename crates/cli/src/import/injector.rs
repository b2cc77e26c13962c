//! network-resources-injector: its flags, overridden by its ConfigMap.

use anyhow::{Context, Result, bail};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

use super::lookup::{data_keys, embedded_json, find};
use crate::input::Object;

pub const NAME: &str = "network-resources-injector";
pub const SWITCHES: &str = "nri-control-switches";
const CONFIG: &str = "config.json";

const FEATURE_FLAGS: [&str; 3] = [
    "-honor-resources",
    "-injectHugepageDownApi",
    "-network-resource-name-keys",
];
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

    let mut words = match server {
        Some(server) => command_line(server, notes)?,
        None => Vec::new(),
    };
    words.extend_from_slice(extra_flags);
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
    feature["namespaceIsolation"] = false.into();
    notes.push(
        "namespaceIsolation is false, since the injector lets a Pod use the networks of any namespace; \
         take that line out to keep Pods to their own"
            .into(),
    );
    Ok(Some(json!({"features": {"networkResources": feature}})))
}

/// The words that the injector is started with. Its container may stand behind a sidecar, and be started by a shell.
fn command_line(server: &Object, notes: &mut Vec<String>) -> Result<Vec<String>> {
    let spec = &server.json["spec"];
    let containers = items(spec.pointer("/template/spec/containers").unwrap_or(&spec["containers"]));
    let found = find_injector(containers);
    let Some(container) = found.or(containers.first()) else {
        return Ok(Vec::new());
    };
    if found.is_none() && containers.len() > 1 {
        notes.push(format!(
            "{}: the first container was taken for the injector",
            server.place
        ));
    }

    let words = items(&container["command"]).iter().chain(items(&container["args"]));
    let words: Vec<_> = words.map(|word| text(word).to_owned()).collect();
    let Some(script) = shell_script(&words) else {
        return Ok(words);
    };
    let mut in_script =
        shlex::split(script).with_context(|| format!("{}: a quote in the script is not closed", server.place))?;
    if script.contains('$') {
        notes.push(format!(
            "{}: flags that come from a shell's variables were not carried over",
            server.place
        ));
    }
    for word in &mut in_script {
        word.truncate(word.trim_end_matches([';', '&']).len());
    }
    // What follows the script may be passed on as "$@".
    in_script.extend(words.iter().skip_while(|word| *word != script).skip(1).cloned());
    Ok(in_script)
}

/// By its image or its flags, and failing those by its name.
fn find_injector(containers: &[Value]) -> Option<&Value> {
    for container in containers {
        let words = json!([container["command"], container["args"]]).to_string();
        let has_feature_flag = FEATURE_FLAGS.iter().any(|flag| words.contains(flag));
        if has_feature_flag || text(&container["image"]).contains(NAME) {
            return Some(container);
        }
    }
    containers
        .iter()
        .find(|container| matches!(text(&container["name"]), NAME | "webhook-server"))
}

/// What follows `sh -c`, `bash -ec` or the like.
fn shell_script(words: &[String]) -> Option<&str> {
    let is_shell = |word: &String| matches!(word.rsplit('/').next(), Some("sh" | "bash" | "ash" | "dash"));
    let after_shell = &words[words.iter().position(is_shell)? + 1..];
    let takes_script = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let after_flag = &after_shell[after_shell.iter().position(takes_script)? + 1..];
    after_flag
        .iter()
        .map(String::as_str)
        .find(|word| !word.starts_with('-'))
}

/// Go's flags: one dash or two, and a value after `=` or, unless the flag is a switch, in the next word.
fn from_flags(words: &[String], notes: &mut Vec<String>) -> Result<Value> {
    let mut feature = json!({});
    let mut words = words.iter().map(String::as_str);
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
