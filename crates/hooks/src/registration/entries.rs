//! The webhook entries that the hooks need.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::admissionregistration::v1::RuleWithOperations,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use podusher_webhook::{Entry, EntrySet};
use serde_json::Value;

use crate::{
    discovery::resource_name,
    hook::{FailurePolicy, Hook, Purpose, Selector},
};

/// The plural of each hook's kind, by the hook's path. A kind that goes away keeps its entry, so that it is
/// guarded from the moment that it is back.
pub type Plurals<'a> = BTreeMap<&'a str, String>;

/// A cluster cannot recover without these, so the operator's policies spare them too.
const PROTECTED: [&str; 2] = ["kube-node-lease", "kube-system"];
/// A selector cannot match by a prefix.
const NOT_OF_OPENSHIFT: &str = "!request.?namespace.orValue('').startsWith('openshift-')";

/// Where the entries are to be registered.
pub struct Site<'a> {
    pub server_name: &'a str,
    pub own_namespace: &'a str,
    pub is_openshift: bool,
}

/// An entry for each admission hook whose plural is known.
pub fn build(site: &Site<'_>, hooks: &[Hook], plurals: &Plurals<'_>) -> EntrySet {
    let mut entries = EntrySet::default();
    for (index, hook) in hooks.iter().enumerate() {
        let settings = &hook.settings;
        let list = match hook.purpose {
            Purpose::Mutating => &mut entries.mutating,
            Purpose::Validating => &mut entries.validating,
            Purpose::Conversion => continue,
        };
        let Some(plural) = plurals.get(settings.path.as_str()) else {
            continue;
        };
        let mut conditions = Vec::new();
        if site.is_openshift && settings.namespace_selector.is_none() {
            conditions.push(("not-protected", NOT_OF_OPENSHIFT.to_owned()));
        }
        list.push(Entry {
            name: format!("{}{}.{}.podusher.dev", entry_prefix(hook), index + 1, site.server_name),
            path: settings.path.clone(),
            rules: rules(hook, plural),
            namespace_selector: namespaces(settings.namespace_selector.as_ref(), site),
            object_selector: settings.object_selector.with(None),
            conditions,
            fails_closed: settings.failure_policy == FailurePolicy::Fail,
            timeout_seconds: settings.timeout_seconds,
        });
    }
    entries
}

fn namespaces(own: Option<&Selector>, site: &Site<'_>) -> LabelSelector {
    // A hook that covered this namespace could keep its own server from starting.
    let mut spared = vec![site.own_namespace.to_owned()];
    if own.is_none() {
        spared.extend(PROTECTED.map(str::to_owned));
    }
    let not_spared = LabelSelectorRequirement {
        key: "kubernetes.io/metadata.name".into(),
        operator: "NotIn".into(),
        values: Some(spared),
    };
    own.unwrap_or(&Selector::default()).with(Some(not_spared))
}

fn rules(hook: &Hook, plural: &str) -> Vec<RuleWithOperations> {
    let operations = hook.settings.operations();
    let mut rules = Vec::new();
    for subresource in hook.settings.subresources() {
        rules.push(Entry::rule(
            &hook.group,
            &hook.version,
            &resource_name(plural, subresource),
            &operations,
        ));
    }
    rules
}

/// How an entry's name starts. A later run finds the entry by it.
fn entry_prefix(hook: &Hook) -> String {
    format!("{}-", hook.kind.to_lowercase())
}

/// The plural in a stored configuration's entry for the hook's kind.
pub fn plural_in<'a>(configuration: &'a Value, hook: &Hook) -> Option<&'a str> {
    let prefix = entry_prefix(hook);
    for entry in configuration["webhooks"].as_array()? {
        let name = entry["name"].as_str().unwrap_or_default();
        let rule = &entry["rules"][0];
        if name.starts_with(&prefix) && rule["apiGroups"][0] == hook.group {
            // The rule may be for a subresource, as in `pods/exec`.
            return rule["resources"][0].as_str()?.split('/').next();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hook(kind: &str, subresources: &Value) -> Hook {
        let settings = serde_json::from_value(json!({"subresources": subresources})).unwrap();
        Hook {
            group: String::new(),
            version: "v1".into(),
            kind: kind.into(),
            purpose: Purpose::Validating,
            settings,
        }
    }

    #[test]
    fn a_hook_covers_just_what_it_lists() {
        let rule = |resource| Entry::rule("", "v1", resource, &["CREATE", "UPDATE"]);
        assert_eq!(rules(&hook("Pod", &Value::Null), "pods"), [rule("pods")]);
        assert_eq!(rules(&hook("Pod", &json!(["status"])), "pods"), [rule("pods/status")]);
        assert_eq!(
            rules(&hook("Pod", &json!(["status", ""])), "pods"),
            [rule("pods/status"), rule("pods")]
        );
    }

    #[test]
    fn the_plural_is_read_back_without_its_subresource() {
        for subresources in [Value::Null, json!(["exec"]), json!(["status", ""])] {
            let pods = hook("Pod", &subresources);
            let stored = json!({"webhooks": [{"name": "pod-1.hooks.podusher.dev", "rules": rules(&pods, "pods")}]});
            assert_eq!(plural_in(&stored, &pods), Some("pods"));
            assert_eq!(plural_in(&stored, &hook("Service", &subresources)), None);
        }
    }
}
