//! Connections. A registry can name any address in a redirect, a realm or a link, so each is checked once it is resolved.

use std::{error::Error as _, io, net::IpAddr, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use http::Uri;
use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{
            Client,
            connect::{HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::net::{TcpStream, lookup_host};
use tower::{Service, ServiceExt};

use crate::{error::Error, options::Options};

const IDLE_TIME: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 4;
/// It also bounds an answer's headers.
const MAX_BUFFER: usize = 64 << 10;

type Pool = Client<HttpsConnector<Connector>, Empty<Bytes>>;

pub(super) struct Clients {
    /// For the hosts that an administrator has named, in a policy or a flag.
    for_named: Pool,
    for_others: Pool,
}

impl Clients {
    pub(super) fn new(options: &Options) -> Result<Self, Error> {
        let tls = ClientConfig::builder_with_provider(podusher_client::crypto_provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Connection(error.to_string()))?
            .with_root_certificates(authorities(options)?)
            .with_no_client_auth();
        let proxies = Arc::new(Matcher::from_env());
        let [for_named, for_others] = [true, false].map(|may_be_local| {
            let connector = Connector {
                proxies: proxies.clone(),
                may_be_local,
            };
            let secure = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http();
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_TIME)
                .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
                .http1_max_buf_size(MAX_BUFFER)
                .build(secure.enable_http1().wrap_connector(connector))
        });
        Ok(Self { for_named, for_others })
    }

    pub(super) async fn send(
        &self,
        request: http::Request<Empty<Bytes>>,
        is_named: bool,
    ) -> Result<http::Response<Incoming>, Error> {
        let pool = if is_named { &self.for_named } else { &self.for_others };
        pool.request(request).await.map_err(|error| {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            match cause {
                Some(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    Error::Diverted("it is a loopback or link-local address")
                }
                // Its own text may hold the names in a certificate.
                Some(cause) if cause.to_string().contains("certificate") => {
                    Error::Connection("its certificate is not trusted for that name; see --registry-ca-file".into())
                }
                Some(cause) => Error::Connection(cause.to_string()),
                None => Error::Connection("it closed the connection, or does not speak HTTP".into()),
            }
        })
    }
}

/// The operator's image holds no CAs, so the public ones are built in.
fn authorities(options: &Options) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned());
    if let Some(path) = &options.registry_ca_file {
        let own = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let (added, _) = roots.add_parsable_certificates(own.map_err(|error| Error::in_file(path, error))?);
        if added == 0 {
            return Err(Error::in_file(path, "it holds no certificate"));
        }
    }
    Ok(roots)
}

#[derive(Clone)]
struct Connector {
    proxies: Arc<Matcher>,
    may_be_local: bool,
}

impl Service<Uri> for Connector {
    type Response = TokioIo<TcpStream>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<io::Result<()>> {
        Ok(()).into()
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        self.clone().connect(uri).boxed()
    }
}

impl Connector {
    async fn connect(self, uri: Uri) -> io::Result<TokioIo<TcpStream>> {
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri
            .port_u16()
            .unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        // Behind a proxy a name may not resolve here, and that is no error.
        let resolved = lookup_host((host, port)).await.map(Vec::from_iter);
        let is_local = resolved.iter().flatten().any(|address| is_local(address.ip()));
        if is_local && !self.may_be_local {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        if let Some(proxy) = self.proxies.intercept(&uri).filter(|_| !is_local) {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(authorization) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(authorization.clone());
            }
            return tunnel.oneshot(uri).await.map_err(io::Error::other);
        }
        let stream = TcpStream::connect(&resolved?[..]).await?;
        stream.set_nodelay(true)?;
        Ok(TokioIo::new(stream))
    }
}

/// Whether an address leads to this Pod, or to its node's or cloud's own services.
fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.octets()[0] == 0,
        IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_not_local_and_no_spelling_hides_one_that_is() {
        for address in [
            "127.1.2.3",
            "0.0.0.0",
            "169.254.1.1",
            "::1",
            "::",
            "::ffff:127.0.0.1",
            "fe80::1",
        ] {
            assert!(is_local(address.parse().unwrap()), "{address}");
        }
        for address in ["10.0.0.1", "192.0.2.1", "fd00::1"] {
            assert!(!is_local(address.parse().unwrap()), "{address}");
        }
    }
}
