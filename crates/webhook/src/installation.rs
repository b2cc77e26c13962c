//! The names and addresses of one installation, and of this replica in it.

use serde_json::{Value, json};

use crate::options::{Address, Options};

/// What never changes while a replica runs.
#[derive(Debug)]
pub struct Installation {
    /// Names the webhook configurations and the Lease, and prefixes the Service and the Secret.
    pub name: String,
    /// Where the Service, Secret and Lease live.
    pub namespace: String,
    /// This replica's name: in a cluster, its Pod's.
    pub replica: String,
    /// The flags.
    pub options: Options,
    /// The port that was bound. The flag may say 0.
    pub(crate) port: u16,
}

impl Installation {
    pub(crate) fn new(name: &str, namespace: String, options: Options, port: u16) -> Self {
        let hostname = std::env::var("POD_NAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
        let mut replica = hostname.as_deref().map_or("localhost", str::trim).to_owned();
        if options.webhook_url.is_some() {
            // Outside a cluster, replicas may share a machine.
            let address = Address {
                ip: options.bind_address,
                port,
            };
            replica = format!("{replica}@{address}");
        }
        Self {
            name: name.to_owned(),
            namespace,
            replica,
            options,
            port,
        }
    }

    /// The name of the webhook's Service.
    pub fn service(&self) -> String {
        format!("{}-webhook", self.name)
    }

    /// The API server calls mutating configurations in the order of their names.
    pub(crate) fn early_configuration(&self) -> String {
        format!("0-{}", self.name)
    }

    /// The name of the certificate Secret.
    pub fn secret(&self) -> String {
        format!("{}-webhook-cert", self.name)
    }

    /// The names under which the API server may call.
    pub(crate) fn server_names(&self) -> Vec<String> {
        let mut names = vec![format!("{}.{}.svc", self.service(), self.namespace)];
        if let Some(host) = self.options.webhook_url.as_ref().and_then(http::Uri::host) {
            names.push(host.trim_matches(['[', ']']).to_owned());
        }
        names
    }

    /// A `clientConfig` that reaches a path of this server, less its `caBundle`.
    pub fn client_config(&self, path: &str) -> Value {
        if let Some(authority) = self.options.webhook_url.as_ref().and_then(http::Uri::authority) {
            return json!({"url": format!("https://{authority}{path}")});
        }
        json!({"service": {"namespace": self.namespace, "name": self.service(), "port": 443, "path": path}})
    }
}
