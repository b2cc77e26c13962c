//! The namespaced kinds that the cluster serves, by the names that kubectl takes for them.

use anyhow::{Result, bail};
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use podusher_engine::quoted;

use super::Cluster;

pub struct Kind {
    /// The version that the server prefers.
    api_version: String,
    resource: APIResource,
}

/// In the server's order, so `job` is Kubernetes' own and not Volcano's.
pub struct Kinds(Vec<Kind>);

impl Cluster {
    pub async fn kinds(&self) -> Result<Kinds> {
        let mut lists = vec![self.client.list_core_api_resources("v1").await?];
        let groups = self.client.list_api_groups().await?.groups;
        let versions = groups.iter().filter_map(|group| group.preferred_version.as_ref());
        let requests = versions.map(|version| self.client.list_api_group_resources(&version.group_version));
        // An aggregated API that is down must not hide the others.
        lists.extend(join_all(requests).await.into_iter().flatten());

        let mut kinds = Vec::new();
        for APIResourceList {
            group_version,
            resources,
        } in lists
        {
            for resource in resources {
                if resource.namespaced && !resource.name.contains('/') {
                    kinds.push(Kind {
                        api_version: group_version.clone(),
                        resource,
                    });
                }
            }
        }
        Ok(Kinds(kinds))
    }
}

impl Kinds {
    /// `typed` is a kind, its plural or a short name, perhaps with a dot and its group.
    pub fn named(&self, typed: &str) -> Result<&Kind> {
        let lower = typed.to_lowercase();
        let (name, group) = match lower.split_once('.') {
            Some((name, group)) => (name, Some(group)),
            None => (lower.as_str(), None),
        };
        for kind in &self.0 {
            if kind.has_name(name) && group.is_none_or(|group| group == group_of(&kind.api_version)) {
                return Ok(kind);
            }
        }
        bail!("the cluster has no namespaced kind {}", quoted(typed))
    }

    /// The kind that a reference names, in whichever version.
    pub fn referred_to(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        self.0
            .iter()
            .find(|own| own.resource.kind == kind && group_of(&own.api_version) == group_of(api_version))
    }
}

impl Kind {
    fn has_name(&self, name: &str) -> bool {
        let resource = &self.resource;
        resource.name == name
            || resource.kind.eq_ignore_ascii_case(name)
            || resource.short_names.iter().flatten().any(|short| short == name)
    }

    /// Both names must be valid ones.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        format!(
            "/{root}/{}/namespaces/{namespace}/{}/{name}",
            self.api_version, self.resource.name
        )
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
