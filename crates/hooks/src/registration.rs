//! Writes an entry for each hook whose kind is installed, and keeps each CRD's conversion pointing here.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    ByteString, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement,
};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use podusher_client::describe;
use podusher_webhook::{Entries, Entry, Host};
use serde_json::json;

use crate::watches::{FailurePolicy, Hook, Purpose};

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
        let root = if hook.group.is_empty() { "api" } else { "apis" };
        let served =
            podusher_client::get(&host.client, &format!("/{root}/{}", hook.api_version())).await?.unwrap_or_default();
        let of_kind =
            served["resources"].as_array().into_iter().flatten().filter(|resource| resource["kind"] == hook.kind);
        let plural = of_kind.filter_map(|resource| resource["name"].as_str()).find(|name| !name.contains('/'));
        plurals.extend(plural.map(|plural| (path, plural.to_owned())));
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
    let kind = if hook.purpose == Purpose::Mutating { "mutating" } else { "validating" };
    let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{}", host.name);
    let stored = podusher_client::get(&host.client, &path).await?.unwrap_or_default();
    let prefix = entry_prefix(hook);
    let entry = stored["webhooks"].as_array().into_iter().flatten().find(|entry| {
        entry["name"].as_str().is_some_and(|name| name.starts_with(&prefix))
            && entry["rules"][0]["apiGroups"][0] == hook.group
    });
    Ok(entry.and_then(|entry| entry["rules"][0]["resources"][0].as_str()).map(str::to_owned))
}

async fn keep_conversion(host: &Host, name: &str, path: &str, bundle: String) -> kube::Result<bool> {
    let api = Api::<CustomResourceDefinition>::all(host.client.clone());
    let Some(crd) = api.get_opt(name).await? else { return Ok(false) };
    let mut client = host.client_config(path);
    client["caBundle"] = json!(ByteString(bundle.into()));
    let wanted =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    if json!(crd.spec.conversion) != wanted {
        let mut patch =
            json!({"metadata": {"resourceVersion": crd.metadata.resource_version}, "spec": {"conversion": wanted}});
        let unused = if host.options.webhook_url.is_some() { "service" } else { "url" };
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
        let registered =
            hooks.iter().enumerate().filter(move |(_, hook)| hook.purpose == purpose).filter_map(|(index, hook)| {
                let settings = &hook.settings;
                let operations = settings
                    .operations
                    .as_ref()
                    .map_or(vec!["CREATE", "UPDATE"], |all| all.iter().map(String::as_str).collect());
                Some(Entry {
                    name: format!("{}{}.{}.podusher.dev", entry_prefix(hook), index + 1, host.name),
                    path: settings.path.clone(),
                    rules: vec![Entry::rule(
                        &hook.group,
                        &hook.version,
                        plurals.get(settings.path.as_str())?,
                        &operations,
                    )],
                    namespace_selector: settings.namespace_selector.with(Some(not_ours.clone())),
                    object_selector: settings.object_selector.with(None),
                    conditions: Vec::new(),
                    fails_closed: settings.failure_policy == FailurePolicy::Fail,
                    timeout_seconds: settings.timeout_seconds,
                })
            });
        registered.collect()
    };
    Entries { mutating: of(Purpose::Mutating), validating: of(Purpose::Validating), ..Entries::default() }
}
