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
    /// Who asks. Nobody knows that of a Pod that already exists.
    pub user: Option<&'a User>,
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
}

/// The requester, as the API server authenticated them.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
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
    /// CEL's `request`. An unknown requester is absent, so that a rule which reads it says so.
    pub(crate) fn to_json(self, name: &str) -> Value {
        let (kind, resource) = (
            json!({"group": "", "version": "v1", "kind": "Pod"}),
            json!({"group": "", "version": "v1", "resource": "pods"}),
        );
        let subresource = matches!(self.operation, Operation::Debug(_)).then_some("ephemeralcontainers");
        let mut request = json!({
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
            "subResource": subresource, "requestSubResource": subresource,
            "name": Some(name).filter(|name| !name.is_empty()), "namespace": self.namespace, "userInfo": self.user, "dryRun": self.dry_run,
            "operation": if matches!(self.operation, Operation::Create) { "CREATE" } else { "UPDATE" },
        });
        request
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        request
    }

    /// The Pod to believe about all but new ephemeral containers: whoever adds those can forge the rest.
    pub(crate) fn trusted<'p>(&self, pod: &'p Value) -> &'p Value
    where
        'a: 'p,
    {
        match self.operation {
            Operation::Debug(stored) => stored,
            Operation::Create | Operation::Update(_) => pod,
        }
    }
}
