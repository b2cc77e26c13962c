//! Finds an image's signatures and attestations, in both of cosign's formats, and tries every one.
//!
//! Anyone who can push to a repository can hang anything on an image. So one that cannot be read hides no other.

mod crypto;
mod legacy;
mod verifier;

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use podusher_engine::{ImageAnswer, Trust};

use self::verifier::{Claim, Verifier};
use crate::{
    error::Error,
    platforms::digest_in,
    repository::Repository,
    strict::{fields, items, value},
};

/// How many signatures and attestations of each format are tried.
const MAX_CANDIDATES: usize = 64;
const TOO_MANY: Error = Error::OverLimit("64 signatures and attestations of one format");
const MAX_PAGES: usize = 8;
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";

/// One thing to fetch.
enum Step {
    /// The manifest of legacy signatures or attestations, by the end of its tag.
    Legacy(&'static str),
    LegacyLayer(legacy::Layer),
    Referrers,
    /// A referrer's manifest, and then its bundle.
    Referrer(String),
}

#[derive(Default)]
struct Found {
    next: Vec<Step>,
    /// Whether it was a signature or an attestation.
    was_tried: bool,
    /// What that shows, if one of the signers made it.
    claim: Option<Claim>,
    /// Whether it left some out.
    is_cut_short: bool,
}

struct Search<'a> {
    repository: &'a Repository<'a>,
    digest: &'a str,
    verifier: Verifier<'a>,
}

pub(crate) async fn check(repository: &Repository<'_>, digest: &str, trust: &Trust) -> Result<ImageAnswer, Error> {
    let search = Search {
        repository,
        digest,
        verifier: Verifier::new(trust, digest)?,
    };
    let attestations = trust.attestations.iter().cloned().map(Claim::Attestation);
    let mut lacking: BTreeSet<_> = attestations.chain([Claim::Signature]).collect();
    let mut steps = vec![Step::Legacy("sig"), Step::Referrers];
    steps.extend((!trust.attestations.is_empty()).then_some(Step::Legacy("att")));

    let mut under_way = FuturesUnordered::<BoxFuture<'_, _>>::new();
    let (mut tried, mut failure) = (0, None);
    loop {
        for step in steps.drain(..) {
            under_way.push(Box::pin(search.take(step)));
        }
        let found = match under_way.next().await {
            Some(Ok(found)) => found,
            // What is malformed is no signature. But what could not be fetched may be one.
            Some(Err(Error::Unsound(_))) => continue,
            Some(Err(error)) => {
                failure.get_or_insert(error);
                continue;
            }
            None => break,
        };
        tried += usize::from(found.was_tried);
        if found.claim.is_some_and(|claim| lacking.remove(&claim)) && lacking.is_empty() {
            return Ok(ImageAnswer::Signed);
        }
        if found.is_cut_short {
            failure.get_or_insert(TOO_MANY);
        }
        steps = found.next;
    }
    match (failure.or_else(|| search.verifier.doubt()), lacking.pop_first()) {
        (Some(error), _) => Err(error),
        (None, Some(Claim::Attestation(kind))) => Ok(ImageAnswer::Unattested(kind)),
        (None, _) => Ok(ImageAnswer::Unsigned(tried)),
    }
}

impl Search<'_> {
    async fn take(&self, step: Step) -> Result<Found, Error> {
        let repository = self.repository;
        let tried = |claim| Found {
            was_tried: true,
            claim,
            ..Found::default()
        };
        match step {
            Step::Legacy(suffix) => {
                let layers = repository
                    .manifest(&format!("{}.{suffix}", self.tag()), read_legacy_layers)
                    .await?;
                Ok(layers.unwrap_or_default())
            }
            Step::LegacyLayer(layer) => {
                let verify = |blob: &[u8]| Ok(layer.verify(blob, &self.verifier));
                repository.blob(&layer.digest, verify).await.map(tried)
            }
            Step::Referrers => self.list_referrers().await,
            Step::Referrer(digest) => {
                let Some(Some(bundle)) = repository.manifest(&digest, find_bundle).await? else {
                    return Ok(Found::default());
                };
                repository
                    .blob(&bundle, |blob| Ok(self.verifier.bundle(blob)))
                    .await
                    .map(tried)
            }
        }
    }

    /// What stands for the digest in a tag.
    fn tag(&self) -> String {
        self.digest.replace(':', "-")
    }

    async fn list_referrers(&self) -> Result<Found, Error> {
        let (mut digests, mut pages) = (Vec::new(), 0);
        let mut next = Some(self.repository.url("referrers", self.digest)?);
        while let Some(url) = next.take_if(|_| pages < MAX_PAGES && digests.len() <= MAX_CANDIDATES) {
            pages += 1;
            if let Some(page) = self.repository.referrers(&url, read_referrers).await? {
                digests.extend(page.content);
                next = page.next;
            } else {
                digests.extend(
                    self.repository
                        .manifest(&self.tag(), read_referrers)
                        .await?
                        .unwrap_or_default(),
                );
            }
        }
        Ok(Found {
            is_cut_short: next.is_some() || digests.len() > MAX_CANDIDATES,
            next: digests.into_iter().take(MAX_CANDIDATES).map(Step::Referrer).collect(),
            ..Found::default()
        })
    }
}

/// Their `artifactType` is no guide: under the fallback tag, cosign lists that of an empty configuration.
fn read_referrers(index: &str) -> Result<Vec<String>, Error> {
    let [manifests] = fields(index, ["manifests"])?;
    let all = items(manifests, MAX_CANDIDATES)?;
    Ok(all
        .into_iter()
        .filter_map(|descriptor| digest_in(descriptor).ok())
        .collect())
}

fn find_bundle(manifest: &str) -> Result<Option<String>, Error> {
    let [layers] = fields(manifest, ["layers"])?;
    let [layer] = items(layers, 1)?[..] else {
        return Ok(None);
    };
    let [media_type] = fields(layer, ["mediaType"])?;
    value::<String>(media_type)?
        .starts_with(BUNDLE)
        .then(|| digest_in(layer))
        .transpose()
}

fn read_legacy_layers(manifest: &str) -> Result<Found, Error> {
    /// Two certificates, a chain and a log entry take a tenth of this.
    const MAX_LAYER: usize = 64 << 10;
    let [layers] = fields(manifest, ["layers"])?;
    let layers = items(layers, MAX_CANDIDATES)?;
    let mut found = Found {
        is_cut_short: layers.len() > MAX_CANDIDATES,
        ..Found::default()
    };
    for layer in layers
        .into_iter()
        .take(MAX_CANDIDATES)
        .filter(|layer| layer.len() <= MAX_LAYER)
    {
        let annotations = fields(layer, ["annotations"]).and_then(|[all]| value::<BTreeMap<String, String>>(all));
        if let (Ok(digest), Ok(annotations)) = (digest_in(layer), annotations) {
            found
                .next
                .push(Step::LegacyLayer(legacy::Layer::new(digest, annotations)));
        }
    }
    Ok(found)
}
