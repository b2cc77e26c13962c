//! Which Pods a policy needs no call for, and so lets through while every replica is down.

use podusher_api::Operator;
use serde_json::Value;

use super::{
    Policy,
    exemption::{EVERYTHING, Exemption},
    in_tree,
};
use crate::{
    model::{
        objects::Namespace,
        request::{Origin, User},
        selector::Selector,
    },
    review::settled::Settled,
    subject::pod::PodView,
};

/// Why the API server cannot stand in for the webhook, for one policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// An outage refuses none of its Pods anyway.
    FailsOpen,
    /// Only the engine can do what it asks. The text says why, and follows "since".
    NeedsWebhook(&'static str),
}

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
    /// The new Pods in which the validating webhook would plainly find nothing. `None` if only a call can tell.
    pub fn settled(&self) -> Option<Settled> {
        let validates_by_rules = self.parts.rules.iter().any(|rule| rule.needs().validation);
        // An unenforced policy also reports what the mutating webhook would have done.
        if !self.is_enforced() || !self.is_all_known() || validates_by_rules {
            return None;
        }
        let mut settled = Settled::default();
        for feature in &self.parts.features {
            settled = settled.joined(&(feature.settled)(feature)?)?;
        }
        match self.scheduler() {
            Some(scheduler) if self.can_stand_by() => settled.joined(&scheduler.settled_under_standby()),
            _ => Some(settled),
        }
    }

    /// Whether its features and rules are all that can refuse a Pod, on this replica and on a newer one.
    fn is_all_known(&self) -> bool {
        self.problems.is_empty() && self.unknown_keys.is_empty() && self.parts.conditions.is_empty()
    }

    /// Whether a standby could serve it. `None` unless it asks for one.
    pub fn standby(&self) -> Option<Result<(), Obstacle>> {
        self.standby
    }

    pub(crate) fn can_stand_by(&self) -> bool {
        self.standby == Some(Ok(()))
    }

    pub(super) fn ask_for_standby(&mut self) {
        self.standby = Some(self.check_standby());
        if self.can_stand_by() {
            // The mutating webhook may fail open, so its work must be checked.
            self.needs.validation |= self.needs.mutation;
        }
    }

    fn check_standby(&self) -> Result<(), Obstacle> {
        if !self.fails_closed() {
            return Err(Obstacle::FailsOpen);
        }
        let lacks_fills = self
            .parts
            .features
            .iter()
            .any(|feature| (feature.fills)(feature).is_none());
        let cause = if !self.problems.is_empty() {
            "it does not compile"
        } else if !self.unknown_keys.is_empty() {
            "it has a key that this version does not know"
        } else if self.has_expressions() {
            "it has rules or matchConditions"
        } else if self.networks().is_some() {
            "networkResources must look networks up"
        } else if self.needs.early {
            "it is early"
        } else if lacks_fills || self.settled().is_none() {
            "a resourceRegex or its allowances are too intricate for the API server"
        } else {
            return Ok(());
        };
        Err(Obstacle::NeedsWebhook(cause))
    }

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
            let requests = in_tree::fits_requester(exemption);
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
            && (self.needs.mutation || self.needs.validation)
            && self.selectors().is_some_and(|(namespaces, _)| selects(namespaces))
            && !self.lasting_exemptions().iter().any(spares_all)
    }

    /// Whether it would refuse this Pod there, likewise.
    pub fn outage_blocks(&self, namespace: &Namespace, pod: &Value, user: &User) -> bool {
        let pod = PodView::new(pod);
        let name = namespace.label(Namespace::NAME_LABEL).unwrap_or_default();
        let spares_it = |exemption: &Exemption| {
            self.is_lasting(exemption)
                && exemption.fits_pod_in(pod, name, namespace)
                && exemption.fits_requester(Origin::Requested(user))
        };
        self.outage_reaches(namespace)
            && self
                .selectors()
                .is_some_and(|(_, pods)| pods.matches(|key| pod.label(key)))
            && self.needs.only_pods_with.as_ref().is_none_or(|marks| marks.are_on(pod))
            && !self.parts.exemptions.iter().any(spares_it)
    }
}
