//! Entries of the webhook configurations.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MatchCondition, MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhook,
        ValidatingWebhookConfiguration,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Error, owned::Shape};
use crate::Host;

/// The entries that a program wants in its two webhook configurations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// Comes back in [`Registered`](super::Registered) once the API server has had time to load these entries.
    pub version: u64,
    /// Whether to write them even if nobody can take the lead.
    pub urgent: bool,
    /// The mutating ones.
    pub mutating: Vec<Entry>,
    /// The validating ones.
    pub validating: Vec<Entry>,
}

/// When the API server calls one path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// A domain name of at least three parts. Clients see it in denials.
    pub name: String,
    /// The path to call.
    pub path: String,
    /// The resources and operations, as [`Entry::rule`] makes them.
    pub rules: Vec<RuleWithOperations>,
    /// Which namespaces.
    pub namespace_selector: LabelSelector,
    /// Which objects.
    pub object_selector: LabelSelector,
    /// Named CEL expressions that must all hold.
    pub conditions: Vec<(&'static str, String)>,
    /// Whether a request is refused when the call fails.
    pub fails_closed: bool,
    /// Overrides `--webhook-timeout`.
    pub timeout_seconds: Option<u64>,
}

impl Entry {
    /// A rule for one resource or subresource.
    pub fn rule(group: &str, version: &str, resource: &str, operations: &[&str]) -> RuleWithOperations {
        RuleWithOperations {
            api_groups: Some(vec![group.into()]),
            api_versions: Some(vec![version.into()]),
            resources: Some(vec![resource.into()]),
            operations: Some(operations.iter().map(|&operation| operation.into()).collect()),
            scope: Some("*".into()),
        }
    }
}

/// One configuration's entries.
pub(super) struct Configuration<'a> {
    pub(super) host: &'a Host,
    pub(super) entries: &'a [Entry],
    pub(super) bundle: &'a str,
}

impl Configuration<'_> {
    /// Spells out every default, so that what the API server stores compares equal.
    fn webhooks<W: DeserializeOwned>(
        &self,
        stored: &[(&str, Option<&LabelSelector>)],
    ) -> Result<Option<Vec<W>>, Error> {
        let webhook = |entry: &Entry| {
            let condition = |(name, expression): &(&str, String)| MatchCondition {
                name: (*name).into(),
                expression: expression.clone(),
            };
            let conditions: Vec<_> = entry.conditions.iter().map(condition).collect();
            let stored = stored
                .iter()
                .find(|(name, _)| *name == entry.name)
                .and_then(|(_, selector)| *selector);
            let mut client = self.host.client_config(&entry.path);
            client["caBundle"] = json!(ByteString(self.bundle.into()));
            serde_json::from_value(json!({
                "name": entry.name,
                "clientConfig": client,
                "rules": entry.rules,
                "namespaceSelector": stored.filter(|stored| tolerates(&entry.namespace_selector, stored)).unwrap_or(&entry.namespace_selector),
                "objectSelector": entry.object_selector,
                "matchConditions": Some(conditions).filter(|conditions| !conditions.is_empty()),
                "matchPolicy": "Equivalent",
                "failurePolicy": if entry.fails_closed { "Fail" } else { "Ignore" },
                "timeoutSeconds": entry.timeout_seconds.unwrap_or(self.host.options.webhook_timeout.as_secs()),
                "sideEffects": "None",
                "reinvocationPolicy": "IfNeeded",
                "admissionReviewVersions": ["v1"],
            }))
        };
        let webhooks = self.entries.iter().map(webhook).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(webhooks).filter(|webhooks| !webhooks.is_empty()))
    }
}

/// Whether a stored selector is ours, but for the terms that AKS adds to every webhook and would add again.
fn tolerates(wanted: &LabelSelector, stored: &LabelSelector) -> bool {
    fn own_terms(selector: &LabelSelector) -> Vec<&LabelSelectorRequirement> {
        selector
            .match_expressions
            .iter()
            .flatten()
            .filter(|term| !is_from_aks(term))
            .collect()
    }
    let keeps = |term| stored.match_expressions.iter().flatten().any(|kept| kept == term);
    wanted.match_labels == stored.match_labels
        && own_terms(wanted) == own_terms(stored)
        && wanted.match_expressions.iter().flatten().all(keeps)
}

fn is_from_aks(term: &LabelSelectorRequirement) -> bool {
    let values: Vec<_> = term.values.iter().flatten().map(String::as_str).collect();
    matches!(
        (term.key.as_str(), term.operator.as_str(), values.as_slice()),
        ("control-plane", "DoesNotExist", [])
            | ("control-plane", "NotIn", ["true"])
            | ("kubernetes.azure.com/managedby", "NotIn", ["aks"])
    )
}

impl Shape<MutatingWebhookConfiguration> for Configuration<'_> {
    fn mend(&self, object: &mut MutatingWebhookConfiguration) -> Result<(), Error> {
        let stored = object
            .webhooks
            .iter()
            .flatten()
            .map(|hook| (hook.name.as_str(), hook.namespace_selector.as_ref()));
        object.webhooks = self.webhooks::<MutatingWebhook>(&stored.collect::<Vec<_>>())?;
        Ok(())
    }
}

impl Shape<ValidatingWebhookConfiguration> for Configuration<'_> {
    fn mend(&self, object: &mut ValidatingWebhookConfiguration) -> Result<(), Error> {
        let stored = object
            .webhooks
            .iter()
            .flatten()
            .map(|hook| (hook.name.as_str(), hook.namespace_selector.as_ref()));
        object.webhooks = self.webhooks::<ValidatingWebhook>(&stored.collect::<Vec<_>>())?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_terms_of_aks_are_tolerated() {
        let selector = |terms| serde_json::from_value::<LabelSelector>(json!({"matchExpressions": terms})).unwrap();
        let ours = json!({"key": "team", "operator": "Exists"});
        let aks = json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
        let lookalike = json!({"key": "control-plane", "operator": "Exists"});
        let wanted = selector(json!([ours]));
        assert!(tolerates(&wanted, &selector(json!([ours, aks]))));
        assert!(!tolerates(&wanted, &selector(json!([aks]))));
        assert!(!tolerates(&wanted, &selector(json!([ours, lookalike]))));
        assert!(!tolerates(&selector(json!([ours, aks])), &wanted));
    }
}
