//! The built-in features. Each is a module with a type that implements [`Feature`](feature::Feature), and a line in [`ALL`].
//!
//! Modes, exemptions, webhook entries, status, the audit and the plugin all follow from that list.

pub(crate) mod accelerators;
pub(crate) mod default_scheduler;
pub(crate) mod feature;
pub(crate) mod network_resources;
mod pod_security;
mod security_context;

use self::feature::Registration;

/// Every feature, in the order in which they apply within their stage.
pub(crate) const ALL: &[Registration] = &[
    Registration::of::<network_resources::NetworkResources>(),
    Registration::of::<default_scheduler::DefaultScheduler>(),
    Registration::of::<accelerators::Accelerators>(),
    Registration::spelling::<accelerators::NvidiaGpuEnv>(),
    Registration::of::<security_context::SecurityContext>(),
    // Last, so that it judges what the others have changed.
    Registration::of::<pod_security::PodSecurity>(),
];

/// The annotations whose updates are reviewed. Each is a whole key, or a domain that stands for all of its keys.
pub fn reviewed_annotations() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|feature| feature.annotations).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_holds_exactly_the_features_of_the_crd() {
        let mut names: Vec<_> = ALL.iter().map(|feature| feature.name).collect();
        names.sort_unstable();
        let in_crd = podusher_api::spec_schema()["properties"]["features"]["properties"]
            .as_object()
            .unwrap();
        assert_eq!(names, in_crd.keys().collect::<Vec<_>>());
    }
}
