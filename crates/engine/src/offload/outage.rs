//! Which Pods a policy needs no call for, and so lets through while every replica is down.

use podusher_api::Operator;
use serde_json::Value;

use super::selection;
use crate::{
    model::exemption::{EVERYTHING, Exemption},
    model::{objects::Namespace, review::Origin, selector::Selector, user::User},
    policy::Policy,
    review::needs::Phase,
    subject::pod::PodView,
};

/// An exemption that the API server can apply by itself: it never expires, lifts all that its policy does, and tests
/// nothing that a Pod's author chooses freely.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastingExemption {
    /// Where it holds.
    pub namespaces: Selector,
    /// CEL that holds for the requests that it covers there. `None` if it covers all.
    pub requests: Option<String>,
}

impl Policy {
    /// Its exemptions for which no call is needed.
    pub fn lasting_exemptions(&self) -> Vec<LastingExemption> {
        let mut all = Vec::new();
        for exemption in self
            .parts
            .exemptions
            .iter()
            .filter(|exemption| self.is_lasting(exemption))
        {
            let mut namespaces = exemption.namespace_selector.clone();
            let requests = selection::fits_requester(exemption);
            if let (None, Some(names)) = (&requests, &exemption.source.namespaces) {
                namespaces.require(Namespace::NAME_LABEL, Operator::In, names);
            }
            all.push(LastingExemption { namespaces, requests });
        }
        all
    }

    fn is_lasting(&self, exemption: &Exemption) -> bool {
        let lifts_each_part = self.is_all_known() && self.part_names().all(|part| exemption.lifts(part));
        let source = &exemption.source;
        (exemption.lifts(EVERYTHING) || lifts_each_part)
            && source.expires.is_none()
            && source.images.is_none()
            && source.pod_selector.is_none()
    }

    /// Whether an outage can refuse any new Pod in a namespace that is not protected, were there no standby.
    pub fn outage_reaches(&self, namespace: &Namespace) -> bool {
        let selects = |selector: &Selector| selector.matches(|key| namespace.label(key));
        let spares_all = |exemption: &LastingExemption| exemption.requests.is_none() && selects(&exemption.namespaces);
        self.fails_closed()
            && (self.needs().mutates() || self.needs().has_phase(Phase::Validate))
            && self.selectors().is_some_and(|(namespaces, _)| selects(namespaces))
            && !self.lasting_exemptions().iter().any(spares_all)
    }

    /// Whether an outage refuses even the Pods that plainly meet it, unless a standby serves it.
    pub fn outage_blocks_ordinary_pods(&self) -> bool {
        self.needs().only_pods_with.is_none() && (self.needs().mutates() || self.settled().is_none())
    }

    /// Whether an outage would refuse this Pod in that namespace, were there no standby.
    pub fn outage_blocks(&self, namespace: &Namespace, pod: &Value, user: &User) -> bool {
        let pod = PodView::new(pod);
        let name = namespace.label(Namespace::NAME_LABEL).unwrap_or_default();
        let spares_it = |exemption: &Exemption| {
            self.is_lasting(exemption)
                && exemption.fits_pod_in(pod, name, namespace)
                && exemption.fits_requester(&Origin::Requested(user.clone()))
        };
        self.outage_reaches(namespace)
            && self
                .selectors()
                .is_some_and(|(_, pods)| pods.matches(|key| pod.label(key)))
            && self.needs().admits_marks_of(pod)
            && !self.exemptions().any(spares_it)
    }
}
