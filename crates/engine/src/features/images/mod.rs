//! `images`: admits images only from some registries, pins them by digest, and holds them to their signers.
//!
//! Allow first, connect second: no registry is asked about an image that some policy's prefixes refuse. A tag is resolved
//! once, and every later question is about that digest, which is then what the Pod runs. No verdict is kept on the Pod.

mod config;
mod settings;
mod usage;

use std::{collections::BTreeSet, sync::Arc};

use podusher_api::Digests;
use podusher_cel::kubernetes::image::Image;

pub(super) use self::settings::Images;
use self::{
    config::ConfigCheck,
    settings::list_signers,
    usage::{Owner, Usage},
};
use super::feature::{Blocks, Feature, Stage};
use crate::{
    model::{
        facts::Lookup,
        finding::Limit,
        image::{ImageAnswer, ImageQuestion, Topic},
        problem::Problems,
        text::quoted,
    },
    review::{
        attributes::Attributes,
        fill::{Fill, NeedsWebhook},
        needs::{Author, Call, Needs, Watched},
        report::Report,
        scope::{Scope, Setting},
        settled::Settled,
    },
    subject::{edit::Edit, pod::PodView},
};

impl Feature for Images {
    const NAME: &'static str = "images";
    const STAGE: Stage = Stage::Guard;
    const CHECKS: &'static [&'static str] = &[
        "absent",
        "attestation",
        "digest",
        "name",
        "prefix",
        "signature",
        "unsound",
        "user",
        "variable",
    ];

    fn compile(features: &Blocks<'_>, problems: &mut Problems) -> Option<Self> {
        let spec = features.images.as_ref()?;
        let settings = Self::from_spec(spec, problems);
        spec.enabled.then_some(settings)
    }

    fn explain(&self) -> String {
        let mut sentences = vec![format!("Take images from {}.", self.list_prefixes())];
        for source in &self.sources {
            if let Some(trust) = &source.trust {
                sentences.push(format!(
                    "Those under {} must be signed by {}.",
                    source.prefix(),
                    list_signers(trust)
                ));
            }
        }
        match self.digests {
            Digests::Pin => sentences.push("Each is pinned to its tag's digest.".into()),
            Digests::Require => sentences.push("Name each by its digest.".into()),
            Digests::Ignore => {}
        }
        sentences.join(" ")
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::guard();
        if self.digests == Digests::Pin {
            needs.watch(Call::NEW_IMAGE, Author::Anyone, Watched::Guarded);
        }
        for source in &self.sources {
            if self.digests == Digests::Pin || self.checks_config || source.trust.is_some() {
                needs.registries.insert(source.registry.clone());
            }
        }
        needs
    }

    fn settled(&self) -> Option<Settled> {
        None
    }

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        Err("only Podusher can judge an image")
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let usages = Usage::all(pod, scope);
        if usages.len() > Limit::Images.most() {
            let different: BTreeSet<_> = usages.iter().map(|usage| usage.written).collect();
            if different.len() > Limit::Images.most() {
                return report.over_limit(usages[0].settings[0], Limit::Images);
            }
        }
        for usage in &usages {
            if let Some(image) = allowed(usage, report) {
                let mut inquiry = Inquiry {
                    usage,
                    image,
                    attributes: scope.attributes,
                    report,
                };
                inquiry.run(pod);
            }
        }
    }
}

/// The image, unless a policy refuses its name.
fn allowed(usage: &Usage<'_>, report: &mut Report) -> Option<Image> {
    let Some(image) = usage.parse() else {
        let issue = usage.issue(
            "name",
            "is no name in a registry",
            "write it as REGISTRY/REPOSITORY:TAG",
        );
        report.deny(usage.settings[0], issue);
        return None;
    };
    let is_refused = |by: &&Setting<'_, Images>| {
        let is_lifted = matches!(usage.owner, Owner::Container(container) if by.lifts("prefix", container));
        by.source_of(&image).is_none() && !is_lifted
    };
    if let Some(by) = usage.settings.iter().find(is_refused) {
        let remedy = format!("take it from {}", by.list_prefixes());
        report.deny(*by, usage.issue("prefix", "is from no allowed registry", remedy));
        return None;
    }
    Some(image)
}

/// All that is asked about one allowed image.
struct Inquiry<'a, 'r> {
    usage: &'a Usage<'a>,
    image: Image,
    attributes: &'a Attributes<'a>,
    report: &'r mut Report,
}

