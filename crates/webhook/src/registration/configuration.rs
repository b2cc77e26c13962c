//! What a webhook configuration should hold.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Error, entry::Entry, owned::Shape};
use crate::{
    callers::{Token, has_form_of_token, with_token},
    installation::Installation,
    trust::Published,
};

/// What every entry needs to reach a replica and be answered.
#[derive(Default)]
pub(super) struct Access {
    pub(super) bundle: String,
    /// `None` for bare paths.
    pub(super) token: Option<Token>,
}

/// One configuration's entries.
pub(super) struct Configuration<'a> {
    pub(super) installation: &'a Installation,
    pub(super) entries: &'a [Entry],
    pub(super) access: &'a Access,
    /// Only a mutating configuration has this.
    pub(super) reinvocation: Reinvocation,
}

/// Whether the API server calls again after another webhook has changed the object.
#[derive(Clone, Copy, Serialize)]
pub(super) enum Reinvocation {
    IfNeeded,
    Never,
}

/// The name and namespace selector of a webhook as it is stored.
type StoredSelector<'a> = (&'a str, Option<&'a LabelSelector>);

impl Configuration<'_> {
    fn webhooks<W: DeserializeOwned>(&self, stored: &[StoredSelector<'_>]) -> Result<Option<Vec<W>>, Error> {
        // The API server stores an empty list as none.
        if self.entries.is_empty() {
            return Ok(None);
        }
        let mut webhooks = Vec::new();
        for entry in self.entries {
            webhooks.push(serde_json::from_value(self.webhook(entry, stored))?);
        }
        Ok(Some(webhooks))
    }

    /// Spells out every default, so that what the API server stores compares equal.
    fn webhook(&self, entry: &Entry, stored: &[StoredSelector<'_>]) -> Value {
        let mut client_config = self
            .installation
            .client_config(&with_token(&entry.path, self.access.token.as_ref()));
        client_config["caBundle"] = json!(ByteString(self.access.bundle.clone().into()));
        let default_timeout = self.installation.options.webhook_timeout.as_secs();
        let mut webhook = json!({
            "name": entry.name,
            "clientConfig": client_config,
            "rules": entry.rules,
            "namespaceSelector": namespace_selector(entry, stored),
            "objectSelector": entry.object_selector,
            "matchPolicy": "Equivalent",
            "failurePolicy": if entry.fails_closed { "Fail" } else { "Ignore" },
            "timeoutSeconds": entry.timeout_seconds.unwrap_or(default_timeout),
            "sideEffects": "None",
            "reinvocationPolicy": self.reinvocation,
            "admissionReviewVersions": ["v1"],
        });
        if !entry.conditions.is_empty() {
            let conditions = entry.conditions.iter();
            webhook["matchConditions"] = conditions
                .map(|(name, cel)| json!({"name": name, "expression": cel}))
                .collect();
        }
        webhook
    }
}

/// The stored selector, if that is as good as ours.
fn namespace_selector<'a>(entry: &'a Entry, stored: &[StoredSelector<'a>]) -> &'a LabelSelector {
    for (name, selector) in stored {
        if let Some(selector) = selector
            && *name == entry.name
            && tolerates(&entry.namespace_selector, selector)
        {
            return selector;
        }
    }
    &entry.namespace_selector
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
        object.webhooks = self.webhooks(&stored.collect::<Vec<_>>())?;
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
        object.webhooks = self.webhooks(&stored.collect::<Vec<_>>())?;
        Ok(())
    }
}

/// What the entries of stored configurations trust, and whether any has a bare path.
pub(super) fn read_access(
    mutating: Option<MutatingWebhookConfiguration>,
    validating: Option<ValidatingWebhookConfiguration>,
) -> (Published, bool) {
    let mut client_configs = Vec::new();
    for webhook in mutating.and_then(|stored| stored.webhooks).unwrap_or_default() {
        client_configs.push(webhook.client_config);
    }
    for webhook in validating.and_then(|stored| stored.webhooks).unwrap_or_default() {
        client_configs.push(webhook.client_config);
    }
    let mut published = Published::default();
    let mut is_any_bare = false;
    for client_config in client_configs {
        let path = client_config
            .url
            .or(client_config.service.and_then(|service| service.path));
        is_any_bare |= !path
            .unwrap_or_default()
            .rsplit('/')
            .next()
            .is_some_and(has_form_of_token);
        let bundle = client_config.ca_bundle.unwrap_or_default();
        published.0.insert(String::from_utf8_lossy(&bundle.0).into_owned());
    }
    (published, is_any_bare)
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
