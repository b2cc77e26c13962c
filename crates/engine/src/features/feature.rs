//! What a feature declares, and the form in which the rest of the engine holds one without knowing its type.

use std::{fmt::Debug, ops::Deref};

use podusher_api::Features;

use crate::{
    model::{objects::Namespace, problem::Problems},
    review::{
        attributes::Attributes,
        enabled::{Enabled, Settings},
        fill::{Fill, NeedsWebhook},
        needs::Needs,
        report::Report,
        scope::{Policies, Scope},
        settled::Settled,
    },
    subject::{Subject, pod::PodView},
};

/// When a feature runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It gives a new Pod something that it needs. It may run before other products' webhooks.
    Provide,
    /// It keeps something from a Pod. Guards run last, so that they see everything, and cover ephemeral containers too.
    Guard,
}

impl Stage {
    pub(crate) const ALL: &[Self] = &[Self::Provide, Self::Guard];
}

/// A policy's `spec.features`.
pub(crate) struct Blocks<'a> {
    pub(crate) features: &'a Features,
    /// Whether the policy tells the Pods of one namespace apart, by a `podSelector` or `matchConditions`.
    pub(crate) selects_pods: bool,
}

impl Deref for Blocks<'_> {
    type Target = Features;

    fn deref(&self) -> &Features {
        self.features
    }
}

/// Compiles one block of `spec.features`. It is given them all, since a default can depend on what else is on.
///
/// `None` if the policy leaves the block off. Its problems count either way.
pub(crate) type Compile<F> = fn(&Blocks<'_>, &mut Problems) -> Option<F>;

/// One policy's compiled settings for a feature.
pub(crate) trait Feature: Debug + Send + Sync + Sized + 'static {
    /// Its key under `spec.features`.
    const NAME: &'static str;
    const STAGE: Stage;
    /// The names of its checks. Exemptions and records hold them, so none may change.
    const CHECKS: &'static [&'static str];
    /// The annotations that it checks, so that updates of them are reviewed. A domain stands for all of its keys.
    const ANNOTATIONS: &'static [&'static str] = &[];
    /// Another key that turns it on, with settings of another shape.
    const OTHER_SPELLING: Option<(&'static str, Compile<Self>)> = None;

    /// See [`Compile`].
    fn compile(features: &Blocks<'_>, problems: &mut Problems) -> Option<Self>;

    /// What it asks of a Pod, in plain words for its author.
    fn explain(&self) -> String;

    /// Which requests the API server must send us.
    fn needs(&self) -> Needs;

    /// The new Pods in which [`check`](Self::check) plainly finds no fault. With `None`, the API server calls for all.
    fn settled(&self) -> Option<Settled>;

    /// What the standby does in its place, so that ordinary Pods become settled.
    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook>;

    /// The compiled size of the regular expressions with which it searches the names of resources.
    fn pattern_bytes(&self) -> usize {
        0
    }

    /// Changes a manifest's Pod as other products' webhooks will have before the feature sees it, and names those.
    fn imitate_webhooks(&self, _subject: &mut Subject<'_>, _namespace: &Namespace) -> Vec<&'static str> {
        Vec::new()
    }

    /// Whether a scheduler writes this annotation into a Pod that exists, so that it is not the author's.
    fn is_written_later(_annotation: &str) -> bool {
        false
    }

    /// Reports what the Pod needs, or must not have. It runs once, for all the policies in `scope`.
    ///
    /// It must keep a valid Pod valid, and ask for no edit of a Pod that has had its edits.
    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report);

    /// Reports what must hold of the final Pod, and after an update. An edit that it asks for counts as a denial.
    fn check(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        if Self::STAGE == Stage::Guard {
            Self::review(pod, scope, report);
        }
    }
}

impl<F: Feature> Settings for F {
    fn explain(&self) -> String {
        Feature::explain(self)
    }

    fn settled(&self) -> Option<Settled> {
        Feature::settled(self)
    }

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        Feature::fills(self)
    }

    fn imitate_webhooks(&self, subject: &mut Subject<'_>, namespace: &Namespace) -> Vec<&'static str> {
        Feature::imitate_webhooks(self, subject, namespace)
    }
}

pub(crate) type Pass = for<'a> fn(PodView<'_>, &'a Attributes<'a>, Policies<'a>, &mut Report);

/// A [`Feature`], with its type erased.
pub(crate) struct Registration {
    pub(crate) name: &'static str,
    pub(super) other_name: Option<&'static str>,
    pub(crate) stage: Stage,
    pub(super) checks: &'static [&'static str],
    pub(super) annotations: &'static [&'static str],
    pub(super) is_written_later: fn(&str) -> bool,
    /// Gives one for each spelling that is on.
    pub(crate) compile: fn(&Blocks<'_>, &mut Problems) -> Vec<Enabled>,
    pub(crate) review: Pass,
    pub(crate) check: Pass,
}

impl Registration {
    pub(super) const fn of<F: Feature>() -> Self {
        Self {
            name: F::NAME,
            other_name: match F::OTHER_SPELLING {
                Some((name, _)) => Some(name),
                None => None,
            },
            stage: F::STAGE,
            checks: F::CHECKS,
            annotations: F::ANNOTATIONS,
            is_written_later: F::is_written_later,
            compile: compile::<F>,
            review: review::<F>,
            check: check::<F>,
        }
    }
}

fn compile<F: Feature>(features: &Blocks<'_>, problems: &mut Problems) -> Vec<Enabled> {
    let own: (_, Compile<F>) = (F::NAME, F::compile);
    let mut all = Vec::new();
    for (name, compile) in std::iter::once(own).chain(F::OTHER_SPELLING) {
        let Some(feature) = compile(features, problems) else {
            continue;
        };
        if !all.is_empty() {
            let message = format!("is on beside {0}, so a Pod must pass both; keep only {0}", F::NAME);
            problems.warn(&format!("spec.features.{name}"), message);
        }
        all.push(Enabled {
            name,
            feature: F::NAME,
            checks: F::CHECKS,
            needs: feature.needs(),
            pattern_bytes: feature.pattern_bytes(),
            settings: Box::new(feature),
        });
    }
    all
}

fn review<'a, F: Feature>(
    pod: PodView<'_>,
    attributes: &'a Attributes<'a>,
    policies: Policies<'a>,
    report: &mut Report,
) {
    if let Some(scope) = Scope::new(attributes, policies) {
        F::review(pod, &scope, report);
    }
}

fn check<'a, F: Feature>(
    pod: PodView<'_>,
    attributes: &'a Attributes<'a>,
    policies: Policies<'a>,
    report: &mut Report,
) {
    if let Some(scope) = Scope::new(attributes, policies) {
        F::check(pod, &scope, report);
    }
}
