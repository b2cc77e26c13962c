//! When the API server must call, for a feature or a whole policy to take effect.

use std::collections::BTreeSet;

use crate::{model::key_pattern::KeyPattern, subject::pod::PodView};

/// When the API server must call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each call is needed or not, apart from the others"
)]
pub struct Needs {
    /// The mutating webhook, for new Pods, before other products' webhooks.
    pub early: bool,
    /// The mutating webhook, for new Pods and new ephemeral containers.
    pub mutation: bool,
    /// The validating webhook, for the same.
    pub validation: bool,
    /// The validating webhook, for updates of an image or of a [reviewed annotation](crate::reviewed_annotations).
    pub updates: bool,
    /// The validating webhook, for every update.
    pub every_update: bool,
    /// The validating webhook, for changes to a running Pod's resources.
    pub resizes: bool,
    /// Whether it can refuse or overrule a Pod, which a workload's author should hear of.
    pub workloads: bool,
    /// Updates of these are reviewed too, but only by the features: it is a scheduler that must make them.
    pub allocation_annotations: BTreeSet<KeyPattern>,
    /// Updates of these are reviewed unless one of the cluster's controllers makes them.
    pub tenant_annotations: BTreeSet<KeyPattern>,
    /// If set, a call is needed only for the creation of a Pod that has one of these. Updates are not narrowed.
    pub only_pods_with: Option<Marks>,
}

/// What marks a Pod as one that a feature acts on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marks {
    /// Annotations, with any value.
    pub annotations: BTreeSet<&'static str>,
    /// Labels, with the value `true` in any case.
    pub labels: BTreeSet<String>,
}

impl Needs {
    /// For what changes a new Pod, and is not checked afterwards.
    pub(crate) fn mutation() -> Self {
        Self {
            mutation: true,
            ..Self::default()
        }
    }

    /// For what must hold of the final Pod, and after an update.
    pub(crate) fn checks() -> Self {
        Self {
            validation: true,
            updates: true,
            workloads: true,
            ..Self::default()
        }
    }

    /// For what does both.
    pub(crate) fn guard() -> Self {
        Self::mutation().union(&Self::checks())
    }

    /// Whether no call is ever needed.
    pub fn is_empty(&self) -> bool {
        !(self.mutation || self.validation || self.updates || self.every_update || self.resizes)
    }

    /// What serves both.
    pub(crate) fn union(self, other: &Self) -> Self {
        if self.is_empty() {
            return other.clone();
        }
        if other.is_empty() {
            return self;
        }
        Self {
            early: self.early || other.early,
            allocation_annotations: &self.allocation_annotations | &other.allocation_annotations,
            tenant_annotations: &self.tenant_annotations | &other.tenant_annotations,
            mutation: self.mutation || other.mutation,
            validation: self.validation || other.validation,
            updates: self.updates || other.updates,
            every_update: self.every_update || other.every_update,
            resizes: self.resizes || other.resizes,
            workloads: self.workloads || other.workloads,
            only_pods_with: match (self.only_pods_with, &other.only_pods_with) {
                (Some(own), Some(other)) => Some(own.union(other)),
                _ => None,
            },
        }
    }
}

impl Marks {
    pub(crate) fn are_on(&self, pod: PodView<'_>) -> bool {
        self.annotations.iter().any(|key| pod.annotation(key).is_some())
            || self.labels.iter().any(|key| pod.has_true_label(key))
    }

    /// Whether every Pod that `other` marks is marked by this too.
    pub fn covers(&self, other: &Self) -> bool {
        other.annotations.is_subset(&self.annotations) && other.labels.is_subset(&self.labels)
    }

    /// Marks the Pods that either marks.
    #[must_use]
    pub fn union(mut self, other: &Self) -> Self {
        self.annotations.extend(&other.annotations);
        self.labels.extend(other.labels.iter().cloned());
        self
    }
}
