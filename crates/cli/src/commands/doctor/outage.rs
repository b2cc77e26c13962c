//! What would be refused if every replica were down.
//!
//! The verdict on a namespace comes from the webhook entries that the API server has, since those are what it would go by.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::{
    api::{apps::v1::DaemonSet, core::v1},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::core::{Selector, SelectorExt};
use podusher_engine::{Namespace, Policy, Templates, items, offload::conditions::IS_CONTROLLER, text};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Cluster, StoredPolicy, explain, protected_namespaces};

const MAX_NAMES: usize = 10;

const EVERY_POD: &str = "every new Pod";
const SELECTED_PODS: &str = "the new Pods that a podSelector selects";
const DOUBTFUL_PODS: &str = "new Pods that may break a guard, or that name a network";
const TENANT_UPDATES: &str = "tenants' updates of what rules and schemes check";

/// What a failed call refuses, by the first word of its entry's name.
const OTHER_REQUESTS: [(&str, &str); 7] = [
    ("all-updates", "every update of a Pod, controllers' too"),
    ("updates", "updates of what guards and rules check"),
    ("tenant-updates", TENANT_UPDATES),
    ("resizes", "resizes"),
    ("tenant-resizes", "tenants' resizes"),
    ("claims", "claims that may break a guard"),
    ("sources", "ConfigMaps and Secrets with a guarded key"),
];

/// The namespaces in which an outage would do the same.
pub struct Verdict {
    pub namespaces: Vec<String>,
    pub detail: String,
    pub warnings: Vec<String>,
}

/// A webhook entry that fails closed.
struct Entry {
    namespaces: Selector,
    blocks: Vec<&'static str>,
}

/// `entries` are those of all our configurations, as JSON.
pub async fn forecast(cluster: &Cluster, stored: &[StoredPolicy], entries: &[Value]) -> Result<Vec<Verdict>> {
    let closed = entries.iter().filter(|entry| entry["failurePolicy"] != "Ignore");
    let entries = closed.map(Entry::new).collect::<Result<Vec<_>>>()?;
    let policies = stored.iter().map(Exposed::new).collect::<Result<Vec<_>>>()?;
    let agents = on_host_network(cluster).await;
    let protected = protected_namespaces(cluster).await?;

    let mut verdicts = BTreeMap::<_, (Vec<_>, BTreeSet<_>)>::new();
    let mut listed = cluster.stream(&cluster.all::<v1::Namespace>(), "");
    while let Some(object) = listed.next::<Value>().await? {
        let name = text(&object["metadata"]["name"]);
        if protected.contains(name) {
            continue;
        }
        let (namespace, labels) = (
            Namespace::new(&object),
            BTreeMap::deserialize(&object["metadata"]["labels"])?,
        );
        let mut blocked = Vec::new();
        for entry in entries.iter().filter(|entry| entry.namespaces.matches(&labels)) {
            blocked.extend(&entry.blocks);
        }
        let mut warnings = Vec::new();
        for exposed in policies
            .iter()
            .filter(|exposed| exposed.policy.outage_reaches(&namespace))
        {
            blocked.extend(exposed.blocks);
            warnings.extend(exposed.warnings.iter().cloned());
            let in_namespace = agents
                .iter()
                .flatten()
                .filter(|agent| agent["metadata"]["namespace"] == name);
            warnings.extend(in_namespace.filter_map(|agent| warn_if_blocked(&exposed.policy, &namespace, agent)));
        }
        if !blocked.is_empty()
            && let Err(error) = &agents
        {
            warnings.push(format!("DaemonSets were not checked: {}", explain(error)));
        }
        let (names, all_warnings) = verdicts.entry(describe(&blocked)).or_default();
        names.push(name.to_owned());
        all_warnings.extend(warnings);
    }
    let verdicts = verdicts.into_iter().map(|(detail, (namespaces, warnings))| Verdict {
        namespaces,
        detail,
        warnings: warnings.into_iter().collect(),
    });
    Ok(verdicts.collect())
}

fn describe(blocked: &[&str]) -> String {
    let mut parts = vec![EVERY_POD];
    if !blocked.contains(&EVERY_POD) {
        parts = vec![SELECTED_PODS, DOUBTFUL_PODS];
    }
    parts.push("kubectl debug");
    parts.extend(OTHER_REQUESTS.map(|(_, requests)| requests));
    parts.retain(|part| blocked.contains(part));
    if parts.is_empty() {
        return "would block nothing".into();
    }
    format!("would block {}", parts.join("; "))
}

