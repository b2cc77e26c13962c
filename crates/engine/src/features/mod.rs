//! The built-in features. Each is a module with a type that implements [`Feature`](feature::Feature), and a line in [`ALL`].
//!
//! Modes, exemptions, webhook entries, the standby, status, the audit and the plugin all follow from that list. Nothing
//! outside this module names a feature.

mod accelerators;
mod default_scheduler;
pub(crate) mod feature;
mod images;
mod network_resources;
pub(crate) mod pipeline;
mod pod_security;
mod security_context;

pub(crate) use self::accelerators::count_devices;
use self::{
    feature::{Registration, Stage},
    pipeline::Pipeline,
};

/// Every feature, in the order in which they apply within their stage.
pub(crate) const ALL: &[Registration] = &[
    Registration::of::<network_resources::NetworkResources>(),
    Registration::of::<default_scheduler::DefaultScheduler>(),
    Registration::of::<accelerators::Accelerators>(),
    Registration::of::<security_context::SecurityContext>(),
    // These come last, so that they judge what the others have changed.
    Registration::of::<pod_security::PodSecurity>(),
    Registration::of::<images::Images>(),
];

/// The guards of the objects that Pods refer to.
pub static PIPELINES: &[Pipeline] = &[accelerators::CLAIMS, accelerators::SOURCES];

/// The features of some stages, in order.
pub(crate) fn of_stages(stages: &[Stage]) -> impl Iterator<Item = &'static Registration> {
    stages
        .iter()
        .flat_map(|stage| ALL.iter().filter(move |feature| feature.stage == *stage))
}

/// The keys under `spec.features`.
pub(crate) fn keys() -> impl Iterator<Item = &'static str> {
    ALL.iter()
        .flat_map(|feature| std::iter::once(feature.name).chain(feature.other_name))
}

/// The id of every feature's every check.
pub fn check_ids() -> impl Iterator<Item = String> {
    ALL.iter()
        .flat_map(|feature| feature.checks.iter().map(|check| format!("{}/{check}", feature.name)))
}

/// The annotations whose updates are reviewed. Each is a whole key, or a domain that stands for all of its keys.
pub(crate) fn reviewed_annotations() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|feature| feature.annotations).copied()
}

pub(crate) fn is_reviewed_annotation(key: &str) -> bool {
    let domain = key.split_once('/').map_or(key, |(domain, _)| domain);
    reviewed_annotations().any(|reviewed| reviewed == key || reviewed == domain)
}

/// Whether a scheduler writes this annotation into a Pod that exists.
pub(crate) fn is_written_later(annotation: &str) -> bool {
    ALL.iter().any(|feature| (feature.is_written_later)(annotation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_holds_exactly_the_features_of_the_crd() {
        let mut names: Vec<_> = keys().collect();
        names.sort_unstable();
        let in_crd = podusher_api::spec_schema()["properties"]["features"]["properties"]
            .as_object()
            .unwrap();
        assert_eq!(names, in_crd.keys().collect::<Vec<_>>());
    }
}
