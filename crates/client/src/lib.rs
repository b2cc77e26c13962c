//! A Kubernetes client that trusts the servers that kubectl does, and reads long lists in little memory.

mod list;
mod trust;
mod v0_1;

use std::{sync::Arc, time::Duration};

use kube::{Client, Config, client::retry::RetryPolicy};
use rustls::crypto::CryptoProvider;
use tower::{BoxError, retry::Retry};

pub use self::{list::List, v0_1::Pages};

/// A field selector for the Pods that have not finished.
pub const RUNNING_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// The cryptography that all of Podusher uses.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds statically with only a C compiler"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// An error of the client as one plain line.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.trim().to_owned(),
        other => {
            let root = std::iter::successors(Some(other as &dyn std::error::Error), |error| error.source()).last();
            root.map(ToString::to_string).unwrap_or_default()
        }
    }
}

/// Builds a client. It connects at its first request.
pub fn connect(config: Config) -> Result<Client, BoxError> {
    if !config.accept_invalid_certs && config.proxy_url.is_none() && trust::root_may_serve(&config) {
        return trust::connect(config);
    }
    Ok(Client::try_from(config)?)
}

/// A client that asks again, a few times, when the API server says that it is busy. It honours `Retry-After`.
///
/// kube's own default goes on for minutes, also where one aggregated API is down.
pub fn with_retries(client: Client) -> Result<Client, BoxError> {
    const RETRIES: u32 = 3;
    let policy = RetryPolicy::new(Duration::from_millis(100), Duration::from_secs(1), RETRIES, true)?;
    let namespace = client.default_namespace().to_owned();
    let send = tower::service_fn(move |request| {
        let client = client.clone();
        async move { client.send(request).await.map_err(BoxError::from) }
    });
    Ok(Client::new(Retry::new(policy, send), namespace))
}

/// Reads the object at `path`, or `None` if there is none.
pub async fn get(client: &Client, path: &str) -> kube::Result<Option<serde_json::Value>> {
    match client
        .request(
            http::Request::get(path)
                .body(Vec::new())
                .map_err(kube::Error::HttpError)?,
        )
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        found => found.map(Some),
    }
}
