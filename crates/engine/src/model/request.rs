//! What is being asked.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The circumstances of a Pod's admission.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The request's namespace. The Pod's own field may be empty.
    pub namespace: &'a str,
    /// What is being done to the Pod.
    pub operation: Operation<'a>,
    /// Where the Pod comes from.
    pub origin: Origin<'a>,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// The time, against which exemptions expire.
    pub now: Timestamp,
}

/// What is being done to a Pod.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// It is being created.
    Create,
    /// It gains ephemeral containers. This is the Pod as stored.
    Debug(&'a Value),
    /// It is being updated. This is the Pod as stored.
    Update(&'a Value),
    /// Its containers' resources are being changed in place. This is the Pod as stored.
    Resize(&'a Value),
}

impl<'a> Operation<'a> {
    pub(crate) fn stored(self) -> Option<&'a Value> {
        match self {
            Self::Create => None,
            Self::Debug(stored) | Self::Update(stored) | Self::Resize(stored) => Some(stored),
        }
    }

    fn subresource(self) -> Option<&'static str> {
        match self {
            Self::Create | Self::Update(_) => None,
            Self::Debug(_) => Some("ephemeralcontainers"),
            Self::Resize(_) => Some("resize"),
        }
    }
}

/// Where a Pod comes from.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// This user is sending it to the API server.
    Requested(&'a User),
    /// A controller will make it of a template, and is probably this user.
    Expected(&'a User),
    /// It already exists, and nothing records who created it.
    Existing,
}

/// The requester, as the API server authenticated them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
pub struct User {
    /// Their name.
    pub username: String,
    /// Their groups.
    pub groups: Vec<String>,
    /// Their unique id, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// What else the authenticator says of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra: Option<std::collections::BTreeMap<String, Vec<String>>>,
}

impl User {
    pub(crate) fn is_node(&self) -> bool {
        self.username.starts_with("system:node:") && self.groups.iter().any(|group| group == "system:nodes")
    }
}

impl<'a> Request<'a> {
    /// A request that is no dry run.
    pub fn new(namespace: &'a str, operation: Operation<'a>, origin: Origin<'a>, now: Timestamp) -> Self {
        Self {
            namespace,
            operation,
            origin,
            dry_run: false,
            now,
        }
    }

    /// Asks about a Pod that already exists, as if it were new.
    pub fn for_existing(namespace: &'a str, now: Timestamp) -> Self {
        Self::new(namespace, Operation::Create, Origin::Existing, now)
    }

    /// CEL's `request`. What is unknown is absent, so that a rule which reads it says so.
    pub(crate) fn to_json(self, pod_name: &str) -> Value {
        let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
        let resource = json!({"group": "", "version": "v1", "resource": "pods"});
        let operation = match self.operation {
            Operation::Create => "CREATE",
            Operation::Debug(_) | Operation::Update(_) | Operation::Resize(_) => "UPDATE",
        };
        let mut request = json!({
            "kind": kind,
            "requestKind": kind,
            "resource": resource,
            "requestResource": resource,
            "namespace": self.namespace,
            "dryRun": self.dry_run,
            "operation": operation,
        });
        if let Some(subresource) = self.operation.subresource() {
            request["subResource"] = subresource.into();
            request["requestSubResource"] = subresource.into();
        }
        if let Origin::Requested(user) | Origin::Expected(user) = self.origin {
            request["userInfo"] = json!(user);
        }
        if !pod_name.is_empty() {
            request["name"] = pod_name.into();
        }
        request
    }
}
