//! On the host's network, loopback is shared with every other such Pod of the node. So a query there must show what
//! the plugin reads anyway to find the replicas: the UID of the validating configuration.

use http::{HeaderMap, StatusCode, header};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::ListParams};
use podusher_client::describe;
use podusher_webhook::{Health, Installation, Refusal};
use subtle::ConstantTimeEq;
use tokio::sync::OnceCell;

pub struct Credential {
    pods: Api<Pod>,
    own_name: String,
    health: Health,
    is_needed: OnceCell<bool>,
}

impl Credential {
    pub fn new(client: &Client, installation: &Installation, health: Health) -> Self {
        let runs_in_pod =
            std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && installation.options.webhook_url.is_none();
        Self {
            pods: Api::namespaced(client.clone(), &installation.namespace),
            own_name: installation.replica.clone(),
            health,
            is_needed: OnceCell::new_with((!runs_in_pod).then_some(false)),
        }
    }

    pub(super) async fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if let (Some(given), Some(uid)) = (headers.get(header::AUTHORIZATION), self.health.configuration_uid())
            && given.as_bytes().ct_eq(format!("Bearer {uid}").as_bytes()).into()
        {
            return Ok(());
        }
        if *self.is_needed.get_or_try_init(|| self.is_on_host_network()).await? {
            let message = "on the host's network a query needs a credential, which the plugin of this release supplies \
                           if you may get the ValidatingWebhookConfiguration podusher";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
        }
        Ok(())
    }

    async fn is_on_host_network(&self) -> Result<bool, Refusal> {
        let own = ListParams::default().fields(&format!("metadata.name={}", self.own_name));
        let pods = self.pods.list(&own).await;
        let pods = pods
            .map_err(|error| Refusal::unavailable(format!("cannot read this replica's Pod: {}", describe(&error))))?;
        // Without `POD_NAME`, a replica on the host's network takes the node's name for its own, and finds no Pod.
        let spec = pods.items.into_iter().next().and_then(|pod| pod.spec);
        Ok(spec.is_none_or(|spec| spec.host_network == Some(true)))
    }
}
