//! What a feature declares, and the form in which the rest of the engine holds one without knowing its type.

use podusher_api::Features;

use crate::{
    model::problem::Problems,
    review::{
        attributes::Attributes,
        enabled::{Enabled, Settings},
        fill::Fill,
        needs::Needs,
        report::Report,
        scope::{Policies, Scope},
        settled::Settled,
    },
    subject::pod::PodView,
};

/// When a feature runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It gives a new Pod something that it needs.
    Provide,
    /// It keeps something from a Pod. Guards run last, so that they see everything, and cover ephemeral containers too.
    Guard,
}

/// One policy's compiled settings for a feature.
pub(crate) trait Feature: Settings + Sized {
    /// Its key under `spec.features`.
    const NAME: &'static str;
    const STAGE: Stage;
    /// The annotations that it checks, so that updates of them are reviewed. A domain stands for all of its keys.
    const ANNOTATIONS: &'static [&'static str] = &[];

    /// `None` if the policy leaves the feature off. Its problems count either way.
    ///
    /// It is given all of `spec.features`, since a default can depend on what else the policy has on.
    fn compile(features: &Features, problems: &mut Problems) -> Option<Self>;

    /// Which requests the API server must send us.
    fn needs(&self) -> Needs;

    /// The new Pods in which [`check`](Self::check) plainly finds no fault. With `None`, the API server calls for all.
    fn settled(&self) -> Option<Settled> {
        None
    }

    /// What the standby does in its place, so that ordinary Pods become settled. `None` if only the webhook will do.
    fn fills(&self) -> Option<Vec<Fill>> {
        None
    }

    /// The compiled size of the regular expressions with which it searches the names of resources.
    fn pattern_bytes(&self) -> usize {
        0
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

/// Another key under `spec.features` for a feature, with settings of another shape. Both run as one.
pub(crate) trait Spelling {
    const NAME: &'static str;

    type Feature: Feature;

    fn compile(features: &Features, problems: &mut Problems) -> Option<Self::Feature>;
}

type Pass = for<'a> fn(PodView<'_>, &'a Attributes<'a>, Policies<'a>, &mut Report);

/// A [`Feature`], with its type erased.
pub(crate) struct Registration {
    pub(crate) name: &'static str,
    /// The feature's own name, if this is a [`Spelling`]. That one's passes serve both.
    pub(crate) spelling_of: Option<&'static str>,
    pub(crate) stage: Stage,
    pub(crate) annotations: &'static [&'static str],
    pub(crate) compile: fn(&Features, &mut Problems) -> Option<Enabled>,
    pub(crate) review: Pass,
    pub(crate) check: Pass,
}

impl Registration {
    pub(super) const fn of<F: Feature>() -> Self {
        Self {
            name: F::NAME,
            spelling_of: None,
            stage: F::STAGE,
            annotations: F::ANNOTATIONS,
            compile: |features, problems| Some(enabled(F::NAME, F::compile(features, problems)?)),
            review: review::<F>,
            check: check::<F>,
        }
    }

    pub(super) const fn spelling<S: Spelling>() -> Self {
        Self {
            name: S::NAME,
            spelling_of: Some(S::Feature::NAME),
            annotations: &[],
            compile: |features, problems| Some(enabled(S::NAME, S::compile(features, problems)?)),
            ..Self::of::<S::Feature>()
        }
    }
}

fn enabled<F: Feature>(name: &'static str, feature: F) -> Enabled {
    Enabled {
        name,
        needs: feature.needs(),
        pattern_bytes: feature.pattern_bytes(),
        settings: Box::new(feature),
        settled: |enabled| enabled.settings_of::<F>()?.settled(),
        fills: |enabled| enabled.settings_of::<F>()?.fills(),
    }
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
