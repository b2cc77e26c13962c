//! The built-in features. Each is one module, listed in [`ALL`], with its settings in [`Settings`].

mod default_scheduler;
pub(crate) mod network_resources;
mod nvidia_gpu_env;
mod security_context;

use podusher_api as api;

use crate::{
    compile::Problems,
    regex::Regex,
    review::{Report, Review},
};

/// Every feature, in the order in which they apply. The guards come last, so that they see everything.
pub(crate) const ALL: &[Feature] = &[
    network_resources::FEATURE,
    default_scheduler::FEATURE,
    nvidia_gpu_env::FEATURE,
    security_context::FEATURE,
];

/// The annotations whose updates are reviewed. Each is a whole key, or a domain that stands for all of its keys.
pub fn reviewed_annotations() -> impl Iterator<Item = &'static str> {
    nvidia_gpu_env::ANNOTATIONS
        .iter()
        .copied()
        .chain([network_resources::NETWORKS, network_resources::DEFAULT_NETWORK])
}

pub(crate) type Step = fn(Review<'_>, &mut Report);

pub(crate) struct Feature {
    pub(crate) name: &'static str,
    pub(crate) is_on: fn(&Settings) -> bool,
    /// What it does to a new Pod.
    pub(crate) apply: Step,
    /// Whether it also covers ephemeral containers.
    pub(crate) is_guard: bool,
    /// What must hold of the final Pod, and after an update. A change that it asks for is a denial.
    pub(crate) backstop: Option<Step>,
    pub(crate) has_backstop: fn(&Settings) -> bool,
}

impl Feature {
    const fn new_guard(name: &'static str, is_on: fn(&Settings) -> bool, apply: Step) -> Self {
        Self {
            name,
            is_on,
            apply,
            is_guard: true,
            backstop: Some(apply),
            has_backstop: is_on,
        }
    }

    pub(crate) fn guard(&self) -> Option<Step> {
        self.is_guard.then_some(self.apply)
    }
}

/// One policy's settings for the features that are on.
#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub(crate) network_resources: Option<api::NetworkResources>,
    default_scheduler: Option<api::DefaultScheduler>,
    nvidia_gpu_env: Option<nvidia_gpu_env::Compiled>,
    security_context: Option<api::SecurityContext>,
}

impl Settings {
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Regex> {
        self.nvidia_gpu_env.iter().flat_map(|setting| &setting.patterns)
    }

    pub(crate) fn compile(source: api::Features, problems: &mut Problems) -> Self {
        Self {
            network_resources: source
                .network_resources
                .and_then(|feature| network_resources::compile(feature, problems)),
            default_scheduler: source.default_scheduler.filter(|feature| feature.enabled),
            nvidia_gpu_env: source
                .nvidia_gpu_env
                .and_then(|feature| nvidia_gpu_env::compile(&feature, problems)),
            security_context: source.security_context.filter(|feature| feature.enabled),
        }
    }
}
