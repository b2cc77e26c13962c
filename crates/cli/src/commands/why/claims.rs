//! Why a Pod that was admitted waits for a ResourceClaim. The denial of a generated claim goes to its controller.

use std::collections::BTreeSet;

use anyhow::Result;
use podusher_engine::{is_dns_subdomain, items, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::Cluster;

/// The Pods of one workload seldom name more than a few.
const MAX_LOOKUPS: usize = 50;

/// What a Pod names to get a claim.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    Claim(String),
    Template(String),
}

/// A claim that a Pod will not get.
#[derive(Serialize)]
pub struct Obstacle {
    pub object: String,
    pub problem: String,
}

/// The claims that a Pod may still be waiting for.
pub fn awaited_by(pod: &Value) -> Vec<Reference> {
    let mut awaited = Vec::new();
    if !text(&pod["spec"]["nodeName"]).is_empty() {
        return awaited;
    }
    let generated = items(&pod["status"]["resourceClaimStatuses"]);
    for entry in items(&pod["spec"]["resourceClaims"]) {
        if let Some(name) = entry["resourceClaimName"].as_str() {
            awaited.push(Reference::Claim(name.to_owned()));
        } else if generated.iter().all(|status| status["name"] != entry["name"]) {
            awaited.push(Reference::Template(
                text(&entry["resourceClaimTemplateName"]).to_owned(),
            ));
        }
    }
    awaited
}

pub async fn find_obstacles(
    cluster: &Cluster,
    namespace: &str,
    awaited: &BTreeSet<Reference>,
) -> Result<Vec<Obstacle>> {
    let root = format!("/apis/resource.k8s.io/v1/namespaces/{namespace}");
    let mut obstacles = Vec::new();
    for reference in awaited.iter().take(MAX_LOOKUPS) {
        let (kind, name) = match reference {
            Reference::Claim(name) => ("ResourceClaim", name),
            Reference::Template(name) => ("ResourceClaimTemplate", name),
        };
        if !is_dns_subdomain(name) {
            continue;
        }
        let problem = match cluster
            .get_json(&format!("{root}/{}s/{name}", kind.to_lowercase()))
            .await?
        {
            None => "it does not exist; perhaps it was refused when it was applied".to_owned(),
            Some(_) if matches!(reference, Reference::Claim(_)) => continue,
            Some(template) => {
                let claim = json!({"metadata": {"generateName": "trial-"}, "spec": template["spec"]["spec"]});
                match cluster
                    .dry_run_at(&format!("{root}/resourceclaims"), &claim)
                    .await?
                    .result
                {
                    Ok(_) => continue,
                    Err(denial) => denial,
                }
            }
        };
        obstacles.push(Obstacle {
            object: format!("{kind} {name}"),
            problem,
        });
    }
    Ok(obstacles)
}
