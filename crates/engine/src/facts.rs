//! What the engine is told about the cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde_json::{Value, json};

use crate::{names, pod, quantity, quoted};

/// The outcome of looking an object up.
#[derive(Debug)]
pub enum Fact<T> {
    /// It exists.
    Found(Arc<T>),
    /// It does not exist.
    Absent,
    /// The lookup failed, for this reason.
    Failed(String),
}

impl<T> Fact<T> {
    fn read(lookup: Result<Option<&Value>, String>, keep: fn(&Value) -> T) -> Self {
        match lookup {
            Ok(Some(object)) => Self::Found(Arc::new(keep(object))),
            Ok(None) => Self::Absent,
            Err(reason) => Self::Failed(reason),
        }
    }
}

/// Names an object that the engine needs. The engine asks only for names that are safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FactKey {
    /// A Namespace.
    Namespace(String),
    /// A Node.
    Node(String),
    /// A NetworkAttachmentDefinition, by namespace and name.
    Network(String, String),
}

impl FactKey {
    /// The key of an object, if its kind is one that the engine asks about.
    pub fn of(object: &Value) -> Option<Self> {
        let name = pod::text(&object["metadata"]["name"]).to_owned();
        match pod::text(&object["kind"]) {
            "Namespace" => Some(Self::Namespace(name)),
            "Node" => Some(Self::Node(name)),
            "NetworkAttachmentDefinition" => {
                Some(Self::Network(pod::text(&object["metadata"]["namespace"]).into(), name))
            }
            _ => None,
        }
    }

    /// Whether an object could have this name.
    pub(crate) fn is_valid(&self) -> bool {
        match self {
            Self::Namespace(name) => names::is_dns_label(name),
            Self::Node(name) => names::is_dns_subdomain(name),
            Self::Network(namespace, name) => names::is_dns_label(namespace) && names::is_dns_subdomain(name),
        }
    }

    /// The object's path on the API server.
    pub fn path(&self) -> String {
        match self {
            Self::Namespace(name) => format!("/api/v1/namespaces/{name}"),
            Self::Node(name) => format!("/api/v1/nodes/{name}"),
            Self::Network(namespace, name) => {
                format!("/apis/k8s.cni.cncf.io/v1/namespaces/{namespace}/network-attachment-definitions/{name}")
            }
        }
    }
}

impl fmt::Display for FactKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(name) => write!(out, "namespace {}", quoted(name)),
            Self::Node(name) => write!(out, "node {}", quoted(name)),
            Self::Network(namespace, name) => write!(out, "network {}", quoted(&format!("{namespace}/{name}"))),
        }
    }
}

/// The objects that an evaluation needs and was not given.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Missing(pub BTreeSet<FactKey>);

impl Missing {
    /// Passes a known fact on, or notes that it is needed. No object has an invalid name.
    pub(crate) fn require<'a, T>(
        &mut self,
        known: Option<&'a Fact<T>>,
        key: impl FnOnce() -> FactKey,
    ) -> Lookup<'a, T> {
        match known {
            Some(Fact::Found(object)) => Lookup::Found(object),
            Some(Fact::Absent) => Lookup::Absent,
            Some(Fact::Failed(reason)) => Lookup::Failed(format!("cannot read {}: {reason}", key())),
            None => match key() {
                key if key.is_valid() => {
                    self.0.insert(key);
                    Lookup::Pending
                }
                _ => Lookup::Absent,
            },
        }
    }

    pub(crate) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

/// A fact as an evaluation sees it.
pub(crate) enum Lookup<'a, T> {
    Found(&'a T),
    Absent,
    Failed(String),
    /// Asked for. The evaluation goes on only to name what else it needs.
    Pending,
}

/// The objects that have been looked up.
#[derive(Debug, Default)]
pub struct Facts {
    /// Namespaces by name.
    pub namespaces: BTreeMap<String, Fact<Namespace>>,
    /// Nodes by name.
    pub nodes: BTreeMap<String, Fact<Node>>,
    /// Networks by namespace and name.
    pub networks: BTreeMap<(String, String), Fact<Network>>,
    /// Whether the caller would rather be told that rules are slow than wait for them.
    pub hurry: bool,
}

impl Facts {
    /// Records a lookup: the object as the API server gave it, `None` if there is none, or why it failed.
    pub fn insert(&mut self, key: FactKey, lookup: Result<Option<&Value>, String>) {
        match key {
            FactKey::Namespace(name) => drop(self.namespaces.insert(name, Fact::read(lookup, Namespace::new))),
            FactKey::Node(name) => drop(self.nodes.insert(name, Fact::read(lookup, Node::new))),
            FactKey::Network(namespace, name) => {
                let keep = |object: &Value| Network::new(pod::strings(&object["metadata"]["annotations"]));
                self.networks.insert((namespace, name), Fact::read(lookup, keep));
            }
        }
    }
}

/// What policies need of a Namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    /// Sorted by key. A cluster has thousands of these, and a map takes several times the room.
    labels: Box<[(Box<str>, Box<str>)]>,
    /// The rest, as JSON text. Only rules read it.
    rest: Box<str>,
}

impl Namespace {
    /// The label that the API server sets to every namespace's name.
    pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

    /// Keeps what is needed of the object.
    pub fn new(object: &Value) -> Self {
        let mut labels: BTreeMap<_, _> = pod::strings(&object["metadata"]["labels"]).collect();
        labels.insert(Self::NAME_LABEL, pod::text(&object["metadata"]["name"]));
        let mut rest = json!({"metadata": {}});
        for field in ["name", "uid", "creationTimestamp", "annotations"] {
            if let Some(value) = object["metadata"].get(field) {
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

    /// CEL's `namespaceObject`.
    pub(crate) fn to_json(&self) -> Value {
        let mut object: Value = serde_json::from_str(&self.rest).unwrap_or_default();
        object["metadata"]["labels"] = self.labels().collect();
        object
    }

    pub(crate) fn bare(name: &str) -> Self {
        Self::new(&json!({"metadata": {"name": name}}))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels
            .binary_search_by(|(candidate, _)| (**candidate).cmp(key))
            .ok()
            .map(|index| &*self.labels[index].1)
    }
}

/// What policies need of a Node.
#[derive(Debug)]
pub struct Node {
    /// Whether there is any of each resource.
    pub(crate) allocatable: BTreeMap<String, bool>,
}

impl Node {
    fn new(object: &Value) -> Self {
        // The API server defaults the one to the other.
        let resources = object["status"]
            .get("allocatable")
            .unwrap_or(&object["status"]["capacity"]);
        Self {
            allocatable: pod::entries(resources)
                .map(|(name, amount)| (name.to_owned(), quantity::is_positive(amount)))
                .collect(),
        }
    }
}

/// What policies need of a NetworkAttachmentDefinition: some of its annotations.
#[derive(Debug, PartialEq, Eq)]
pub struct Network(Box<[(Box<str>, Box<str>)]>);

impl Network {
    /// The annotation that limits a network to some nodes.
    pub const NODE_SELECTOR: &str = "k8s.v1.cni.cncf.io/nodeSelector";

    /// Keeps annotations. A value longer than any valid one is cut, and stays invalid.
    pub fn new<'a>(annotations: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(
            annotations
                .map(|(key, value)| (key.into(), crate::printable(value.trim(), 400).into()))
                .collect(),
        )
    }

    /// The value of an annotation, unless it is blank.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(candidate, value)| **candidate == *key && !value.is_empty())
            .map(|(_, value)| &**value)
    }
}
