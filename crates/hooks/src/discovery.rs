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

    /// Why no wait will bring the hook's kind, if that is so.
    pub fn mistake_in(&self, hook: &Hook) -> Option<String> {
        if self.plural_of(&hook.kind).is_some() {
            return None;
        }
        let not_served = format!("{} has no kind {:?}", hook.api_version(), hook.kind);
        let mut kinds = self.resources().iter().filter(|resource| !resource.name.contains('/'));
        let is_meant = |resource: &&Resource| {
            [&resource.kind, &resource.name]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&hook.kind))
        };
        if let Some(meant) = kinds.find(is_meant) {
            return Some(format!("{not_served}; did you mean {}?", meant.kind));
        }
        // The group of a CRD must have a dot.
        let is_built_in = !hook.group.contains('.');
        let is_of_subresource = self.resources().iter().any(|resource| resource.kind == hook.kind);
        (is_built_in && !is_of_subresource).then_some(not_served)
    }

    pub fn get(&self, name: &str) -> Option<&Resource> {
        self.resources().iter().find(|resource| resource.name == name)
    }
}

/// Refuses a hook that would never be registered. Where the API server cannot say, the registration goes on asking.
pub async fn check_kinds(client: &Client, hooks: &[Hook]) -> anyhow::Result<()> {
    for hook in hooks {
        if let Ok(discovery) = Discovery::fetch(client, hook).await
            && let Some(mistake) = discovery.mistake_in(hook)
        {
            anyhow::bail!("{}: {mistake}", hook.description());
        }
    }
    Ok(())
}

/// The name that discovery and webhook rules use. An empty `subresource` means the resource itself.
pub fn resource_name(plural: &str, subresource: &str) -> String {
    if subresource.is_empty() {
        plural.to_owned()
    } else {
        format!("{plural}/{subresource}")
    }
}
