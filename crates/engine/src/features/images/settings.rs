//! One policy's `images`, compiled.

use std::sync::Arc;

use podusher_api::{self as api, Digests, ImageConfigAction, Signer};
use podusher_cel::kubernetes::image::Image;
use serde_json::Value;
use x509_parser::{pem::parse_x509_pem, prelude::FromDer, public_key::PublicKey, x509::SubjectPublicKeyInfo};

use crate::model::{image::Trust, problem::Problems, text::quoted};

const PATH: &str = "spec.features.images";
/// With two more segments a prefix is a whole name, to which a runtime adds no `library`.
const REST: &str = "a/b";

#[derive(Debug)]
pub(crate) struct Images {
    /// The longest prefix comes first.
    pub(super) sources: Vec<Source>,
    pub(super) digests: Digests,
    pub(super) checks_config: bool,
}

#[derive(Debug)]
pub(super) struct Source {
    pub(super) registry: String,
    /// Empty for all of the registry.
    path: String,
    /// `None` if its images need no signature.
    pub(super) trust: Option<Arc<Trust>>,
}

impl Images {
    pub(super) fn from_spec(spec: &api::Images, problems: &mut Problems) -> Self {
        let ignores_digests = spec.digests == Digests::Ignore;
        if ignores_digests && spec.config == Some(ImageConfigAction::Check) {
            problems.add(
                &format!("{PATH}.config"),
                "Check needs digests, since a tag can move after it was checked",
            );
        }
        let root = spec.trusted_root.as_deref().filter(|root| !root.trim().is_empty());
        let is_root = |root: &str| {
            serde_json::from_str::<Value>(root).is_ok_and(|root| root["certificateAuthorities"].is_array())
        };
        if root.is_some_and(|root| !is_root(root)) {
            problems.add(
                &format!("{PATH}.trustedRoot"),
                "must be the JSON of a trusted root, with certificateAuthorities",
            );
        }
        let root = root.map(Arc::from);

        let mut sources: Vec<Source> = Vec::new();
        for (index, written) in spec.allow.iter().enumerate() {
            let path = format!("{PATH}.allow[{index}]");
            if ignores_digests && !written.signers.is_empty() {
                problems.add(
                    &format!("{path}.signers"),
                    "need digests, since a tag can move after it was verified",
                );
            }
            let Some(source) = Source::compile(written, root.clone(), &path, problems) else {
                continue;
            };
            if sources.iter().any(|known| known.prefix() == source.prefix()) {
                problems.add(
                    &format!("{path}.prefix"),
                    "is listed twice; list all of its signers in one place",
                );
            }
            sources.push(source);
        }
        sources.sort_by_key(|source| std::cmp::Reverse(source.path.len()));
        Self {
            sources,
            digests: spec.digests,
            checks_config: !ignores_digests && spec.config != Some(ImageConfigAction::Ignore),
        }
    }

    pub(super) fn source_of(&self, image: &Image) -> Option<&Source> {
        self.sources.iter().find(|source| {
            let rest = image.repository.strip_prefix(&source.path);
            source.registry == image.registry
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || source.path.is_empty())
        })
    }

    pub(super) fn list_prefixes(&self) -> String {
        const MAX_LISTED: usize = 8;
        let mut prefixes: Vec<_> = self.sources.iter().take(MAX_LISTED).map(Source::prefix).collect();
        prefixes.sort();
        if self.sources.len() > MAX_LISTED {
            prefixes.push(format!("{} other places", self.sources.len() - MAX_LISTED));
        }
        prefixes.join(" or ")
    }
}

impl Source {
    fn compile(
        written: &api::ImageSource,
        root: Option<Arc<str>>,
        path: &str,
        problems: &mut Problems,
    ) -> Option<Self> {
        for (index, signer) in written.signers.iter().enumerate() {
            if let Some(fault) = fault_of(signer) {
                problems.add(&format!("{path}.signers[{index}]"), fault);
            }
        }
        if written.signers.is_empty() && !written.attestations.is_empty() {
            problems.add(&format!("{path}.attestations"), "need signers");
        }
        let prefix = written.prefix.trim_end_matches('/');
        let host = prefix.split('/').next().unwrap_or_default();
        let image = Image::parse(&format!("{prefix}/{REST}")).filter(|image| host.ends_with(&image.registry));
        let Some(image) = image else {
            let advice = "must be a registry and then whole segments, as in docker.io/library, with no tag or *";
            problems.add(&format!("{path}.prefix"), format!("{} {advice}", quoted(prefix)));
            return None;
        };
        let trust = Trust {
            signers: written.signers.clone(),
            attestations: written.attestations.clone(),
            root: root.filter(|_| written.signers.iter().any(|signer| signer.key.is_none())),
        };
        Some(Self {
            path: image.repository.strip_suffix(REST)?.trim_end_matches('/').to_owned(),
            registry: image.registry,
            trust: (!trust.signers.is_empty()).then(|| Arc::new(trust)),
        })
    }

    pub(super) fn prefix(&self) -> String {
        format!("{}/{}", self.registry, self.path)
            .trim_end_matches('/')
            .to_owned()
    }
}

fn fault_of(signer: &Signer) -> Option<&'static str> {
    match (&signer.key, &signer.issuer, &signer.subject) {
        (Some(key), None, None) if is_usable_key(key) => None,
        // cosign's Ed25519 signatures are not pure Ed25519.
        (Some(_), None, None) => {
            Some("its key must be one PUBLIC KEY in PEM: P-256, P-384, or RSA of at least 2,048 bits")
        }
        (None, Some(issuer), Some(_)) if issuer.contains('*') => {
            Some("its issuer is compared whole, so it may hold no *")
        }
        (None, Some(_), Some(subject)) if subject.trim_matches('*').is_empty() => {
            Some("its subject would be anyone whom the issuer knows")
        }
        (None, Some(_), Some(_)) => None,
        _ => Some("needs either key, or both issuer and subject"),
    }
}

fn is_usable_key(text: &str) -> bool {
    let Ok((rest, pem)) = parse_x509_pem(text.trim().as_bytes()) else {
        return false;
    };
    let Ok((_, info)) = SubjectPublicKeyInfo::from_der(&pem.contents) else {
        return false;
    };
    let is_known = match info.parsed() {
        Ok(PublicKey::EC(point)) => matches!(point.key_size(), 256 | 384),
        Ok(PublicKey::RSA(key)) => key.key_size() >= 2048,
        _ => false,
    };
    is_known && pem.label == "PUBLIC KEY" && rest.is_empty()
}

/// Who may sign, for a denial. A key is known by the end of its text.
pub(super) fn list_signers(trust: &Trust) -> String {
    const SHOWN: usize = 12;
    let mut names = Vec::new();
    for signer in &trust.signers {
        names.push(match (&signer.key, &signer.issuer, &signer.subject) {
            (None, Some(issuer), Some(subject)) => format!("{} of {}", quoted(subject), quoted(issuer)),
            (key, ..) => {
                let lines = key.iter().flat_map(|key| key.lines()).map(str::trim);
                let text: String = lines.filter(|line| !line.starts_with('-')).collect();
                let start = text.floor_char_boundary(text.len().saturating_sub(SHOWN));
                format!("the key that ends in {}", quoted(&text[start..]))
            }
        });
    }
    names.join(" or ")
}
