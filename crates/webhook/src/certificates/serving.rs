//! The certificate that this replica serves, swapped without a restart.

use std::{collections::BTreeSet, fs::File, io::Read, path::Path, sync::Arc};

use jiff::Timestamp;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::sync::watch::{Receiver, Sender};

use super::{Error, material::Certificate};

/// CAs, each as PEM.
pub(crate) type Issuers = BTreeSet<String>;

/// As much as a Secret holds.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct Served {
    key: Arc<CertifiedKey>,
    pub(crate) expires: Timestamp,
    /// The CAs that go with it.
    pub(crate) bundle: String,
    /// Those of them that it depends on. A user's bundle may hold many more.
    pub(crate) issuers: Issuers,
}

impl Served {
    pub(crate) fn new(chain: &str, key: &str, bundle: String) -> Result<Self, Error> {
        let certificates = Certificate::parse_all(chain);
        let expires = certificates.first().ok_or(Error::Malformed("tls.crt"))?.expires;
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|_| Error::Malformed("tls.crt"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| Error::Malformed("tls.key"))?;
        let key = Arc::new(CertifiedKey::from_der(chain, key, &podusher_client::crypto_provider())?);

        let mut issuers = Issuers::new();
        for ca in Certificate::parse_all(&bundle) {
            if ca.is_among(&certificates) || certificates.iter().any(|certificate| ca.has_signed(certificate)) {
                issuers.insert(ca.pem);
            }
        }
        Ok(Self {
            key,
            expires,
            bundle,
            issuers,
        })
    }

    pub(crate) fn from_files(folder: &Path) -> Result<Self, Error> {
        let bundle = read_file(&folder.join("ca.crt"))?;
        let chain = read_file(&folder.join("tls.crt"))?;
        let key = read_file(&folder.join("tls.key"))?;
        if Certificate::parse_all(&bundle).is_empty() {
            return Err(Error::Malformed("ca.crt"));
        }
        Self::new(&chain, &key, bundle)
    }
}

/// Every clone serves the same certificate.
#[derive(Clone, Debug, Default)]
pub(crate) struct Serving(Sender<Option<Arc<Served>>>);

impl Serving {
    pub(crate) fn current(&self) -> Option<Arc<Served>> {
        self.0.borrow().clone()
    }

    pub(crate) fn subscribe(&self) -> Receiver<Option<Arc<Served>>> {
        self.0.subscribe()
    }

    /// Serves a certificate from now on.
    pub(crate) fn set(&self, next: Served) {
        if self.current().is_none_or(|served| served.key.cert != next.key.cert) {
            tracing::info!(expires = %next.expires, "serving a new certificate");
        }
        self.0.send_replace(Some(Arc::new(next)));
    }

    pub(crate) fn tls_config(&self) -> Result<ServerConfig, rustls::Error> {
        let builder = ServerConfig::builder_with_provider(podusher_client::crypto_provider());
        let mut config = builder
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}

fn read_file(path: &Path) -> Result<String, Error> {
    let failed = |error| Error::File(path.display().to_string(), error);
    let file = File::open(path).map_err(failed)?;
    std::io::read_to_string(file.take(MAX_FILE_BYTES)).map_err(failed)
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current()?.key.clone())
    }
}