impl<'a> Inquiry<'a, '_> {
    fn run(&mut self, pod: PodView<'_>) {
        // Where an exemption lets an image in from under no prefix, its registry is still not to be asked.
        let mut settings = self.usage.settings.clone();
        settings.retain(|by| by.digests != Digests::Ignore && by.source_of(&self.image).is_some());
        if settings.is_empty() || !self.find_digest(&settings) {
            return;
        }
        for by in settings {
            self.check_signatures(by);
            if let Owner::Container(container) = self.usage.owner
                && let Some(check) = ConfigCheck::new(by, container, self.attributes.trusted(pod))
                && let Some(answer) = self.ask(Topic::Platforms, &[by])
                && let ImageAnswer::Platforms(platforms) = &*answer
            {
                check.run(self.usage, platforms, self.report);
            }
        }
    }

    /// Pins the image if it has no digest, and says whether there now is one to ask about.
    fn find_digest(&mut self, settings: &[Setting<'a, Images>]) -> bool {
        let usage = self.usage;
        if self.image.digest.starts_with("sha256:") {
            return true;
        }
        let is_lifted = |by: &Setting<'_, Images>| matches!(usage.owner, Owner::Container(container) if by.lifts("digest", container));
        let pinning = settings
            .iter()
            .find(|by| by.digests == Digests::Pin && self.image.digest.is_empty());
        let by = *pinning.unwrap_or(&settings[0]);
        // Even where it may stay unpinned, what its tag leads to now must pass.
        if pinning.is_none() && !(is_lifted(&by) && self.image.digest.is_empty()) {
            self.report.deny(
                by,
                usage.issue("digest", "has no SHA-256 digest", "name it as IMAGE@sha256:DIGEST"),
            );
            return false;
        }
        let Some(digest) = self.stored_digest().or_else(|| self.resolve_tag(settings)) else {
            return false;
        };
        let mut pinned = usage.written.to_owned();
        if !pinned
            .strip_suffix(&self.image.tag)
            .is_some_and(|name| name.ends_with(':'))
        {
            pinned = format!("{pinned}:{}", self.image.tag);
        }
        pinned = format!("{pinned}@{digest}");
        let is_as_stored = usage.stored == Some(&pinned);
        let issue = usage.issue("digest", "has no digest", format!("pin it to {digest}"));
        self.report.fill(by, issue, Edit::Set(usage.path(), pinned.into()));
        self.image.digest = digest;
        !is_as_stored
    }

    /// Applying a Pod's manifest again must not restart it on whatever its tag has moved to.
    fn stored_digest(&self) -> Option<String> {
        let stored = Image::parse(self.usage.stored?)?;
        let is_same = (&stored.registry, &stored.repository, &stored.tag)
            == (&self.image.registry, &self.image.repository, &self.image.tag);
        Some(stored.digest).filter(|digest| is_same && digest.starts_with("sha256:"))
    }

    fn resolve_tag(&mut self, settings: &[Setting<'a, Images>]) -> Option<String> {
        match &*self.ask(Topic::Digest, settings)? {
            ImageAnswer::Digest(digest) => Some(digest.clone()),
            _ => None,
        }
    }

    fn check_signatures(&mut self, by: Setting<'a, Images>) {
        let Some(trust) = by
            .values
            .source_of(&self.image)
            .and_then(|source| source.trust.as_ref())
        else {
            return;
        };
        let (check, fault) = match self.ask(Topic::Signatures(trust.clone()), &[by]).as_deref() {
            Some(ImageAnswer::Unsigned(0)) => ("signature", "has no signature".to_owned()),
            Some(ImageAnswer::Unsigned(others)) => (
                "signature",
                format!("has no good signature among the {others} signatures and attestations that were found"),
            ),
            Some(ImageAnswer::Unattested(kind)) => (
                "attestation",
                format!("has no good attestation of the type {}", quoted(kind)),
            ),
            _ => return,
        };
        let issue = self
            .usage
            .issue(check, &fault, format!("get one from {}", list_signers(trust)));
        self.report.deny(by, issue.provisional());
    }

    /// Reports whatever keeps there from being an answer.
    fn ask(&mut self, topic: Topic, settings: &[Setting<'a, Images>]) -> Option<Arc<ImageAnswer>> {
        let image = &self.image;
        let question = ImageQuestion {
            registry: image.registry.clone(),
            repository: image.repository.clone(),
            reference: if topic == Topic::Digest {
                &image.tag
            } else {
                &image.digest
            }
            .clone(),
            topic,
        };
        let issue = match self.attributes.facts.image(question, &mut self.report.missing) {
            Lookup::Found(answer) => match &*answer {
                ImageAnswer::Unsound(cause) => self.usage.issue("unsound", cause, "build it again"),
                _ => return Some(answer),
            },
            Lookup::Absent => self
                .usage
                .issue("absent", "its registry does not have", "correct its name, or push it"),
            Lookup::Failed(error) => {
                self.report.fail(settings, &error);
                return None;
            }
            Lookup::Pending => return None,
        };
        self.report.deny(settings[0], issue.provisional());
        None
    }
}
