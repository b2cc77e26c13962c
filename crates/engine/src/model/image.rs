//! What the engine asks of registries, and what they answer.

use std::{fmt, sync::Arc};

use podusher_api::Signer;
use serde::{Deserialize, Serialize};

/// One question about one image.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ImageQuestion {
    /// The registry's host, with any port.
    pub registry: String,
    /// The path within the registry.
    pub repository: String,
    /// A tag if the digest is asked for, and else that digest.
    pub reference: String,
    /// What is asked.
    pub topic: Topic,
}

/// What is asked of an image.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// The digest to which its tag leads.
    Digest,
    /// The configuration of each platform that could run.
    Platforms,
    /// Whether it has the signature and the attestations that a prefix needs.
    Signatures(Arc<Trust>),
}

/// What the images under one prefix need.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Trust {
    /// Any one suffices.
    pub signers: Vec<Signer>,
    /// Predicate types, each of which is needed.
    pub attestations: Vec<String>,
    /// `None` for the public Sigstore's.
    pub root: Option<Arc<str>>,
}

/// The answer to an [`ImageQuestion`] about an image that exists.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageAnswer {
    /// The digest to which the tag leads.
    Digest(String),
    /// The configuration of each platform.
    Platforms(Vec<Platform>),
    /// A runtime may read its manifests or configurations otherwise than we do, for this cause.
    Unsound(String),
    /// It has all that it needs.
    Signed,
    /// None of the signers has signed it. This many other signatures and attestations were found.
    Unsigned(usize),
    /// It lacks an attestation of this type.
    Unattested(String),
    /// The registry was not asked, so the image is taken to pass.
    NotAsked,
}

/// What an image asks for on one platform.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Platform {
    /// The names and values of its variables.
    pub env: Vec<(String, String)>,
    /// Empty for root.
    pub user: String,
}

impl fmt::Display for ImageQuestion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, separator) = match self.topic {
            Topic::Digest => ("digest", ':'),
            Topic::Platforms => ("configuration", '@'),
            Topic::Signatures(_) => ("signatures", '@'),
        };
        let Self {
            registry,
            repository,
            reference,
            ..
        } = self;
        write!(out, "the {what} of {registry}/{repository}{separator}{reference}")
    }
}
