//! Writes an entry for each hook whose kind is installed, and keeps each CRD's conversion pointing here.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    ByteString, api::admissionregistration::v1::RuleWithOperations,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement,
};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use podusher_client::describe;
use podusher_webhook::{Entries, Entry, Host};
use serde_json::{Value, json};

use crate::{
    discovery::{Discovery, resource_name},
    watches::{FailurePolicy, Hook, Purpose},
};

/// The plural of each hook's kind, by the hook's path. A kind that goes away keeps its entry, so that it is
/// guarded from the moment that it is back.
type Plurals<'a> = BTreeMap<&'a str, String>;

pub async fn keep(host: &Host, hooks: &[Hook]) -> String {
    let (mut plurals, mut published, mut troubles) = (Plurals::new(), None, BTreeMap::new());
    loop {
        let mut unsure = false;
        for hook in hooks {
            let path = hook.settings.path.as_str();
            let outcome = follow(host, hook, &mut plurals).await;
            if outcome.is_err() && !plurals.contains_key(path) {
                // One broken API must not keep the other hooks unregistered.
                match registered_plural(host, hook).await {
                    Ok(plural) => plurals.extend(plural.map(|plural| (path, plural))),
                    Err(_) => unsure = true,
                }
            }
            let trouble = outcome.map_or_else(
                |error| Some(describe(&error)),
                |installed| (!installed).then(|| "waiting for its kind to be installed".into()),
            );
            if troubles.insert(path, trouble.clone()).flatten() != trouble {
                tracing::warn!(
                    path,
                    kind = hook.kind,
                    state = trouble.as_deref().unwrap_or("registered"),
                    "a hook's state has changed"
                );
            }
        }
        // An error must not pass for a missing kind, or a restart would drop an entry.
        if !unsure && published.replace(plurals.len()) != Some(plurals.len()) {
            host.set_entries(Some(entries(host, hooks, &plurals)));
        }
        tokio::time::sleep((host.options.ca_lifetime / 60).min(Duration::from_secs(2))).await;
    }
}

/// Returns whether the hook's kind is installed.
async fn follow<'a>(host: &Host, hook: &'a Hook, plurals: &mut Plurals<'a>) -> kube::Result<bool> {
    let path = hook.settings.path.as_str();
    if !plurals.contains_key(path) {
        let discovery = Discovery::fetch(&host.client, hook).await?;
        if let Some(plural) = discovery.plural_of(&hook.kind) {
            plurals.insert(path, plural.to_owned());
        }
    }
    match (plurals.get(path), host.ca_bundle()) {
        (Some(plural), Some(bundle)) if hook.purpose == Purpose::Conversion && host.leads() => {
            keep_conversion(host, &format!("{plural}.{}", hook.group), path, bundle).await
        }
        (plural, _) => Ok(plural.is_some()),
    }
}

/// How an entry's name starts. A later run finds the entry by it.
fn entry_prefix(hook: &Hook) -> String {
    format!("{}-", hook.kind.to_lowercase())
}

/// The plural in the entry that an earlier run wrote for the hook's kind, if it wrote one.
async fn registered_plural(host: &Host, hook: &Hook) -> kube::Result<Option<String>> {
    let kind = if hook.purpose == Purpose::Mutating {
        "mutating"
    } else {
        "validating"
    };
    let path = format!(
        "/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{}",
        host.name
    );
    let stored = podusher_client::get(&host.client, &path).await?.unwrap_or_default();
    Ok(plural_in(&stored, hook).map(str::to_owned))
}

fn plural_in<'a>(configuration: &'a Value, hook: &Hook) -> Option<&'a str> {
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

async fn keep_conversion(host: &Host, name: &str, path: &str, bundle: String) -> kube::Result<bool> {
    let api = Api::<CustomResourceDefinition>::all(host.client.clone());
    let Some(crd) = api.get_opt(name).await? else {
        return Ok(false);
    };
    let mut client = host.client_config(path);
    client["caBundle"] = json!(ByteString(bundle.into()));
    let wanted =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    if json!(crd.spec.conversion) != wanted {
        let mut patch =
            json!({"metadata": {"resourceVersion": crd.metadata.resource_version}, "spec": {"conversion": wanted}});
        let unused = if host.options.webhook_url.is_some() {
            "service"
        } else {
            "url"
        };
        patch["spec"]["conversion"]["webhook"]["clientConfig"][unused] = json!(null);
        api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        tracing::info!(crd = name, "updated a conversion");
    }
    Ok(true)
}

fn entries(host: &Host, hooks: &[Hook], plurals: &Plurals<'_>) -> Entries {
    let not_ours = LabelSelectorRequirement {
        key: "kubernetes.io/metadata.name".into(),
        operator: "NotIn".into(),
        values: Some(vec![host.namespace.clone()]),
    };
    let of = |purpose| {
        let registered = hooks
            .iter()
            .enumerate()
            .filter(move |(_, hook)| hook.purpose == purpose)
            .filter_map(|(index, hook)| {
                let settings = &hook.settings;
                Some(Entry {
                    name: format!("{}{}.{}.podusher.dev", entry_prefix(hook), index + 1, host.name),
                    path: settings.path.clone(),
                    rules: rules(hook, plurals.get(settings.path.as_str())?),
                    namespace_selector: settings.namespace_selector.with(Some(not_ours.clone())),
                    object_selector: settings.object_selector.with(None),
                    conditions: Vec::new(),
                    fails_closed: settings.failure_policy == FailurePolicy::Fail,
                    timeout_seconds: settings.timeout_seconds,
                })
            });
        registered.collect()
    };
    Entries {
        mutating: of(Purpose::Mutating),
        validating: of(Purpose::Validating),
        ..Entries::default()
    }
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

#[cfg(test)]
mod tests {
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
