//! Who sends a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
    pub extra: Option<BTreeMap<String, Vec<String>>>,
}

impl User {
    pub(crate) fn is_node(&self) -> bool {
        self.username.starts_with("system:node:") && self.groups.iter().any(|group| group == "system:nodes")
    }
}
