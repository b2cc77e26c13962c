//! The certificate that this replica serves, swapped without a restart.

use std::{fs::File, io::Read, path::Path, sync::Arc};

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use super::{Error, material::Certificate};

/// As much as a Secret holds.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct Served {
    key: Arc<CertifiedKey>,
    pub(crate) expires: Timestamp,
    /// The CAs that go with it.
    pub(crate) bundle: String,
}

#[derive(Debug, Default)]
pub(crate) struct Serving(ArcSwapOption<Served>);

impl Serving {
    pub(crate) fn current(&self) -> Option<Arc<Served>> {
        self.0.load_full()
    }

    /// Serves a certificate from now on. After an error the old one stays.
    pub(crate) fn set(&self, chain: &str, key: &str, bundle: String) -> Result<(), Error> {
        let expires = Certificate::parse_all(chain)
            .first()
            .ok_or(Error::Malformed("tls.crt"))?
            .expires;
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|_| Error::Malformed("tls.crt"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| Error::Malformed("tls.key"))?;
        let key = Arc::new(CertifiedKey::from_der(chain, key, &podusher_client::crypto_provider())?);
        if self.current().is_none_or(|served| served.key.cert != key.cert) {
            tracing::info!(%expires, "serving a new certificate");
        }
        self.0.store(Some(Arc::new(Served { key, expires, bundle })));
        Ok(())
    }

    pub(crate) fn load_files(&self, folder: &Path) -> Result<(), Error> {
        let read = |name| {
            let (path, mut text) = (folder.join(name), String::new());
            let read = File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text));
            read.map(|_| text)
                .map_err(|error| Error::File(path.display().to_string(), error))
        };
        let bundle = Some(read("ca.crt")?).filter(|bundle| !Certificate::parse_all(bundle).is_empty());
        self.set(
            &read("tls.crt")?,
            &read("tls.key")?,
            bundle.ok_or(Error::Malformed("ca.crt"))?,
        )
    }

    pub(crate) fn config(self: Arc<Self>) -> Result<ServerConfig, rustls::Error> {
        let builder = ServerConfig::builder_with_provider(podusher_client::crypto_provider());
        let mut config = builder
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load().as_ref().map(|served| served.key.clone())
    }
}
