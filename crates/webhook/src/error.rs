//! Why a replica cannot start, or cannot go on.

use std::{
    io,
    panic::{RefUnwindSafe, UnwindSafe},
};

use crate::{certificates, options::Address};

/// Why a server cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Cause);

// It was released with these, and nothing in it can change.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

pub(crate) type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("cannot listen on {address} ({flag}): {cause}")]
    Listen {
        address: Address,
        flag: String,
        cause: io::Error,
    },
    #[error("--disable-cert-rotation needs --webhook-cert-dir: {0}")]
    CertificateFiles(certificates::Error),
    #[error("cannot find a cluster; set KUBECONFIG: {0}")]
    NoCluster(AnyError),
    #[error("cannot handle signals: {0}")]
    Signals(io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(rustls::Error),
    #[error("the task {0} has stopped")]
    TaskStopped(&'static str),
    #[error(transparent)]
    Program(AnyError),
}
