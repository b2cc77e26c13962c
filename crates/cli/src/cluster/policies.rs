//! The policies and Exemptions that the cluster stores.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::{Resource, api::ListParams, core::ObjectMeta};
use podusher_api::{AdmissionPolicy, AdmissionPolicyStatus};
use podusher_engine::{Exemption, Policy};
use serde::Deserialize;
use serde_json::Value;

use super::Cluster;

/// An `AdmissionPolicy` that loads whatever it holds, such as the fields of a newer version.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = AdmissionPolicy)]
pub struct StoredPolicy {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

impl StoredPolicy {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn compile(&self) -> Policy {
        Policy::compile(self.name(), &self.spec)
    }

    /// Empty until the operator has seen the policy.
    pub fn typed_status(&self) -> Result<AdmissionPolicyStatus> {
        let status = Option::<AdmissionPolicyStatus>::deserialize(&self.status)
            .with_context(|| format!("cannot read the status of the policy {}", self.name()))?;
        Ok(status.unwrap_or_default())
    }
}

impl Cluster {
    /// `None` if the CRD is not installed.
    pub async fn policies(&self) -> Result<Option<Vec<StoredPolicy>>> {
        match self.all::<StoredPolicy>().list(&ListParams::default()).await {
            Ok(list) => Ok(Some(list.items)),
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Without their CRD, there are none.
    pub async fn exemptions(&self) -> kube::Result<Vec<Arc<Exemption>>> {
        let mut list = self.stream(&self.all::<podusher_api::Exemption>(), "");
        let mut all = Vec::new();
        loop {
            match list.next::<Value>().await {
                Ok(Some(object)) => all.push(Arc::new(Exemption::of_object(&object, jiff::Timestamp::now()))),
                Err(kube::Error::Api(status)) if status.is_not_found() => return Ok(all),
                end => return end.map(|_| all),
            }
        }
    }
}
