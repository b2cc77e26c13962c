//! What the API server says it serves in one group and version.

use kube::Client;
use serde::Deserialize;

use crate::hook::Hook;

/// A resource, such as `pods`, or a subresource, such as `pods/exec`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub name: String,
    /// The kind of a request's object, which for a subresource may not be its parent's.
    pub kind: String,
    verbs: Option<Vec<String>>,
}

impl Resource {
    pub fn has_verb(&self, verb: &str) -> bool {
        self.verbs.iter().flatten().any(|served| served == verb)
    }
}

#[derive(Default, Deserialize)]
pub struct Discovery {
    resources: Option<Vec<Resource>>,
}

impl Discovery {
    /// Empty if the hook's group and version are not installed.
    pub async fn fetch(client: &Client, hook: &Hook) -> kube::Result<Self> {
        let root = if hook.group.is_empty() { "api" } else { "apis" };
        match podusher_client::get(client, &format!("/{root}/{}", hook.api_version())).await? {
            Some(list) => serde_json::from_value(list).map_err(kube::Error::SerdeError),
            None => Ok(Self::default()),
        }
    }

    pub fn resources(&self) -> &[Resource] {
        self.resources.as_deref().unwrap_or_default()
    }

    pub fn plural_of(&self, kind: &str) -> Option<&str> {
        for resource in self.resources() {
            if resource.kind == kind && !resource.name.contains('/') {
                return Some(&resource.name);
            }
        }
        None
    }

    pub fn get(&self, name: &str) -> Option<&Resource> {
        self.resources().iter().find(|resource| resource.name == name)
    }
}

/// The name that discovery and webhook rules use. An empty `subresource` means the resource itself.
pub fn resource_name(plural: &str, subresource: &str) -> String {
    if subresource.is_empty() {
        plural.to_owned()
    } else {
        format!("{plural}/{subresource}")
    }
}
