//! What the engine is told about the cluster, and how it asks for more.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde_json::Value;

use super::{
    json::{strings, text},
    names,
    objects::{Namespace, Network, Node},
    text::quoted,
};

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

impl<T> Clone for Fact<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Found(object) => Self::Found(object.clone()),
            Self::Absent => Self::Absent,
            Self::Failed(reason) => Self::Failed(reason.clone()),
        }
    }
}

impl<T> Fact<T> {
    fn read(lookup: Result<Option<&Value>, impl fmt::Display>, keep: fn(&Value) -> T) -> Self {
        match lookup {
            Ok(Some(object)) => Self::Found(Arc::new(keep(object))),
            Ok(None) => Self::Absent,
            Err(reason) => Self::Failed(reason.to_string()),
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
        let namespace = text(&object["metadata"]["namespace"]);
        let name = text(&object["metadata"]["name"]).to_owned();
        match text(&object["kind"]) {
            "Namespace" => Some(Self::Namespace(name)),
            "Node" => Some(Self::Node(name)),
            "NetworkAttachmentDefinition" => Some(Self::Network(namespace.into(), name)),
            _ => None,
        }
    }

    /// Whether an object could have this name.
    fn is_valid(&self) -> bool {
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

/// The objects that have been looked up.
#[derive(Debug, Default)]
pub struct Facts {
    /// Namespaces by name.
    pub namespaces: BTreeMap<String, Fact<Namespace>>,
    /// Nodes by name.
    pub nodes: BTreeMap<String, Fact<Node>>,
    /// Networks by namespace and name.
    pub networks: BTreeMap<(String, String), Fact<Network>>,
}

impl Facts {
    /// Records a lookup: the object as the API server gave it, `None` if there is none, or why it failed.
    pub fn insert(&mut self, key: FactKey, lookup: Result<Option<&Value>, impl fmt::Display>) {
        match key {
            FactKey::Namespace(name) => {
                self.namespaces.insert(name, Fact::read(lookup, Namespace::new));
            }
            FactKey::Node(name) => {
                self.nodes.insert(name, Fact::read(lookup, Node::new));
            }
            FactKey::Network(namespace, name) => {
                let keep = |object: &Value| Network::new(strings(&object["metadata"]["annotations"]));
                self.networks.insert((namespace, name), Fact::read(lookup, keep));
            }
        }
    }

    /// Records what is known without a lookup: the object, or that there is none.
    pub fn assume(&mut self, key: FactKey, object: Option<&Value>) {
        self.insert(key, Ok::<_, std::convert::Infallible>(object));
    }

    pub(crate) fn namespace(&self, name: &str, missing: &mut Missing) -> Lookup<'_, Namespace> {
        Lookup::new(self.namespaces.get(name), || FactKey::Namespace(name.into()), missing)
    }

    pub(crate) fn node(&self, name: &str, missing: &mut Missing) -> Lookup<'_, Node> {
        Lookup::new(self.nodes.get(name), || FactKey::Node(name.into()), missing)
    }

    pub(crate) fn network(&self, namespace: &str, name: &str, missing: &mut Missing) -> Lookup<'_, Network> {
        let key = (namespace.to_owned(), name.to_owned());
        Lookup::new(self.networks.get(&key), || FactKey::Network(key.0, key.1), missing)
    }
}

/// A fact as an evaluation sees it.
pub(crate) enum Lookup<'a, T> {
    Found(&'a T),
    Absent,
    Failed(LookupError),
    /// Now noted as missing. The evaluation goes on only to name what else it needs.
    Pending,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {key}: {reason}")]
pub(crate) struct LookupError {
    pub(crate) key: FactKey,
    reason: String,
}

impl<'a, T> Lookup<'a, T> {
    fn new(known: Option<&'a Fact<T>>, key: impl FnOnce() -> FactKey, missing: &mut Missing) -> Self {
        match known {
            Some(Fact::Found(object)) => Self::Found(object),
            Some(Fact::Absent) => Self::Absent,
            Some(Fact::Failed(reason)) => Self::Failed(LookupError {
                key: key(),
                reason: reason.clone(),
            }),
            None => {
                let key = key();
                if !key.is_valid() {
                    return Self::Absent;
                }
                missing.0.insert(key);
                Self::Pending
            }
        }
    }
}
