//! The webhook's certificates: what is stored, when it rotates, and what is served.

pub(crate) mod material;
pub(crate) mod rotation;
pub(crate) mod serving;

/// Why a certificate could not be made or used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot use the certificate with its key: {0}")]
    Mismatch(#[from] rustls::Error),
    #[error("{0} is not valid PEM")]
    Malformed(&'static str),
    #[error("ca.crt does not hold the CA that signed tls.crt")]
    NoIssuer,
    #[error("cannot read {0}: {1}")]
    File(String, std::io::Error),
}
