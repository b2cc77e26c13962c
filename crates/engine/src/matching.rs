//! Which policies apply to a Pod, and under which exemptions.

use serde_json::Value;

use crate::{
    Facts, Finding, Missing, Namespace, Policy, Problem, Request,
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
    stored: Option<&'a Namespace>,
    /// Stands in for a namespace that is absent or could not be read.
    bare: Option<Namespace>,
    unreadable: Option<String>,
}

impl<'a> Scene<'a> {
    pub(crate) fn new(request: Request<'a>, facts: &'a Facts) -> Result<Self, Missing> {
        let mut missing = Missing::default();
        let known = facts.namespaces.get(request.namespace);
        let (stored, unreadable) = match missing.require(known, || FactKey::Namespace(request.namespace.to_owned())) {
            Lookup::Found(namespace) => (Some(namespace), None),
            Lookup::Failed(reason) => (None, Some(reason)),
            Lookup::Absent | Lookup::Pending => (None, None),
        };
        let bare = stored.is_none().then(|| Namespace::bare(request.namespace));
        missing.or(Self { request, facts, stored, bare, unreadable })
    }

    /// Matches a policy. One that may match but cannot be evaluated adds a finding instead.
    pub(crate) fn select<'p>(
        &self,
        policy: &'p Policy,
        pod: &Value,
        findings: &mut Vec<Finding>,
    ) -> Option<Matched<'p>> {
        let namespace = self.stored.or(self.bare.as_ref())?;
        let (namespaces, pods) = policy.selectors()?;
        let trusted = self.request.trusted(pod);
        if let Some(reason) = &self.unreadable
            && (!namespaces.selects_everything() || policy.exemptions.iter().any(Exemption::needs_namespace))
        {
            findings.extend(pods.matches(|key| pod::label(trusted, key)).then(|| policy.failure("", reason)));
            return None;
        }
        if !namespaces.matches(|key| namespace.label(key)) || !pods.matches(|key| pod::label(trusted, key)) {
            return None;
        }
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
