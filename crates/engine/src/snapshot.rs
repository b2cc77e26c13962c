//! Every policy at one moment.

use std::{cmp::Reverse, sync::Arc};

use serde_json::Value;

use crate::{Policy, Protected, matching::Scene, pod, shortlist::Shortlist};

/// An immutable set of policies, in the order in which they apply.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub(crate) policies: Vec<Arc<Policy>>,
    pub(crate) protected: Protected,
    by_namespace: Shortlist,
    by_pod: Shortlist,
    has_expressions: bool,
}

impl Snapshot {
    /// Orders policies by priority, highest first, and then by name.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>, protected: Protected) -> Self {
        let mut policies: Vec<_> = policies.into_iter().collect();
        policies.sort_by(|a, b| (Reverse(a.priority), &a.name).cmp(&(Reverse(b.priority), &b.name)));
        let selectors = || policies.iter().map(|policy| policy.selectors());
        let by_namespace = Shortlist::new(selectors().map(|both| both.map(|(namespaces, _)| namespaces)));
        let by_pod = Shortlist::new(selectors().map(|both| both.map(|(_, pods)| pods)));
        let has_expressions = policies
            .iter()
            .any(|policy| !policy.rules.is_empty() || !policy.conditions.is_empty());
        Self {
            policies,
            protected,
            by_namespace,
            by_pod,
            has_expressions,
        }
    }

    /// Whether any policy holds CEL, which may read any field of a Pod.
    pub fn has_expressions(&self) -> bool {
        self.has_expressions
    }

    /// The policies whose selectors may pass, in order. Without a Pod, only the namespace narrows them.
    pub(crate) fn candidates(&self, scene: &Scene<'_>, pod: Option<&Value>) -> impl Iterator<Item = &Policy> + use<'_> {
        let mut candidates = match scene.unreadable {
            Some(_) => vec![true; self.policies.len()],
            None => self.by_namespace.candidates(scene.namespace.labels()),
        };
        if let Some(pod) = pod {
            let by_pod = self
                .by_pod
                .candidates(pod::strings(&scene.request.trusted(pod)["metadata"]["labels"]));
            candidates
                .iter_mut()
                .zip(by_pod)
                .for_each(|(candidate, also)| *candidate &= also);
        }
        self.policies
            .iter()
            .zip(candidates)
            .filter_map(|(policy, is_candidate)| is_candidate.then_some(&**policy))
    }

    /// The policies, in order.
    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    /// The namespaces that no policy touches.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }
}
