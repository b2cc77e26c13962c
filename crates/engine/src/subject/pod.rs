//! Reads a Pod. Whatever is absent, or of the wrong type, reads as empty.

use serde_json::Value;

use super::path::Path;
use crate::{
    model::{
        exemption::Images,
        json::{entries, items, strings, text},
        quantity::Quantity,
    },
    schema::{ALL_CONTAINERS, CONTAINERS, EPHEMERAL_CONTAINERS, INIT_CONTAINERS},
};

/// What the API server accepts of a Pod's annotations, keys and values together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct PodView<'a> {
    json: &'a Value,
}

impl<'a> PodView<'a> {
    pub(crate) fn new(json: &'a Value) -> Self {
        Self { json }
    }

    pub(crate) fn json(self) -> &'a Value {
        self.json
    }

    pub(crate) fn metadata(self) -> &'a Value {
        &self.json["metadata"]
    }

    pub(crate) fn spec(self) -> &'a Value {
        &self.json["spec"]
    }

    pub(crate) fn labels(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        strings(&self.metadata()["labels"])
    }

    pub(crate) fn label(self, key: &str) -> Option<&'a str> {
        self.metadata()["labels"][key].as_str()
    }

    /// Whether it has this label with the value `true`, in any case.
    pub(crate) fn has_true_label(self, key: &str) -> bool {
        self.label(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn annotations(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        strings(&self.metadata()["annotations"])
    }

    pub(crate) fn annotation(self, key: &str) -> Option<&'a str> {
        self.metadata()["annotations"][key].as_str()
    }

    /// The keys that have been added, changed or removed.
    pub(crate) fn annotations_changed_since(self, stored: Self) -> Vec<&'a str> {
        let mut keys = Vec::new();
        for (key, value) in self.annotations() {
            if stored.annotation(key) != Some(value) {
                keys.push(key);
            }
        }
        for (key, _) in stored.annotations() {
            if self.annotation(key).is_none() {
                keys.push(key);
            }
        }
        keys
    }

    /// How many more bytes of annotations the API server would accept.
    pub(crate) fn annotation_room(self) -> usize {
        MAX_ANNOTATION_BYTES.saturating_sub(self.annotation_bytes())
    }

    pub(crate) fn has_too_many_annotations(self) -> bool {
        self.annotation_bytes() > MAX_ANNOTATION_BYTES
    }

    fn annotation_bytes(self) -> usize {
        self.annotations().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub(crate) fn service_account(self) -> &'a str {
        // The second is the older spelling.
        for field in ["serviceAccountName", "serviceAccount"] {
            let name = text(&self.spec()[field]);
            if !name.is_empty() {
                return name;
            }
        }
        "default"
    }

    /// Its containers of every kind.
    pub(crate) fn containers(self) -> impl Iterator<Item = Container<'a>> {
        ALL_CONTAINERS
            .into_iter()
            .flat_map(move |list| self.containers_in(list))
    }

    pub(crate) fn containers_in(self, list: &'static str) -> impl Iterator<Item = Container<'a>> {
        let all = items(&self.spec()[list]).iter().enumerate();
        let objects = all.filter(|(_, json)| json.is_object());
        objects.map(move |(index, json)| Container {
            pod: self,
            list,
            index,
            json,
        })
    }

    /// The containers that run side by side: the regular ones, and the init containers that are sidecars.
    pub(crate) fn lasting_containers(self) -> impl Iterator<Item = Container<'a>> {
        let init = self.containers_in(INIT_CONTAINERS);
        let sidecars = init.filter(|container| container.json["restartPolicy"] == "Always");
        self.containers_in(CONTAINERS).chain(sidecars)
    }

    /// The image of each container, by its name.
    pub(crate) fn images(self) -> Images<'a> {
        self.containers()
            .map(|container| (container.name(), container.image()))
            .collect()
    }

    pub(crate) fn count_containers(self) -> usize {
        ALL_CONTAINERS.iter().map(|list| items(&self.spec()[list]).len()).sum()
    }
}

/// A container of any kind, and its place in the Pod.
#[derive(Clone, Copy)]
pub(crate) struct Container<'a> {
    pod: PodView<'a>,
    list: &'static str,
    index: usize,
    pub(crate) json: &'a Value,
}

impl<'a> Container<'a> {
    pub(crate) fn pod(self) -> PodView<'a> {
        self.pod
    }

    /// The same container, as if it stood in another Pod.
    pub(crate) fn in_pod(self, pod: PodView<'a>) -> Self {
        Self { pod, ..self }
    }

    pub(crate) fn name(self) -> &'a str {
        text(&self.json["name"])
    }

    pub(crate) fn image(self) -> &'a str {
        text(&self.json["image"])
    }

    pub(crate) fn is_ephemeral(self) -> bool {
        self.list == EPHEMERAL_CONTAINERS
    }

    pub(crate) fn is_init(self) -> bool {
        self.list == INIT_CONTAINERS
    }

    /// Its position among the containers of its kind.
    pub(crate) fn index(self) -> usize {
        self.index
    }

    /// Null if it has none on that resource.
    pub(crate) fn limit(self, resource: &str) -> &'a Value {
        &self.json["resources"]["limits"][resource]
    }

    /// Its limits on resources that have a domain, but for those of zero, which the kubelet passes over.
    pub(crate) fn extended_limits(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let limits = entries(&self.json["resources"]["limits"]);
        limits.filter(|(name, amount)| {
            name.contains('/') && !amount.is_null() && Quantity::from_json(amount) != Some(Quantity::default())
        })
    }

    /// One of its lists, such as `env`.
    pub(crate) fn items(self, list: &str) -> &'a [Value] {
        items(&self.json[list])
    }

    /// Whether its `env` has an entry of this name.
    pub(crate) fn has_variable(self, name: &str) -> bool {
        self.items("env").iter().any(|entry| text(&entry["name"]) == name)
    }

    pub(crate) fn path(self, fields: &[&str]) -> Path {
        Path::spec(&[self.list]).index(self.index).join(fields)
    }
}

/// A mount's path as the runtime compares it: absolute, and free of `.` and `..`.
pub(crate) fn mount_path(mount: &Value) -> Vec<&str> {
    clean_path(text(&mount["mountPath"]))
}

/// The segments of the place that a path leads to.
pub(crate) fn clean_path(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts
}
