//! What is asked of a registry about one allowed image: its digest, then its signatures and its configuration.

use std::sync::Arc;

use podusher_api::Digests;
use podusher_cel::kubernetes::image::Image;

use super::{
    config::ConfigCheck,
    settings::{Images, list_signers},
    usage::{Owner, Usage},
};
use crate::{
    model::{
        facts::Lookup,
        image::{ImageAnswer, ImageQuestion, Topic},
        text::quoted,
    },
    review::{attributes::Attributes, report::Report, scope::Setting},
    subject::{edit::Edit, pod::PodView},
};

/// All that is asked about one allowed image.
pub(super) struct Inquiry<'a, 'r> {
    pub(super) usage: &'a Usage<'a>,
    pub(super) image: Image,
    pub(super) attributes: &'a Attributes<'a>,
    pub(super) report: &'r mut Report,
}

impl<'a> Inquiry<'a, '_> {
    pub(super) fn run(&mut self, pod: PodView<'_>) {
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
