//! Decides whether one of a policy's signers has made one signature, and whether that is about this image.

use std::sync::atomic::{AtomicBool, Ordering};

use podusher_engine::Trust;
use serde::Deserialize;
use sigstore_verify::{
    VerificationPolicy,
    crypto::VerificationKey,
    trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot},
    types::{Artifact, Bundle, DerPublicKey, DsseEnvelope, Sha256Hash, SignatureBytes, SignatureContent},
};
use wildmatch::WildMatchPattern;

use super::crypto;
use crate::error::Error;

const IN_TOTO: &str = "application/vnd.in-toto+json";
/// In a bundle, a signature is a statement of this type. Any other is an attestation, and no signature.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// What a signer has said of an image.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    Signature,
    /// An attestation, by its predicate's type.
    Attestation(String),
}

pub(super) struct Verifier<'a> {
    trust: &'a Trust,
    /// The image's digest.
    pub(super) digest: &'a str,
    keys: Vec<VerificationKey>,
    /// `None` if no signer is keyless.
    sigstore: Option<(TrustedRoot, sigstore_verify::Verifier)>,
    has_met_unknown_log: AtomicBool,
}

impl<'a> Verifier<'a> {
    pub(super) fn new(trust: &'a Trust, digest: &'a str) -> Result<Self, Error> {
        crypto::install();
        let mut keys = Vec::new();
        for pem in trust.signers.iter().filter_map(|signer| signer.key.as_deref()) {
            let key = DerPublicKey::from_pem(pem.trim())
                .ok()
                .and_then(|der| VerificationKey::from_spki(&der).ok());
            keys.push(key.ok_or(Error::BadTrust("key"))?);
        }
        let mut sigstore = None;
        if keys.len() < trust.signers.len() {
            let json = trust.root.as_deref().unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT);
            let root = TrustedRoot::from_json(json).map_err(|_| Error::BadTrust("trustedRoot"))?;
            let verifier = sigstore_verify::Verifier::new(&root).map_err(|_| Error::BadTrust("trustedRoot"))?;
            sigstore = Some((root, verifier));
        }
        Ok(Self {
            trust,
            digest,
            keys,
            sigstore,
            has_met_unknown_log: AtomicBool::new(false),
        })
    }

    /// Why an image for which nothing good was found may be signed all the same.
    pub(super) fn doubt(&self) -> Option<Error> {
        (self.trust.root.is_none() && self.has_met_unknown_log.load(Ordering::Relaxed)).then_some(Error::UnknownLog)
    }

    pub(super) fn bundle(&self, blob: &[u8]) -> Option<Claim> {
        let bundle = Bundle::from_json(std::str::from_utf8(blob).ok()?).ok()?;
        let SignatureContent::DsseEnvelope(envelope) = &bundle.content else {
            return None;
        };
        self.envelope(envelope, Some(&bundle))
    }

    /// What an envelope says, if one of the signers made it. A keyless signer's envelope needs its bundle.
    pub(super) fn envelope(&self, envelope: &DsseEnvelope, bundle: Option<&Bundle>) -> Option<Claim> {
        let claim = self.read_statement(envelope)?;
        let hash = Sha256Hash::from_hex(self.digest.strip_prefix("sha256:")?).ok()?;
        let is_good = self.is_by_key(&envelope.pae(), &envelope.signature.sig)
            || bundle.is_some_and(|bundle| self.is_by_identity(hash.into(), bundle));
        is_good.then_some(claim)
    }

    /// Only what is signed is believed, and so no annotation.
    fn read_statement(&self, envelope: &DsseEnvelope) -> Option<Claim> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Statement {
            subject: Vec<Subject>,
            predicate_type: String,
        }
        #[derive(Deserialize)]
        struct Subject {
            digest: Digests,
        }
        #[derive(Deserialize)]
        struct Digests {
            sha256: Option<String>,
        }
        let statement: Statement = serde_json::from_slice(envelope.payload.as_bytes()).ok()?;
        let is_this_image = |subject: &Subject| subject.digest.sha256.as_deref() == self.digest.strip_prefix("sha256:");
        if envelope.payload_type != IN_TOTO || !statement.subject.iter().any(is_this_image) {
            return None;
        }
        Some(match statement.predicate_type {
            kind if kind == SIGNATURE_PREDICATE => Claim::Signature,
            kind => Claim::Attestation(kind),
        })
    }

    /// A key needs no log, which is what lets a cluster without the internet use one.
    pub(super) fn is_by_key(&self, message: &[u8], signature: &SignatureBytes) -> bool {
        self.keys.iter().any(|key| key.verify(message, signature).is_ok())
    }

    pub(super) fn is_by_identity(&self, artifact: Artifact<'_>, bundle: &Bundle) -> bool {
        let Some((root, sigstore)) = self
            .sigstore
            .as_ref()
            .filter(|_| bundle.signing_certificate().is_some())
        else {
            return false;
        };
        let Ok(verified) = sigstore.verify(artifact, bundle, &VerificationPolicy::any_identity()) else {
            let mut entries = bundle.verification_material.tlog_entries.iter();
            if entries.any(|entry| root.tlogs.iter().all(|log| log.log_id.key_id != entry.log_id.key_id)) {
                self.has_met_unknown_log.store(true, Ordering::Relaxed);
            }
            return false;
        };
        let (Some(identity), Some(issuer)) = (verified.identity(), verified.issuer()) else {
            return false;
        };
        self.trust.signers.iter().any(|signer| {
            let fits = |subject: &str| WildMatchPattern::<'*', '\0'>::new(subject).matches(identity.as_str());
            signer.issuer.as_deref() == Some(issuer) && signer.subject.as_deref().is_some_and(fits)
        })
    }
}
