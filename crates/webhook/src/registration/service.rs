//! The Service through which the API server calls.
//!
//! It leads to the container port named `webhook`, which Kubernetes looks up in each Pod. So while a change of port
//! rolls out, every replica is called on its own.

use k8s_openapi::{
    api::core::v1::{Service, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::{Client, api::ListParams};
use podusher_client::List;
use serde_json::{Value, json};

use super::{Error, owned::Shape};
use crate::{installation::Installation, requests};

const PORT_NAME: &str = "webhook";

/// Where the Service should lead. That never changes while a replica runs, so it is found once.
#[derive(Default)]
pub(super) struct TargetPort(Option<IntOrString>);

impl TargetPort {
    pub(super) async fn find(&mut self, client: &Client, installation: &Installation) -> Result<IntOrString, Error> {
        if let Some(known) = &self.0 {
            return Ok(known.clone());
        }
        // Outside a cluster there is no Pod, and no call goes through the Service.
        if installation.options.webhook_url.is_some() {
            return Ok(IntOrString::String(PORT_NAME.into()));
        }
        let pod = match requests::in_time(own_pod(client, installation)).await {
            Ok(pod) => pod,
            // The number is right with any Pod, so a role that lacks the permission causes no outage.
            Err(kube::Error::Api(refusal)) if refusal.code == 403 => None,
            Err(error) => {
                let service = format!("Service {}", installation.service());
                return Err(Error::Api(service, Box::new(error)));
            }
        };
        let target = target_in(&pod.unwrap_or_default(), installation.port);
        if let IntOrString::Int(port) = target {
            tracing::warn!(
                port,
                "this replica's Pod cannot be listed, or does not name this port {PORT_NAME}; \
                 the Service leads to the number, so a change of port will lose calls"
            );
        }
        Ok(self.0.insert(target).clone())
    }
}

async fn own_pod(client: &Client, installation: &Installation) -> kube::Result<Option<Value>> {
    let path = format!("/api/v1/namespaces/{}/pods", installation.namespace);
    let by_name = ListParams::default().fields(&format!("metadata.name={}", installation.replica));
    List::new(client, &path, by_name).next().await
}

/// The name, unless it would lead to a port where nobody listens. That is so if only the flag was changed, which is all
/// that `kubectl set env` or an OLM Subscription can do.
fn target_in(pod: &Value, bound: u16) -> IntOrString {
    for container in pod["spec"]["containers"].as_array().into_iter().flatten() {
        for port in container["ports"].as_array().into_iter().flatten() {
            if port["name"] == PORT_NAME && port["containerPort"] == bound {
                return IntOrString::String(PORT_NAME.into());
            }
        }
    }
    IntOrString::Int(bound.into())
}

pub(super) struct WebhookService<'a> {
    pub(super) app: &'a str,
    pub(super) target_port: IntOrString,
}

impl Shape<Service> for WebhookService<'_> {
    fn seed(&self) -> Value {
        json!({"spec": {
            "type": "ClusterIP",
            "selector": {"app.kubernetes.io/name": self.app},
            "ports": [{"name": "webhook", "protocol": "TCP", "port": 443, "targetPort": self.target_port}],
            "sessionAffinity": "None",
            "internalTrafficPolicy": "Cluster",
        }})
    }

    fn mend(&self, service: &mut Service) -> Result<(), Error> {
        // The API server chooses these.
        let ServiceSpec {
            cluster_ip,
            cluster_ips,
            ip_families,
            ip_family_policy,
            ..
        } = service.spec.take().unwrap_or_default();
        let wanted = serde_json::from_value(self.seed()["spec"].take())?;
        service.spec = Some(ServiceSpec {
            cluster_ip,
            cluster_ips,
            ip_families,
            ip_family_policy,
            ..wanted
        });
        Ok(())
    }

    fn is_beyond_repair(&self, service: &Service) -> bool {
        service
            .spec
            .as_ref()
            .is_some_and(|spec| spec.cluster_ip.as_deref() == Some("None"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_service_leads_to_the_name_only_where_that_is_the_port_that_was_bound() {
        let target = |ports: Value| {
            let pod = json!({"spec": {"containers": [{"name": "sidecar"}, {"ports": ports}]}});
            json!(target_in(&pod, 9443))
        };
        assert_eq!(target(json!([{"name": "webhook", "containerPort": 9443}])), "webhook");
        assert_eq!(target(json!([{"name": "webhook", "containerPort": 10250}])), 9443);
        assert_eq!(target(json!([{"name": "https", "containerPort": 9443}])), 9443);
        assert_eq!(target(Value::Null), 9443);
    }
}
