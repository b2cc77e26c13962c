//! cosign's format before version 3: one layer for each signature or attestation, with the rest in its annotations.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use sigstore_verify::{
    crypto::sha256,
    types::{Bundle, DerCertificate, DsseEnvelope, Sha256Hash, SignatureBytes},
};

use super::verifier::{Claim, Verifier};

pub(super) struct Layer {
    pub(super) digest: String,
    /// Empty for an attestation, whose envelope holds its own.
    signature: String,
    certificate: Option<String>,
    log_entry: Option<String>,
}

/// What a legacy signature signs. cosign ignores its `docker-reference`, so that a copy of an image verifies too.
#[derive(Deserialize)]
struct Payload {
    critical: Critical,
}

#[derive(Deserialize)]
struct Critical {
    #[serde(rename = "type")]
    kind: String,
    image: SignedImage,
}

#[derive(Deserialize)]
struct SignedImage {
    #[serde(rename = "docker-manifest-digest")]
    digest: String,
}

impl Layer {
    pub(super) fn new(digest: String, mut annotations: BTreeMap<String, String>) -> Self {
        Self {
            digest,
            signature: annotations
                .remove("dev.cosignproject.cosign/signature")
                .unwrap_or_default(),
            certificate: annotations.remove("dev.sigstore.cosign/certificate"),
            log_entry: annotations.remove("dev.sigstore.cosign/bundle"),
        }
    }

    pub(super) fn verify(&self, blob: &[u8], verifier: &Verifier<'_>) -> Option<Claim> {
        if self.signature.is_empty() {
            let envelope: DsseEnvelope = serde_json::from_slice(blob).ok()?;
            return verifier.envelope(&envelope, self.as_bundle("dsseEnvelope", json!(envelope)).as_ref());
        }
        let Payload { critical } = serde_json::from_slice(blob).ok()?;
        if critical.kind != "cosign container image signature" || critical.image.digest != verifier.digest {
            return None;
        }
        let signature = SignatureBytes::from_base64(&self.signature).ok()?;
        let hash = json!({"algorithm": "SHA2_256", "digest": BASE64_STANDARD.encode(sha256(blob).as_bytes())});
        let bundle = self.as_bundle(
            "messageSignature",
            json!({"messageDigest": hash, "signature": self.signature}),
        );
        let is_good = verifier.is_by_key(blob, &signature)
            || bundle.is_some_and(|bundle| verifier.is_by_identity(blob.into(), &bundle));
        is_good.then_some(Claim::Signature)
    }

    /// A keyless one holds just what Sigstore's first bundles did. Its chain is left out, as only the root's is trusted.
    fn as_bundle(&self, kind: &str, content: Value) -> Option<Bundle> {
        let certificate = DerCertificate::from_pem(self.certificate.as_deref()?).ok()?;
        let entry: Value = serde_json::from_str(self.log_entry.as_deref()?).ok()?;
        let logged = &entry["Payload"];
        let body: Value = serde_json::from_slice(&BASE64_STANDARD.decode(logged["body"].as_str()?).ok()?).ok()?;
        let log = Sha256Hash::from_hex(logged["logID"].as_str()?).ok()?;
        let mut bundle = json!({
            "mediaType": "application/vnd.dev.sigstore.bundle+json;version=0.1",
            "verificationMaterial": {
                "x509CertificateChain": {"certificates": [{"rawBytes": BASE64_STANDARD.encode(certificate.as_bytes())}]},
                "tlogEntries": [{
                    "logIndex": logged["logIndex"].to_string(),
                    "logId": {"keyId": BASE64_STANDARD.encode(log.as_bytes())},
                    "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
                    "integratedTime": logged["integratedTime"].to_string(),
                    "inclusionPromise": {"signedEntryTimestamp": entry["SignedEntryTimestamp"]},
                    "canonicalizedBody": logged["body"],
                }],
            },
        });
        bundle[kind] = content;
        Bundle::from_json(&bundle.to_string()).ok()
    }
}
