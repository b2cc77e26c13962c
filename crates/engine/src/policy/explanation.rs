//! A policy in plain words, for the tenants of one namespace. It shows nothing of any other.

use jiff::Timestamp;
use podusher_api::{ExemptionState, ExplainedExemption, Explanation};

use super::{Policy, objects::Exemptions, snapshot::Snapshot};
use crate::model::{exemption::Exemption, objects::Namespace};

impl Snapshot {
    /// Each policy that selects a namespace.
    pub fn explain(&self, namespace: &Namespace, objects: &Exemptions, now: Timestamp) -> Vec<Explanation> {
        let name = namespace.label(Namespace::NAME_LABEL).unwrap_or_default();
        let mut explanations = Vec::new();
        for policy in self
            .policies()
            .iter()
            .filter(|policy| policy.selects(namespace) && !self.protected().contains(name))
        {
            let mut explanation = policy.explain();
            for own in policy
                .exemptions()
                .filter(|own| own.reaches(namespace) && !own.has_expired(now))
            {
                explanation
                    .exemptions
                    .push(explain(policy, own, (ExemptionState::InForce, None)));
            }
            for object in objects
                .in_namespace(name)
                .iter()
                .filter(|object| object.policy() == Some(policy.name()))
            {
                explanation
                    .exemptions
                    .push(explain(policy, object, objects.state_of(object, self, now)));
            }
            explanations.push(explanation);
        }
        explanations
    }
}

impl Policy {
    fn explain(&self) -> Explanation {
        let parts = &self.parts;
        let mut requirements = Vec::new();
        if !self.problems().is_empty() {
            requirements.push("It is invalid, and its administrator must mend it.".to_owned());
        }
        if !parts.conditions.is_empty() || self.selectors().is_some_and(|(_, pods)| !pods.selects_everything()) {
            requirements.push("It applies only to some Pods.".to_owned());
        }
        for feature in parts.features.iter().rev() {
            requirements.push(format!("{}: {}", feature.name, feature.settings.explain()));
        }
        for rule in &parts.rules {
            requirements.push(format!("{}: {}", rule.name, rule.explain()));
        }
        let grants = parts.grants.as_ref().map(|grants| grants.source.clone());
        let names = grants.iter().flat_map(|grants| &grants.params);
        Explanation {
            policy: self.name().to_owned(),
            mode: self.mode(),
            requirements,
            params: names.map(|name| (name.clone(), parts.params[name].clone())).collect(),
            grants,
            exemptions: Vec::new(),
            help: self.help.as_deref().map(str::to_owned),
        }
    }
}

fn explain(
    policy: &Policy,
    exemption: &Exemption,
    (state, message): (ExemptionState, Option<String>),
) -> ExplainedExemption {
    let mut words = vec![match (state, exemption.source.expires) {
        (ExemptionState::InForce, Some(expires)) => format!("in force until {expires}"),
        (ExemptionState::InForce, None) => "in force".to_owned(),
        (ExemptionState::Expired, _) => "expired".to_owned(),
        (ExemptionState::Void, _) => "void".to_owned(),
    }];
    words.extend(message);
    if !exemption.is_by_namespace_alone() {
        words.push("for some Pods or users only".to_owned());
    }
    // Only the parameters that can be granted are for tenants to read.
    let mut terms = exemption.terms().clone();
    if let Some(params) = &mut terms.params {
        params.retain(|name, _| {
            policy
                .parts
                .grants
                .as_ref()
                .is_some_and(|grants| grants.source.params.contains(name))
        });
    }
    ExplainedExemption {
        name: exemption.name().to_owned(),
        terms,
        state: words.join("; "),
    }
}
