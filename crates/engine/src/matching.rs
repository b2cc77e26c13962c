//! Which policies apply to a Pod, and under which exemptions.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    Facts, Finding, Mismatch, Missing, Namespace, Policy, Problem, Request,
    exemption::Exemption,
    facts::{FactKey, Lookup},
    pod,
};

/// A policy that matches the Pod.
pub(crate) struct Matched<'a> {
    pub(crate) policy: &'a Policy,
    /// The exemptions whose conditions hold, images apart.
    pub(crate) exemptions: Vec<&'a Exemption>,
}

impl Matched<'_> {
    pub(crate) fn lifts_container(&self, feature: &str, image: &str) -> bool {
        self.exemptions.iter().any(|exemption| exemption.lifts(feature) && exemption.fits_image(image))
    }

    pub(crate) fn lifts_pod(&self, feature: &str, pod: &Value) -> bool {
        self.exemptions.iter().any(|exemption| exemption.lifts(feature))
            && pod::containers(pod).all(|container| self.lifts_container(feature, container.image()))
    }
}

/// A request, with the facts about its namespace settled.
pub(crate) struct Scene<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) facts: &'a Facts,
    /// Has only its name if it is absent, or could not be read.
    pub(crate) namespace: Cow<'a, Namespace>,
    unreadable: Option<String>,
}

impl<'a> Scene<'a> {
    pub(crate) fn new(request: Request<'a>, facts: &'a Facts) -> Result<Self, Missing> {
        let (mut missing, known) = (Missing::default(), facts.namespaces.get(request.namespace));
        let bare = || Cow::Owned(Namespace::bare(request.namespace));
        let (namespace, unreadable) = match missing.require(known, || FactKey::Namespace(request.namespace.to_owned()))
        {
            Lookup::Found(namespace) => (Cow::Borrowed(namespace), None),
            Lookup::Failed(reason) => (bare(), Some(reason)),
            Lookup::Absent | Lookup::Pending => (bare(), None),
        };
        missing.or(Self { request, facts, namespace, unreadable })
    }

    /// Why a policy certainly does not match.
    pub(crate) fn mismatch<'p>(&self, policy: &'p Policy, pod: &Value) -> Option<Mismatch<'p>> {
        let Some((namespaces, pods)) = policy.selectors() else { return Some(Mismatch::BrokenSelector) };
        let by_namespace =
            namespaces.failing_key(|key| self.namespace.label(key)).filter(|_| self.unreadable.is_none());
        let by_pod = || pods.failing_key(|key| pod::label(self.request.trusted(pod), key));
        by_namespace.map(Mismatch::NamespaceLabel).or_else(|| by_pod().map(Mismatch::PodLabel))
    }

    /// Matches a policy. One that may match but cannot be evaluated adds a finding instead.
    pub(crate) fn select<'p>(
        &self,
        policy: &'p Policy,
        pod: &Value,
        findings: &mut Vec<Finding>,
    ) -> Option<Matched<'p>> {
        if self.mismatch(policy, pod).is_some() {
            return None;
        }
        if let Some(reason) = self.unreadable.as_ref().filter(|_| policy.reads_namespace()) {
            findings.push(policy.failure("", reason));
            return None;
        }
        let (namespace, trusted) = (&*self.namespace, self.request.trusted(pod));
        let holds = |exemption: &&Exemption| {
            exemption.fits(&self.request, namespace, trusted) && exemption.fits_requester(&self.request)
        };
        let matched = Matched { policy, exemptions: policy.exemptions.iter().filter(holds).collect() };
        if policy.problems.is_empty() {
            return Some(matched);
        }
        if !matched.lifts_pod("*", pod) {
            findings.push(policy.failure("", &format!("it does not compile: {}", Problem::summary(&policy.problems))));
        }
        None
    }
}
