//! Finds where the operator runs, and reaches its Pods.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingWebhook, ValidatingWebhookConfiguration},
    apps::v1::Deployment,
    core::v1::Pod,
};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Cluster, list_labelled, replica::Replica};

/// The name of both webhook configurations.
pub const CONFIGURATION_NAME: &str = "podusher";
const LABEL: &str = "app.kubernetes.io/name=podusher";

impl Cluster {
    /// The webhook entry is asked first, since anyone can give a Deployment our label.
    pub async fn operator_namespace(&self) -> Result<String> {
        if let Some(entry) = self.first_webhook_entry().await {
            let Some(service) = entry.client_config.service else {
                bail!(
                    "Podusher runs outside the cluster, where query, debug, preview and delete reach it with \
                     --inspect, and logs cannot"
                );
            };
            return Ok(service.namespace);
        }
        let deployments = list_labelled(&self.all::<Deployment>(), LABEL).await?;
        match deployments.as_slice() {
            [] => bail!("Podusher is not installed"),
            [only] => Ok(only.metadata.namespace.clone().unwrap_or_default()),
            _ => bail!("Podusher has not registered, and several Deployments have its label"),
        }
    }

    /// As it does in development, where the API server calls it by a URL.
    pub async fn runs_outside(&self) -> bool {
        self.first_webhook_entry()
            .await
            .is_some_and(|entry| entry.client_config.service.is_none())
    }

    /// `None` also if the caller may not read it.
    pub(super) async fn configuration(&self) -> Option<ValidatingWebhookConfiguration> {
        self.all().get(CONFIGURATION_NAME).await.ok()
    }

    async fn first_webhook_entry(&self) -> Option<ValidatingWebhook> {
        let configuration = self.configuration().await?;
        configuration.webhooks?.into_iter().next()
    }

    /// The operator's Pods, less those that are ending.
    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        let api = self.namespaced::<Pod>(&self.operator_namespace().await?);
        let mut replicas = Vec::new();
        for pod in list_labelled(&api, LABEL).await? {
            if pod.metadata.deletion_timestamp.is_none() {
                replicas.push(Replica(pod));
            }
        }
        Ok(replicas)
    }

    pub async fn port_forward(
        &self,
        replica: &Replica,
        port: u16,
    ) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        ensure!(replica.is_running(), "it is not running");
        let pods = self.namespaced::<Pod>(replica.namespace());
        let forwarded = pods.portforward(replica.name(), &[port]).await;
        let mut forwarder = forwarded.context("cannot port-forward, which needs get on pods/portforward")?;
        forwarder.take_stream(port).context("the port was not forwarded")
    }
}
