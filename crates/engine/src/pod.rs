//! Reads a Pod held as JSON. Whatever is absent, or of the wrong type, reads as empty.

use serde_json::Value;

use crate::edit::Path;

pub(crate) const REGULAR: &str = "containers";
pub(crate) const EPHEMERAL: &str = "ephemeralContainers";
const CONTAINER_LISTS: [&str; 3] = ["initContainers", REGULAR, EPHEMERAL];

/// A JSON string, or an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON list, or an empty one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value))
}

pub(crate) fn strings(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    entries(value).map(|(key, value)| (key, text(value)))
}

pub(crate) fn label<'a>(pod: &'a Value, key: &str) -> Option<&'a str> {
    pod["metadata"]["labels"][key].as_str()
}

pub(crate) fn annotation<'a>(pod: &'a Value, key: &str) -> Option<&'a str> {
    pod["metadata"]["annotations"][key].as_str()
}

pub(crate) fn annotations(pod: &Value) -> impl Iterator<Item = (&str, &str)> {
    strings(&pod["metadata"]["annotations"])
}

pub(crate) fn annotation_path(key: &str) -> Path {
    Path::new(&["metadata", "annotations", key])
}

/// How many more bytes of annotations the API server would accept.
pub(crate) fn annotation_room(pod: &Value) -> usize {
    let used = annotations(pod).map(|(key, value)| key.len() + value.len()).sum();
    (256_usize << 10).saturating_sub(used)
}

pub(crate) fn service_account(pod: &Value) -> &str {
    let names = [&pod["spec"]["serviceAccountName"], &pod["spec"]["serviceAccount"]];
    names
        .into_iter()
        .map(text)
        .find(|name| !name.is_empty())
        .unwrap_or("default")
}

/// A container of any kind, and its place in the Pod.
#[derive(Clone, Copy)]
pub(crate) struct Container<'a> {
    pub(crate) list: &'static str,
    pub(crate) index: usize,
    pub(crate) json: &'a Value,
}

impl<'a> Container<'a> {
    pub(crate) fn name(self) -> &'a str {
        text(&self.json["name"])
    }

    pub(crate) fn image(self) -> &'a str {
        text(&self.json["image"])
    }

    pub(crate) fn path(self, fields: &[&str]) -> Path {
        Path::new(&["spec", self.list]).index(self.index).join(fields)
    }
}

pub(crate) fn containers_in<'a>(pod: &'a Value, list: &'static str) -> impl Iterator<Item = Container<'a>> {
    let all = items(&pod["spec"][list]).iter().enumerate();
    all.filter(|(_, json)| json.is_object())
        .map(move |(index, json)| Container { list, index, json })
}

pub(crate) fn containers(pod: &Value) -> impl Iterator<Item = Container<'_>> {
    CONTAINER_LISTS
        .into_iter()
        .flat_map(move |list| containers_in(pod, list))
}

pub(crate) fn count_containers(pod: &Value) -> usize {
    CONTAINER_LISTS.iter().map(|list| items(&pod["spec"][list]).len()).sum()
}

/// A mount's path as the runtime compares it: absolute, and free of `.` and `..`.
pub(crate) fn mount_path(mount: &Value) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in text(&mount["mountPath"]).split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts
}
