//! Trusts a server whose certificate is the very one that its client names as the authority.
//!
//! Small clusters often serve such a certificate, marked as a CA. Go accepts that and rustls does not. kube has no way
//! to replace only its verifier, so for these clusters alone the client is put together here.

use std::{path::PathBuf, sync::Arc};

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::{Client, Config, client::ConfigExt};
use rustls::{
    CertificateError, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    client::{WebPkiServerVerifier, verify_server_name},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tower::{BoxError, ServiceBuilder};

use crate::crypto::crypto_provider;

/// Whether one of the roots could itself serve at the cluster's address. kubeadm's has a name too, but not that one.
pub(crate) fn root_may_serve(config: &Config) -> bool {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let Ok(name) = ServerName::try_from(config.tls_server_name.as_deref().unwrap_or(host)) else {
        return false;
    };
    let roots = config.root_cert.as_deref().unwrap_or_default();
    roots.iter().any(|root| is_ca_named(root, &name))
}

fn is_ca_named(certificate: &[u8], name: &ServerName<'_>) -> bool {
    let Ok((_, parsed)) = x509_parser::parse_x509_certificate(certificate) else {
        return false;
    };
    if !parsed.is_ca() {
        return false;
    }
    match ParsedCertificate::try_from(&CertificateDer::from(certificate)) {
        Ok(parsed) => verify_server_name(&parsed, name).is_ok(),
        Err(_) => false,
    }
}

pub(crate) fn connect(config: Config) -> Result<Client, BoxError> {
    let mut verifier = RootMayServe::new(config.root_cert.clone().unwrap_or_default())?;
    verifier.file.clone_from(&config.root_cert_file);
    let mut tls = config.rustls_client_config()?;
    tls.dangerous().set_certificate_verifier(Arc::new(verifier));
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
    /// In a Pod, the file in which the kubelet keeps the roots current.
    file: Option<PathBuf>,
}

impl RootMayServe {
    fn new(roots: Vec<Vec<u8>>) -> Result<Self, BoxError> {
        let mut store = rustls::RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|root| root.as_slice().into()));
        Ok(Self {
            usual: WebPkiServerVerifier::builder_with_provider(store.into(), crypto_provider()).build()?,
            roots,
            file: None,
        })
    }

    /// A verifier of the roots that the file holds now. It has no file itself, so it reloads no further.
    fn reloaded(&self) -> Option<Self> {
        let roots = CertificateDer::pem_file_iter(self.file.as_ref()?).ok()?;
        Self::new(roots.flatten().map(|root| root.to_vec()).collect()).ok()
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
        if let Some(current) = self.reloaded() {
            return current.verify_server_cert(served, intermediates, name, ocsp, now);
        }
        if !self.roots.iter().any(|root| root[..] == served[..]) {
            return self.usual.verify_server_cert(served, intermediates, name, ocsp, now);
        }
        let (_, root) = x509_parser::parse_x509_certificate(served).map_err(|_| CertificateError::BadEncoding)?;
        let valid = root.validity().not_before.timestamp()..=root.validity().not_after.timestamp();
        if !valid.contains(&now.as_secs().cast_signed()) {
            return Err(CertificateError::Expired.into());
        }
        verify_server_name(&ParsedCertificate::try_from(served)?, name)?;
        Ok(ServerCertVerified::assertion())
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
        rcgen_ca().into()
    }

    fn rcgen_ca() -> rcgen::Certificate {
        let mut params = rcgen::CertificateParams::new(["api".into()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn a_root_that_has_another_name_than_the_server_leaves_the_client_to_kube() {
        let may_serve = |url: &str| {
            let mut config = Config::new(url.parse().unwrap());
            config.root_cert = Some(vec![self_signed_ca().to_vec()]);
            root_may_serve(&config)
        };
        assert!(may_serve("https://api:6443"));
        assert!(!may_serve("https://10.96.0.1") && !may_serve("https://api.default.svc"));
    }

    #[test]
    fn a_root_that_replaces_the_first_in_its_file_may_serve() {
        let (old, new) = (self_signed_ca(), rcgen_ca());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, new.pem()).unwrap();
        let verifier = RootMayServe {
            file: Some(file.path().into()),
            ..RootMayServe::new(vec![old.to_vec()]).unwrap()
        };
        let accepts = |served| {
            verifier
                .verify_server_cert(served, &[], &"api".try_into().unwrap(), &[], UnixTime::now())
                .is_ok()
        };
        assert!(accepts(new.der()) && !accepts(&old));
    }

    #[test]
    fn only_the_root_itself_may_serve_and_only_under_its_name_and_dates() {
        let root = self_signed_ca();
        let verifier = RootMayServe::new(vec![root.to_vec()]).unwrap();
        let accepts = |served, name: &'static str, now| {
            verifier
                .verify_server_cert(served, &[], &name.try_into().unwrap(), &[], now)
                .is_ok()
        };
        assert!(accepts(&root, "api", UnixTime::now()));
        assert!(!accepts(&root, "other", UnixTime::now()));
        assert!(!accepts(
            &root,
            "api",
            UnixTime::since_unix_epoch(std::time::Duration::ZERO)
        ));
        assert!(!accepts(&self_signed_ca(), "api", UnixTime::now()));
    }
}
