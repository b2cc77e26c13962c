//! A Kubernetes client that trusts the servers that kubectl does.
//!
//! Small clusters often serve the very certificate that their kubeconfig names as its authority, marked as a CA.
//! Go accepts that and rustls does not.

mod pages;

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::{Client, Config, client::ConfigExt};
use rustls::{
    CertificateError, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    client::{WebPkiServerVerifier, verify_server_name},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tower::{BoxError, ServiceBuilder};

pub use self::pages::{Pages, RUNNING_PODS, get};

/// The cryptography that all of Podusher uses.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds statically with only a C compiler")]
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
    let roots = config.root_cert.clone().unwrap_or_default();
    let names_a_server = |root: &Vec<u8>| {
        x509_parser::parse_x509_certificate(root)
            .is_ok_and(|(_, root)| root.is_ca() && root.subject_alternative_name().is_ok_and(|names| names.is_some()))
    };
    if config.accept_invalid_certs || config.proxy_url.is_some() || !roots.iter().any(names_a_server) {
        return Ok(Client::try_from(config)?);
    }
    let mut tls = config.rustls_client_config()?;
    tls.dangerous().set_certificate_verifier(Arc::new(RootMayServe::new(roots)?));
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let mut connector = TimeoutConnector::new(https.enable_http1().build());
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_reset_reader_on_write(true);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(legacy::Client::builder(TokioExecutor::new()).build(connector));
    Ok(Client::new(service, config.default_namespace))
}

/// Also accepts a server whose certificate is, byte for byte, a trusted root. Name and dates are still checked.
#[derive(Debug)]
struct RootMayServe {
    roots: Vec<Vec<u8>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl RootMayServe {
    fn new(roots: Vec<Vec<u8>>) -> Result<Self, BoxError> {
        let mut store = rustls::RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|root| root.as_slice().into()));
        Ok(Self { usual: WebPkiServerVerifier::builder_with_provider(store.into(), crypto_provider()).build()?, roots })
    }
}

impl ServerCertVerifier for RootMayServe {
    fn verify_server_cert(
        &self,
        served: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.roots.iter().any(|root| root[..] == served[..]) {
            return self.usual.verify_server_cert(served, intermediates, name, ocsp, now);
        }
        let (_, root) = x509_parser::parse_x509_certificate(served).map_err(|_| CertificateError::BadEncoding)?;
        let valid = root.validity().not_before.timestamp()..=root.validity().not_after.timestamp();
        if !valid.contains(&now.as_secs().cast_signed()) {
            return Err(CertificateError::Expired.into());
        }
        verify_server_name(&ParsedCertificate::try_from(served)?, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        served: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, served, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        served: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, served, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn self_signed_ca() -> CertificateDer<'static> {
        let mut params = rcgen::CertificateParams::new(["api".into()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().into()
    }

    #[test]
    fn only_the_root_itself_may_serve_and_only_under_its_name_and_dates() {
        let root = self_signed_ca();
        let verifier = RootMayServe::new(vec![root.to_vec()]).unwrap();
        let accepts = |served, name: &'static str, now| {
            verifier.verify_server_cert(served, &[], &name.try_into().unwrap(), &[], now).is_ok()
        };
        assert!(accepts(&root, "api", UnixTime::now()));
        assert!(!accepts(&root, "other", UnixTime::now()));
        assert!(!accepts(&root, "api", UnixTime::since_unix_epoch(std::time::Duration::ZERO)));
        assert!(!accepts(&self_signed_ca(), "api", UnixTime::now()));
    }
}
