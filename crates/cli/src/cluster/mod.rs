//! The API server and the operator's replicas, reached with the caller's own kubeconfig.
//!
//! Objects are typed, with two exceptions. Pods that go to the engine stay plain JSON, so that rules can read fields
//! that no type here knows. So do policies' specs, so that a malformed one cannot break a list.

mod dry_run;
mod error;
mod examine;
mod graphql;
mod inspect;
mod installation;
mod kinds;
mod kubeconfig;
mod policies;
mod protected;
mod referred;
mod replica;
mod workloads;
mod world;

use std::{fmt::Debug, net::SocketAddr, sync::Arc};

use anyhow::Result;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use kube::{Api, Client, Resource, api::ListParams};
use podusher_client::List;
use podusher_registry::Registries;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    error::{explain, is_lack_of_rights},
    examine::{Drafts, Examiner, Fate, Forecast, PolicyResult},
    inspect::AuditState,
    installation::CONFIGURATION_NAME,
    kinds::{Kind, Kinds},
    policies::StoredPolicy,
    protected::protected_namespaces,
    referred::Referred,
    replica::Replica,
    workloads::Idle,
};
use crate::options::Global;

pub struct Cluster {
    client: Client,
    registries: Arc<Registries>,
    /// The inspection addresses of an operator that runs outside the cluster.
    inspect_addresses: Vec<SocketAddr>,
}

impl Cluster {
    /// Reads the kubeconfig. Nothing is sent until the first request.
    pub async fn connect(global: &Global) -> Result<Self> {
        let client = kubeconfig::client(global).await?;
        Ok(Self {
            client,
            registries: Registries::new(global.registries.clone())?,
            inspect_addresses: global.inspect.clone(),
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// A kind across the whole cluster.
    pub fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    pub fn namespaced<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// A kind in the namespace that `-n` names, or else in all.
    pub fn narrowed<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        namespace: Option<&str>,
    ) -> Api<K> {
        match namespace {
            Some(namespace) => self.namespaced(namespace),
            None => self.all(),
        }
    }

    /// Lists the objects that a field selector selects, without ever holding them all.
    pub fn stream<K: Resource>(&self, api: &Api<K>, fields: &str) -> List {
        List::new(&self.client, api.resource_url(), ListParams::default().fields(fields)).outlasting_its_version()
    }

    /// A Pod for the engine.
    pub async fn pod_json(&self, namespace: &str, name: &str) -> Result<Option<Value>> {
        let path = format!("{}/{name}", self.namespaced::<Pod>(namespace).resource_url());
        self.get_json(&path).await
    }

    pub async fn get_json(&self, path: &str) -> Result<Option<Value>> {
        Ok(podusher_client::get(&self.client, path).await?)
    }
}

/// A short list, read whole.
pub async fn list_labelled<K: Resource + Clone + Debug + DeserializeOwned>(
    api: &Api<K>,
    labels: &str,
) -> Result<Vec<K>> {
    let list = api.list(&ListParams::default().labels(labels)).await?;
    Ok(list.items)
}
