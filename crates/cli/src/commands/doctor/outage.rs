//! What would be refused if every replica were down.

use anyhow::Result;
use k8s_openapi::api::{apps::v1::DaemonSet, core::v1};
use podusher_engine::{Namespace, Policy, User, text};
use serde_json::Value;

use crate::cluster::{Cluster, StoredPolicy, explain, protected_namespaces};

const MAX_NAMES: usize = 10;

/// What an outage could reach.
pub struct Exposure {
    /// By name, less the protected ones.
    namespaces: Vec<(String, Namespace)>,
    /// The DaemonSets on the host's network. A CNI is one, and without it no replica can start again.
    agents: Vec<Value>,
    /// Why those are unknown.
    agents_error: Option<String>,
}

pub struct Forecast {
    pub detail: String,
    pub warnings: Vec<String>,
}

impl Exposure {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let protected = protected_namespaces(cluster).await?;
        let mut namespaces = Vec::new();
        let mut listed = cluster.stream(&cluster.all::<v1::Namespace>(), "");
        while let Some(object) = listed.next::<Value>().await? {
            let name = text(&object["metadata"]["name"]);
            if !protected.contains(name) {
                namespaces.push((name.to_owned(), Namespace::new(&object)));
            }
        }
        let agents = on_host_network(cluster).await;
        Ok(Self {
            namespaces,
            agents_error: agents.as_ref().err().map(explain),
            agents: agents.unwrap_or_default(),
        })
    }

    pub fn forecast(&self, stored: &StoredPolicy) -> Result<Forecast> {
        let policy = stored.compile();
        let mut reached: Vec<_> = self.namespaces.iter().collect();
        reached.retain(|(_, namespace)| policy.outage_reaches(namespace));
        if reached.is_empty() {
            return Ok(Forecast {
                detail: "would block no namespace".into(),
                warnings: Vec::new(),
            });
        }

        let mut warnings = Vec::new();
        let mut pods = "new Pods";
        for condition in stored.typed_status()?.conditions {
            match (condition.kind.as_str(), condition.status.as_str()) {
                ("Standby", "True") => pods = "the new Pods that its standby cannot fix",
                ("Standby", _) => warnings.push(format!("its standby is not in force. {}", condition.message)),
                ("Widened", "True") => warnings.push(condition.message),
                _ => {}
            }
        }
        for (name, namespace) in &reached {
            warnings.extend(self.blocked_agents(&policy, name, namespace));
        }
        if let Some(cause) = &self.agents_error {
            warnings.push(format!("DaemonSets were not checked: {cause}"));
        }
        let names: Vec<_> = reached.iter().map(|(name, _)| name.as_str()).collect();
        Ok(Forecast {
            detail: format!("would block {pods} in {}", listed(&names)),
            warnings,
        })
    }

    fn blocked_agents(&self, policy: &Policy, name: &str, namespace: &Namespace) -> Vec<String> {
        let controller = User {
            username: "system:serviceaccount:kube-system:daemon-set-controller".into(),
            groups: [
                "system:serviceaccounts",
                "system:serviceaccounts:kube-system",
                "system:authenticated",
            ]
            .map(str::to_owned)
            .into(),
            ..User::default()
        };
        let mut warnings = Vec::new();
        for agent in self
            .agents
            .iter()
            .filter(|agent| agent["metadata"]["namespace"] == name)
        {
            if policy.outage_blocks(namespace, &agent["spec"]["template"], &controller) {
                warnings.push(format!(
                    "the DaemonSet {name}/{} runs on the host's network, and its Pods could be refused. Exempt its \
                     ServiceAccount from \"*\", with no expires, images or podSelector",
                    text(&agent["metadata"]["name"])
                ));
            }
        }
        warnings
    }
}

async fn on_host_network(cluster: &Cluster) -> Result<Vec<Value>> {
    let mut agents = Vec::new();
    let mut listed = cluster.stream(&cluster.all::<DaemonSet>(), "");
    while let Some(object) = listed.next::<Value>().await? {
        if object["spec"]["template"]["spec"]["hostNetwork"] == true {
            agents.push(object);
        }
    }
    Ok(agents)
}

fn listed(names: &[&str]) -> String {
    match names.split_at_checked(MAX_NAMES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
