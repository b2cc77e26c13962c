//! Whether the API server can trust a replica.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::cluster::{Cluster, Replica};

const TIMEOUT: Duration = Duration::from_secs(15);

pub async fn check(
    cluster: &Cluster,
    replica: &Replica,
    configuration: Option<&ValidatingWebhookConfiguration>,
) -> Result<String> {
    // With no bundle nothing is trusted, and the handshake fails as the API server's would.
    let bundle = configuration.and_then(ca_bundle).unwrap_or_default();
    match timeout(TIMEOUT, handshake(cluster, replica, bundle)).await {
        Ok(outcome) => outcome,
        Err(_) => bail!("no answer in time"),
    }
}

fn ca_bundle(configuration: &ValidatingWebhookConfiguration) -> Option<&[u8]> {
    let entry = configuration.webhooks.as_ref()?.first()?;
    Some(&entry.client_config.ca_bundle.as_ref()?.0)
}

/// Connects as the API server would: under the Service's name, and trusting only the published CAs.
async fn handshake(cluster: &Cluster, replica: &Replica, bundle: &[u8]) -> Result<String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle).flatten());
    let config = ClientConfig::builder_with_provider(podusher_client::crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connector = TlsConnector::from(Arc::new(config));

    let port = replica.setting("port").unwrap_or("443").parse()?;
    let stream = cluster.port_forward(replica, port).await?;
    let name = format!("podusher-webhook.{}.svc", replica.namespace());
    let server_name = ServerName::try_from(name.clone())?;
    connector
        .connect(server_name, stream)
        .await
        .context("the API server cannot trust it")?;
    Ok(format!("trusted for {name}"))
}
