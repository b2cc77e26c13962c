//! The kinds that the cluster serves, by the names that kubectl takes for them.

use anyhow::{Result, bail};
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroup, APIResource, APIResourceList, GroupVersionForDiscovery,
};
use kube::api::ListParams;
use podusher_client::List;
use podusher_engine::quoted;

use super::Cluster;

pub struct Kind {
    /// The version that the server prefers, or else the first that has the kind.
    api_version: String,
    resource: APIResource,
}

/// In the server's order, so `job` is Kubernetes' own and not Volcano's.
pub struct Kinds(Vec<Kind>);

impl Cluster {
    pub async fn kinds(&self) -> Result<Kinds> {
        let mut lists = vec![self.client.list_core_api_resources("v1").await?];
        let groups = self.client.list_api_groups().await?.groups;
        let versions = groups.iter().flat_map(versions_of);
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
                let is_known = kinds
                    .iter()
                    .any(|kind: &Kind| kind.name() == resource.kind && kind.group() == group_of(&group_version));
                if !is_known && !resource.name.contains('/') {
                    kinds.push(Kind {
                        api_version: group_version.clone(),
                        resource,
                    });
                }
            }
        }
        Ok(Kinds(kinds))
    }

    /// In one namespace, or in all.
    pub fn stream_kind(&self, kind: &Kind, namespace: Option<&str>) -> List {
        let path = match namespace {
            Some(namespace) => format!("{}/namespaces/{namespace}/{}", kind.root(), kind.plural()),
            None => format!("{}/{}", kind.root(), kind.plural()),
        };
        List::new(&self.client, &path, ListParams::default())
    }
}

impl Kinds {
    pub fn all(&self) -> impl Iterator<Item = &Kind> {
        self.0.iter()
    }

    pub fn namespaced(&self) -> impl Iterator<Item = &Kind> {
        self.all().filter(|kind| kind.resource.namespaced)
    }

    /// `typed` is a kind, its plural or a short name, perhaps with a dot and its group.
    pub fn named(&self, typed: &str) -> Result<&Kind> {
        let lower = typed.to_lowercase();
        let (name, group) = match lower.split_once('.') {
            Some((name, group)) => (name, Some(group)),
            None => (lower.as_str(), None),
        };
        for kind in self.namespaced() {
            if kind.has_name(name) && group.is_none_or(|group| group == group_of(&kind.api_version)) {
                return Ok(kind);
            }
        }
        bail!("the cluster has no namespaced kind {}", quoted(typed))
    }

    /// The kind that a reference names, in whichever version.
    pub fn referred_to(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        self.namespaced()
            .find(|own| own.resource.kind == kind && group_of(&own.api_version) == group_of(api_version))
    }
}

impl Kind {
    #[expect(clippy::misnamed_getters, reason = "the resource's own name is the plural")]
    pub fn name(&self) -> &str {
        &self.resource.kind
    }

    pub fn plural(&self) -> &str {
        &self.resource.name
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    fn root(&self) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{}", self.api_version)
    }

    fn has_name(&self, name: &str) -> bool {
        let resource = &self.resource;
        resource.name == name
            || resource.kind.eq_ignore_ascii_case(name)
            || resource.short_names.iter().flatten().any(|short| short == name)
    }

    /// Both names must be valid ones.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/namespaces/{namespace}/{}/{name}", self.root(), self.resource.name)
    }
}

/// The preferred one first. The others count too, since a kind that is new to its group is not yet in that one.
fn versions_of(group: &APIGroup) -> impl Iterator<Item = &GroupVersionForDiscovery> {
    let preferred = group.preferred_version.as_ref();
    let others = group.versions.iter().filter(move |version| Some(*version) != preferred);
    preferred.into_iter().chain(others)
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
