//! Why a look-up has no answer.

use std::path::PathBuf;

/// Tenants read these, so none quotes what a registry said.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "their messages say it")]
pub enum Error {
    #[error("cannot connect to the registry: {0}")]
    Connection(String),
    #[error("the registry answered with the status {0}")]
    Status(u16),
    #[error("the registry limits the rate of requests")]
    RateLimited,
    #[error("the registry wants credentials, and --registry-auth-file has none for it")]
    NoCredentials,
    #[error("the registry refused the credentials for {0}")]
    BadCredentials(String),
    #[error("the registry points to a place that may not be reached: {0}")]
    Diverted(&'static str),
    #[error("the registry sent content that does not match its digest")]
    WrongContent,
    #[error("the registry lacks a part of the image")]
    Incomplete,
    #[error("it is over the limit of {0}")]
    OverLimit(&'static str),
    /// A runtime may read the image otherwise than we do. The text follows "the image".
    #[error("the image {0}")]
    Unsound(String),
    #[error("the registry's answer cannot be read")]
    Unreadable,
    #[error("the registry did not answer in time")]
    TimedOut,
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("a signature is in a log that the built-in root of Sigstore lacks; set trustedRoot")]
    UnknownLog,
    #[error("the policy's {0} cannot be used")]
    BadTrust(&'static str),
}

impl Error {
    pub(crate) fn in_file(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}
