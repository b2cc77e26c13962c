//! What is being asked.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

/// The circumstances of a Pod's admission.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The request's namespace. The Pod's own field may be empty.
    pub namespace: &'a str,
    /// What is being done to the Pod.
    pub operation: Operation<'a>,
    /// Who asks. Nobody knows that of a Pod that already exists.
    pub user: Option<&'a User>,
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
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    /// Their name.
    pub username: String,
    /// Their groups.
    pub groups: Vec<String>,
}

impl User {
    pub(crate) fn is_node(&self) -> bool {
        self.username.starts_with("system:node:") && self.groups.iter().any(|group| group == "system:nodes")
    }
}

impl<'a> Request<'a> {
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
