//! `preview`: the audit of a policy that is not applied yet.

use std::path::PathBuf;

use anyhow::Result;
use podusher_client::RUNNING_PODS;
use podusher_engine::{Facts, Finding, items, text};
use serde_json::json;

use super::Cluster;
use crate::{
    input,
    output::{self, Colour},
};

pub async fn preview(cluster: &Cluster<'_>, files: &[PathBuf]) -> Result<bool> {
    let drafts = input::policies(&input::read(files)?)?;
    let snapshot = cluster.snapshot(&drafts).await?;
    let path = cluster
        .global
        .namespace
        .as_ref()
        .map_or("/api/v1/pods".into(), |namespace| {
            format!("/api/v1/namespaces/{namespace}/pods")
        });
    let (mut facts, mut seen, mut violations, mut errors) = (Facts::default(), 0_u64, Vec::new(), Vec::new());
    let examine = async |pod| {
        for examination in cluster.examine(&snapshot, &pod, &mut facts).await {
            if drafts.iter().all(|draft| draft.name() != examination.policy.name()) {
                continue;
            }
            let list = match examination.findings.iter().any(|finding| finding.effect.is_error()) {
                _ if examination.is_violation() => &mut violations,
                true => &mut errors,
                false => continue,
            };
            list.push(json!({
                "policy": examination.policy.name(), "namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"],
                "verdict": super::debug::verdict(&examination), "unlessExemption": examination.doubt(),
                "findings": examination.findings.iter().map(Finding::describe).collect::<Vec<_>>(),
            }));
        }
        seen += 1;
        if seen % 100 == 0 {
            output::progress(&format!("{seen} Pods checked"));
        }
        Ok(())
    };
    let listed = cluster.each(&path, RUNNING_PODS, examine).await;
    output::progress("");
    listed?;
    output::either(
        cluster.global.output,
        &json!({"pods": seen, "violations": violations, "errors": errors}),
        || {
            for found in violations.iter().chain(&errors) {
                let [namespace, pod, policy, verdict] =
                    ["namespace", "pod", "policy", "verdict"].map(|key| text(&found[key]));
                let doubt = found["unlessExemption"]
                    .as_str()
                    .map(|name| format!(", unless the exemption {name} covers its creator"));
                output::coloured(
                    Colour::Yellow,
                    &format!(
                        "{namespace}/{pod}: policy {policy} {verdict}{}",
                        doubt.unwrap_or_default()
                    ),
                );
                output::lines(
                    items(&found["findings"])
                        .iter()
                        .map(|finding| format!("  {}", text(finding))),
                );
            }
            output::line(&format!(
                "{} violations among {seen} Pods. A policy acts on a Pod only when it is next created.",
                violations.len()
            ));
        },
    );
    Ok(true)
}