impl Entry {
    fn new(entry: &Value) -> Result<Self> {
        let mut blocks = Vec::new();
        let word = text(&entry["name"])
            .trim_end_matches(".podusher.dev")
            .trim_end_matches(char::is_numeric)
            .trim_end_matches('-');
        blocks.extend(
            OTHER_REQUESTS
                .iter()
                .find(|(own, _)| *own == word)
                .map(|(_, requests)| requests),
        );
        // One entry may serve both kinds of update.
        let spares_controllers = |condition: &Value| text(&condition["expression"]).contains(IS_CONTROLLER);
        if word == "updates" && items(&entry["matchConditions"]).iter().any(spares_controllers) {
            blocks.push(TENANT_UPDATES);
        }
        let is_narrowed = |condition: &Value| !matches!(text(&condition["name"]), "not-protected" | "not-exempt");
        let selects_pods = entry["objectSelector"]
            .as_object()
            .is_some_and(|selector| !selector.is_empty());
        for rule in items(&entry["rules"]) {
            match (text(&rule["resources"][0]), text(&rule["operations"][0])) {
                ("pods", "CREATE") if items(&entry["matchConditions"]).iter().any(is_narrowed) => {
                    blocks.push(DOUBTFUL_PODS)
                }
                ("pods", "CREATE") if selects_pods => blocks.push(SELECTED_PODS),
                ("pods", "CREATE") => blocks.push(EVERY_POD),
                ("pods/ephemeralcontainers", _) => blocks.push("kubectl debug"),
                _ => {}
            }
        }
        let selector = Option::<LabelSelector>::deserialize(&entry["namespaceSelector"])?;
        Ok(Self {
            namespaces: selector.unwrap_or_default().try_into()?,
            blocks,
        })
    }
}

/// What one policy adds to the verdict on each namespace that it reaches.
struct Exposed {
    policy: Policy,
    /// An entry that several policies share has conditions for each, and does not show that one of them has none.
    blocks: Option<&'static str>,
    warnings: Vec<String>,
}

impl Exposed {
    fn new(stored: &StoredPolicy) -> Result<Self> {
        let policy = stored.compile();
        let selects_pods = policy.selectors().is_some_and(|(_, pods)| !pods.selects_everything());
        let mut blocks =
            policy
                .outage_blocks_ordinary_pods()
                .then_some(if selects_pods { SELECTED_PODS } else { EVERY_POD });
        let mut warnings = Vec::new();
        for condition in stored.typed_status()?.conditions {
            match (condition.kind.as_str(), condition.reason.as_str()) {
                ("Standby", "InForce" | "Blocked") => blocks = None,
                ("Standby", _) => warnings.push(format!(
                    "the standby of {} is not in force. {}",
                    policy.name(),
                    condition.message
                )),
                ("Widened", _) => warnings.push(condition.message),
                _ => {}
            }
        }
        Ok(Self {
            policy,
            blocks,
            warnings,
        })
    }
}

/// A CNI is a DaemonSet on the host's network, and without it no replica can start again.
fn warn_if_blocked(policy: &Policy, namespace: &Namespace, agent: &Value) -> Option<String> {
    let controller = Templates::of(agent).found.first()?.creator()?;
    policy
        .outage_blocks(namespace, &agent["spec"]["template"], &controller)
        .then(|| {
            format!(
                "the DaemonSet {}/{} runs on the host's network, and the policy {} could refuse its Pods. Exempt its \
             ServiceAccount from \"*\", with no expires, images or podSelector",
                text(&agent["metadata"]["namespace"]),
                text(&agent["metadata"]["name"]),
                policy.name()
            )
        })
}

async fn on_host_network(cluster: &Cluster) -> Result<Vec<Value>> {
    let mut agents = Vec::new();
    let mut listed = cluster.stream(&cluster.all::<DaemonSet>(), "");
    while let Some(mut object) = listed.next::<Value>().await? {
        if object["spec"]["template"]["spec"]["hostNetwork"] == true {
            // The API server leaves these out of the items of a list.
            object["apiVersion"] = "apps/v1".into();
            object["kind"] = "DaemonSet".into();
            agents.push(object);
        }
    }
    Ok(agents)
}

impl Verdict {
    pub fn title(&self) -> String {
        match self.namespaces.split_at_checked(MAX_NAMES) {
            Some((first, rest)) if !rest.is_empty() => {
                format!("outage in {} and {} more", first.join(", "), rest.len())
            }
            _ => format!("outage in {}", self.namespaces.join(", ")),
        }
    }
}
