//! Which policies' settings apply to which part of a Pod, for one feature.

use std::{collections::BTreeSet, ops::Deref};

use podusher_api::Widening;

use super::{attributes::Attributes, enabled::Enabled};
use crate::{
    model::{finding::PolicyInfo, review::Change},
    schema::EPHEMERAL_CONTAINERS,
    subject::pod::{Container, PodView},
};

/// What a feature may know of a policy that matches the Pod.
pub(crate) trait MatchedPolicy {
    fn info(&self) -> &PolicyInfo;

    /// The features that it has on.
    fn features(&self) -> &[Enabled];

    /// Whether an exemption lifts a feature or rule from a container.
    fn exempts_container(&self, part: &str, container: Container<'_>) -> bool;

    /// Whether one names a single check of a feature, and fits a container.
    fn exempts_check(&self, feature: &str, check: &str, container: Container<'_>) -> bool;

    /// What exemptions allow a container besides, or else all of the Pod's.
    fn widenings(&self, pod: PodView<'_>, container: Option<Container<'_>>) -> Vec<&Widening>;

    /// Whether exemptions lift it from all of a Pod's containers.
    fn exempts_pod(&self, part: &str, pod: PodView<'_>) -> bool;
}

/// The policies of one pass over a Pod, in order.
#[derive(Clone, Copy)]
pub(crate) struct Policies<'a> {
    /// The policies whose settings decide.
    pub(crate) deciding: &'a [&'a dyn MatchedPolicy],
    /// The enforcing ones, when a single policy is being judged beside them.
    pub(crate) peers: &'a [&'a dyn MatchedPolicy],
}

/// One policy's settings for the feature `F`.
pub(crate) struct Setting<'a, F> {
    pub(crate) values: &'a F,
    pub(super) enabled: &'a Enabled,
    pub(super) alias: Option<&'static str>,
    pub(super) policy: &'a dyn MatchedPolicy,
}

impl<F> Setting<'_, F> {
    /// These settings, for a part of the feature that an exemption can also name as `alias`.
    pub(crate) fn with_alias(self, alias: Option<&'static str>) -> Self {
        Self { alias, ..self }
    }

    pub(crate) fn covers_container(&self, container: Container<'_>) -> bool {
        !self.names().any(|name| self.policy.exempts_container(name, container))
    }

    pub(crate) fn covers_pod(&self, pod: PodView<'_>) -> bool {
        !self.names().any(|name| self.policy.exempts_pod(name, pod))
    }

    /// What exemptions allow a container besides, or else all of the Pod's.
    pub(crate) fn widenings(&self, pod: PodView<'_>, container: Option<Container<'_>>) -> Vec<&Widening> {
        self.policy.widenings(pod, container)
    }

    /// Whether an exemption lifts one of the feature's checks. Its findings are dropped in any case: this is for the
    /// other checks, which must not count on its fix.
    pub(crate) fn lifts(&self, check: &str, container: Container<'_>) -> bool {
        self.policy.exempts_check(self.enabled.feature, check, container)
    }

    /// For an object that is no Pod.
    pub(crate) fn covers_namespace(&self) -> bool {
        self.covers_pod(PodView::new(&serde_json::Value::Null))
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.enabled.name).chain(self.alias)
    }
}

impl<'a, F> Setting<'a, F> {
    /// The same policy's settings for another feature.
    pub(crate) fn beside<G: 'static>(self) -> Vec<Setting<'a, G>> {
        settings_of(&[self.policy])
    }
}

impl<F> Clone for Setting<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Setting<'_, F> {}

impl<F> Deref for Setting<'_, F> {
    type Target = F;

    fn deref(&self) -> &F {
        self.values
    }
}

/// The first of the settings whose `value` is the greatest.
pub(crate) fn strictest<S: Copy, V: Ord>(settings: &[S], value: impl Fn(&S) -> V) -> Option<S> {
    let mut strictest = *settings.first()?;
    for setting in settings {
        if value(setting) > value(&strictest) {
            strictest = *setting;
        }
    }
    Some(strictest)
}

/// What the feature `F` is asked to judge, and by which settings.
pub(crate) struct Scope<'a, F> {
    pub(crate) attributes: &'a Attributes<'a>,
    deciding: Vec<Setting<'a, F>>,
    peers: Vec<Setting<'a, F>>,
}

impl<'a, F: 'static> Scope<'a, F> {
    /// `None` if none of the deciding policies has the feature on.
    pub(crate) fn new(attributes: &'a Attributes<'a>, policies: Policies<'a>) -> Option<Self> {
        let deciding = settings_of(policies.deciding);
        if deciding.is_empty() {
            return None;
        }
        Some(Self {
            attributes,
            deciding,
            peers: settings_of(policies.peers),
        })
    }

    /// The containers that the request can still change: under `kubectl debug` only the new ones, and else all.
    pub(crate) fn containers<'p>(&self, pod: PodView<'p>) -> Vec<Container<'p>> {
        let Change::Debug(stored) = self.attributes.request.change else {
            return pod.containers().collect();
        };
        // By name, since the request may put them in another order.
        let existing: BTreeSet<_> = PodView::new(stored)
            .containers_in(EPHEMERAL_CONTAINERS)
            .map(Container::name)
            .collect();
        let ephemeral = pod.containers_in(EPHEMERAL_CONTAINERS);
        ephemeral
            .filter(|container| !existing.contains(container.name()))
            .collect()
    }

    /// The settings that cover a container, in the order of their policies.
    pub(crate) fn for_container(&self, container: Container<'_>) -> Vec<Setting<'a, F>> {
        let mut settings = self.deciding.clone();
        settings.retain(|setting| setting.covers_container(container));
        settings
    }

    /// The settings that cover the Pod as a whole, in the order of their policies.
    pub(crate) fn for_pod(&self, pod: PodView<'_>) -> Vec<Setting<'a, F>> {
        let mut settings = self.deciding.clone();
        settings.retain(|setting| setting.covers_pod(pod));
        settings
    }

    /// The settings that decide, whatever is exempt.
    pub(crate) fn deciding(&self) -> &[Setting<'a, F>] {
        &self.deciding
    }

    /// The settings of the enforcing policies, when a single policy is being judged beside them.
    pub(crate) fn peers(&self) -> &[Setting<'a, F>] {
        &self.peers
    }
}

/// A policy that has a feature on under two spellings gives two.
fn settings_of<'a, F: 'static>(policies: &[&'a dyn MatchedPolicy]) -> Vec<Setting<'a, F>> {
    let mut settings = Vec::new();
    for &policy in policies {
        for enabled in policy.features() {
            if let Some(values) = enabled.settings_of() {
                settings.push(Setting {
                    values,
                    enabled,
                    alias: None,
                    policy,
                });
            }
        }
    }
    settings
}
