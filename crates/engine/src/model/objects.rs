//! What policies need of a Namespace, a Node and a network. A replica holds thousands, so each keeps little.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    json::{entries, strings, text},
    quantity,
    text::printable,
};

/// Keys and values. A map takes several times the room.
type Pairs = Box<[(Box<str>, Box<str>)]>;

/// What policies need of a Namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Namespace {
    /// Sorted by key.
    labels: Pairs,
    /// The rest, as JSON text. Only rules read it.
    rest: Box<str>,
}

impl Namespace {
    /// The label that the API server sets to every namespace's name.
    pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

    /// Keeps what is needed of the object.
    pub fn new(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let mut labels: BTreeMap<_, _> = strings(&metadata["labels"]).collect();
        labels.insert(Self::NAME_LABEL, text(&metadata["name"]));
        let mut rest = json!({"metadata": {}});
        for field in ["name", "uid", "creationTimestamp", "annotations"] {
            if let Some(value) = metadata.get(field) {
                rest["metadata"][field] = value.clone();
            }
        }
        Self {
            labels: labels
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            rest: rest.to_string().into(),
        }
    }

    /// One of which only the name is known.
    pub(crate) fn named(name: &str) -> Self {
        Self::new(&json!({"metadata": {"name": name}}))
    }

    /// CEL's `namespaceObject`.
    pub(crate) fn to_json(&self) -> Value {
        let mut object: Value = serde_json::from_str(&self.rest).unwrap_or_default();
        object["metadata"]["labels"] = self.labels().collect();
        object
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        let position = self.labels.binary_search_by_key(&key, |(key, _)| key).ok()?;
        Some(&self.labels[position].1)
    }
}

/// What policies need of a Node.
#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    /// Whether there is any of each resource that it lists.
    has_any: BTreeMap<String, bool>,
}

impl Node {
    pub(super) fn new(object: &Value) -> Self {
        let status = &object["status"];
        // The API server defaults the one to the other.
        let resources = status.get("allocatable").unwrap_or(&status["capacity"]);
        let mut has_any = BTreeMap::new();
        for (name, amount) in entries(resources) {
            has_any.insert(name.to_owned(), quantity::is_positive(amount));
        }
        Self { has_any }
    }

    /// Whether it lists the resource, even with a count of zero.
    pub(crate) fn lists(&self, resource: &str) -> bool {
        self.has_any.contains_key(resource)
    }

    pub(crate) fn can_allocate(&self, resource: &str) -> bool {
        self.has_any.get(resource) == Some(&true)
    }
}

/// What policies need of a NetworkAttachmentDefinition: some of its annotations.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network(Pairs);

impl Network {
    /// The annotation in which Multus looks for a network's resource.
    pub const RESOURCE_NAME: &str = "k8s.v1.cni.cncf.io/resourceName";
    /// The annotation that limits a network to some nodes.
    pub const NODE_SELECTOR: &str = "k8s.v1.cni.cncf.io/nodeSelector";

    /// Keeps annotations. A value longer than any valid one is cut, and stays invalid.
    pub fn new<'a>(annotations: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut kept = Vec::new();
        for (key, value) in annotations {
            kept.push((key.into(), printable(value.trim(), 400).into()));
        }
        Self(kept.into())
    }

    /// Whether an annotation names this resource. Policies choose which annotations those are.
    pub(crate) fn names_resource(&self, resource: &str) -> bool {
        self.0.iter().any(|(_, value)| **value == *resource)
    }

    /// The value of an annotation, unless it is blank.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(own, value)| **own == *key && !value.is_empty())?;
        Some(value)
    }
}
