//! One thing to remove.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, EvictParams, Preconditions};
use podusher_engine::is_dns_subdomain;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cluster::{Cluster, StoredPolicy};

/// A `Pod` or a `Policy` of the inspection API.
#[derive(Deserialize, Serialize)]
pub struct Target {
    pub id: String,
    pub name: String,
    pub uid: String,
    /// Only a Pod has one.
    #[serde(rename = "namespaceName", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertain: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// What admission would do with the Pod that takes its place.
    #[serde(skip)]
    pub replacement: String,
    /// The fields that only `-o` shows.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Target {
    pub fn describe(&self) -> String {
        let Some(verdict) = &self.verdict else {
            return self.id.clone();
        };
        let caveat = if self.uncertain == Some(true) {
            " (uncertain)"
        } else {
            ""
        };
        format!("{}: {verdict}{caveat}; {}", self.id, self.replacement)
    }

    /// The names come from a replica, and go into requests with the caller's rights.
    pub fn check_names(&self) -> Result<()> {
        ensure!(
            is_dns_subdomain(&self.name) && self.namespace.as_deref().is_none_or(is_dns_subdomain),
            "not a valid name"
        );
        Ok(())
    }

    /// Removes the very object that was listed and judged, and not a later one of its name.
    pub async fn remove(&self, cluster: &Cluster) -> Result<()> {
        self.check_names()?;
        let same_uid = Preconditions {
            uid: Some(self.uid.clone()),
            resource_version: None,
        };
        let delete = DeleteParams::default().preconditions(same_uid);
        if let Some(namespace) = &self.namespace {
            let evict = EvictParams {
                delete_options: Some(delete),
                ..EvictParams::default()
            };
            cluster.namespaced::<Pod>(namespace).evict(&self.name, &evict).await?;
        } else {
            cluster.all::<StoredPolicy>().delete(&self.name, &delete).await?;
        }
        Ok(())
    }
}
