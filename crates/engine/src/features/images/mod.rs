//! `images`: admits images only from some registries, pins them by digest, and holds them to their signers.
//!
//! Allow first, connect second: no registry is asked about an image that some policy's prefixes refuse. A tag is resolved
//! once, and every later question is about that digest, which is then what the Pod runs. No verdict is kept on the Pod.

mod config;
mod inquiry;
mod settings;
mod usage;

use std::collections::BTreeSet;

use podusher_api::Digests;
use podusher_cel::kubernetes::image::Image;

pub(super) use self::settings::Images;
use self::{
    inquiry::Inquiry,
    settings::list_signers,
    usage::{Owner, Usage},
};
use super::feature::{Blocks, Feature, Stage};
use crate::{
    model::{finding::Limit, problem::Problems},
    review::{
        fill::{Fill, NeedsWebhook},
        needs::{Author, Call, Needs, Watched},
        report::Report,
        scope::{Scope, Setting},
        settled::Settled,
    },
    subject::pod::PodView,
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
