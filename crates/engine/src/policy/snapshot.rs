//! Every policy at one moment.

use std::{borrow::Cow, cmp::Reverse, sync::Arc};

use serde_json::Value;

use super::{Policy, matching::Mismatch, protected::Protected, shortlist::Shortlist};
use crate::{
    model::{
        objects::Namespace,
        review::{Change, Origin, Request},
    },
    review::attributes::Attributes,
    subject::{Subject, defaults::MIRROR_ANNOTATION, pod::PodView},
};

/// An immutable set of policies, in the order in which they apply.
#[derive(Debug, Default)]
pub struct Snapshot {
    policies: Vec<Arc<Policy>>,
    protected: Protected,
    by_namespace: Shortlist,
    by_pod: Shortlist,
    has_expressions: bool,
    reads_managed_fields: bool,
}

impl Snapshot {
    /// Orders policies by priority, highest first, and then by name.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>, protected: Protected) -> Self {
        let mut policies: Vec<_> = policies.into_iter().collect();
        policies.sort_by(|a, b| (Reverse(a.priority), a.name()).cmp(&(Reverse(b.priority), b.name())));
        Self {
            protected,
            by_namespace: Shortlist::new(
                policies
                    .iter()
                    .map(|policy| Some(&policy.selectors.as_ref()?.namespaces)),
            ),
            by_pod: Shortlist::new(policies.iter().map(|policy| Some(&policy.selectors.as_ref()?.pods))),
            has_expressions: policies.iter().any(|policy| policy.has_expressions()),
            reads_managed_fields: policies.iter().any(|policy| policy.reads_managed_fields()),
            policies,
        }
    }

    /// Whether any policy holds CEL, which may read any field of a Pod.
    pub fn has_expressions(&self) -> bool {
        self.has_expressions
    }

    /// The policies, in order.
    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    /// The namespaces that no policy touches.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }

    /// Whether any policy can reach a Pod's `managedFields`. They take as long to parse as all the rest.
    pub fn reads_managed_fields(&self) -> bool {
        self.reads_managed_fields
    }

    /// Changes a manifest's Pod as the other products' webhooks that policies know of would have by now, and names those
    /// that changed it.
    pub(crate) fn imitate_webhooks(&self, pod: &mut Value, namespace: &Namespace) -> Vec<&'static str> {
        let mut subject = Subject::new(Cow::Owned(pod.take()));
        let mut schemes = Vec::new();
        for feature in self.policies.iter().flat_map(|policy| &policy.parts.features) {
            schemes.extend(feature.settings.imitate_webhooks(&mut subject, namespace));
        }
        (*pod, _) = subject.finish();
        schemes
    }

    /// The policy of a name.
    pub fn named(&self, name: &str) -> Option<&Policy> {
        self.policies
            .iter()
            .map(AsRef::as_ref)
            .find(|policy| policy.name() == name)
    }

    /// Why no policy at all applies to a Pod, if that is so.
    pub(crate) fn passes_over(&self, request: &Request<'_>, pod: PodView<'_>) -> Option<Mismatch<'static>> {
        if self.protected.contains(request.namespace) {
            return Some(Mismatch::Protected);
        }
        if is_mirror(request, pod) {
            return Some(Mismatch::Mirror);
        }
        None
    }

    /// The policies whose selectors may pass, in order. Without a Pod, only the namespace narrows them.
    pub(crate) fn candidates(&self, attributes: &Attributes<'_>, pod: Option<PodView<'_>>) -> Vec<&Policy> {
        self.shortlisted(attributes, pod)
            .into_iter()
            .map(AsRef::as_ref)
            .collect()
    }

    /// The enforcing policies that may act in the request's namespace.
    pub(crate) fn enforcing_in(&self, attributes: &Attributes<'_>) -> Vec<Arc<Policy>> {
        let shortlisted = self.shortlisted(attributes, None).into_iter();
        shortlisted.filter(|policy| policy.is_enforced()).cloned().collect()
    }

    fn shortlisted(&self, attributes: &Attributes<'_>, pod: Option<PodView<'_>>) -> Vec<&Arc<Policy>> {
        let by_namespace = match attributes.namespace_error {
            None => self.by_namespace.candidates(attributes.namespace.labels()),
            Some(_) => vec![true; self.policies.len()],
        };
        // For an update, the stored Pod's labels can count too.
        let pod = pod.filter(|_| !matches!(attributes.request.change, Change::Update(_)));
        let by_pod = pod.map(|pod| self.by_pod.candidates(attributes.trusted(pod).labels()));
        let mut candidates = Vec::new();
        for (position, policy) in self.policies.iter().enumerate() {
            if by_namespace[position] && by_pod.as_ref().is_none_or(|by_pod| by_pod[position]) {
                candidates.push(policy);
            }
        }
        candidates
    }
}

/// Whether a kubelet made the Pod for a static one. Anyone can write the annotation, so that alone is no proof.
fn is_mirror(request: &Request<'_>, pod: PodView<'_>) -> bool {
    if !matches!(request.change, Change::Create) || pod.annotation(MIRROR_ANNOTATION).is_none() {
        return false;
    }
    match request.origin {
        Origin::Requested(user) => user.is_node(),
        Origin::Expected(_) => false,
        Origin::Existing => pod.metadata()["ownerReferences"][0]["kind"] == "Node",
    }
}
