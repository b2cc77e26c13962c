//! `delete`: evicts the Pods, or deletes the policies, that a path names.

use std::io::{BufRead, Read, Write};

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, EvictParams, Preconditions};
use podusher_engine::is_dns_subdomain;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{print_data, resolve};
use crate::{
    cluster::{Cluster, StoredPolicy, explain},
    options::{Delete, Global},
    output::{self, Exit},
    path::Path,
};

const MAX_ANSWER_BYTES: u64 = 64;

/// A `Pod` or a `Policy` of the inspection API.
#[derive(Deserialize, Serialize)]
struct Target {
    id: String,
    name: String,
    uid: String,
    /// Only a Pod has one.
    #[serde(rename = "namespaceName", skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uncertain: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<String>,
    /// The fields that only `-o` shows.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// How messages speak of one kind of target.
struct Wording {
    noun: &'static str,
    verb: &'static str,
    done: &'static str,
}

pub async fn run(global: &Global, options: &Delete) -> Result<Exit> {
    let cluster = Cluster::connect(global).await?;
    let path = Path::parse(&options.path)?;
    let Wording { noun, verb, done } = match path.kind {
        "Pod" => Wording {
            noun: "pod",
            verb: "Evict",
            done: "evicted",
        },
        "Policy" => Wording {
            noun: "admissionpolicy",
            verb: "Delete",
            done: "deleted",
        },
        _ => bail!("only Pods and policies can be deleted; end the path at one, as in /policy:NAME/denied@all/pod"),
    };
    let mut targets: Vec<Target> = resolve(&cluster, &path).await?;
    if path.kind == "Pod" && global.namespace.is_some() {
        targets.retain(|target| target.namespace == global.namespace);
    }
    if targets.is_empty() {
        output::note("Nothing found.");
        return Ok(Exit::Success);
    }
    match global.output {
        Some(format) => print_data(format, &json!(targets)),
        None => print(noun, &targets),
    }
    if options.dry_run {
        return Ok(Exit::Success);
    }
    if !options.yes && !confirm(&format!("{verb} these {}? [y/N] ", targets.len()))? {
        output::note("Nothing was deleted. Answer y, or pass --yes.");
        return Ok(Exit::Failure);
    }

    let mut exit = Exit::Success;
    for target in &targets {
        match remove(&cluster, target).await {
            Ok(()) => output::note(&format!("{noun} {}: {done}", target.id)),
            Err(error) => {
                output::note(&format!("{noun} {}: {}", target.id, explain(&error)));
                exit = Exit::Failure;
            }
        }
    }
    Ok(exit)
}

fn print(noun: &str, targets: &[Target]) {
    for target in targets {
        let caveat = if target.uncertain == Some(true) {
            " (its creator may be exempt)"
        } else {
            ""
        };
        let verdict = match target.verdict.as_deref() {
            Some("Denied") => ": Denied, so its replacement would be refused",
            Some(_) => ": Changed, so its replacement would be fixed and admitted",
            None => "",
        };
        output::line(&format!("{noun} {}{verdict}{caveat}", target.id));
    }
}

fn confirm(question: &str) -> Result<bool> {
    write!(std::io::stderr(), "{question}")?;
    let mut answer = String::new();
    std::io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Removes the very object that was listed, and not a later one of its name.
async fn remove(cluster: &Cluster, target: &Target) -> Result<()> {
    // The names come from a replica, and go into a request with the caller's rights.
    let namespace = target.namespace.as_deref();
    ensure!(
        is_dns_subdomain(&target.name) && namespace.is_none_or(is_dns_subdomain),
        "not a valid name"
    );

    let same_uid = Preconditions {
        uid: Some(target.uid.clone()),
        resource_version: None,
    };
    let delete = DeleteParams::default().preconditions(same_uid);
    if let Some(namespace) = namespace {
        let evict = EvictParams {
            delete_options: Some(delete),
            ..EvictParams::default()
        };
        cluster.namespaced::<Pod>(namespace).evict(&target.name, &evict).await?;
    } else {
        cluster.all::<StoredPolicy>().delete(&target.name, &delete).await?;
    }
    Ok(())
}
