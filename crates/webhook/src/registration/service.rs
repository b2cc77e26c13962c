//! The Service through which the API server calls.

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use serde_json::{Value, json};

use super::{Error, owned::Shape};

pub(super) struct WebhookService<'a> {
    pub(super) app: &'a str,
    pub(super) port: u16,
}

impl Shape<Service> for WebhookService<'_> {
    fn seed(&self) -> Value {
        json!({"spec": {
            "type": "ClusterIP",
            "selector": {"app.kubernetes.io/name": self.app},
            "ports": [{"name": "webhook", "protocol": "TCP", "port": 443, "targetPort": self.port}],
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
