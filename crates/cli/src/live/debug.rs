//! `debug pod` and `debug policy`.

use anyhow::{Context, Result};
use podusher_api::APPLIED_ANNOTATION;
use podusher_engine::{Effect, Examination, Facts, Finding, Standing, items, text};
use serde_json::{Value, json};

use super::{Cluster, POLICIES, explain};
use crate::{
    output::{self, plain},
    path::Path,
};

const SHOWN: usize = 20;

pub fn verdict(examination: &Examination<'_>) -> &'static str {
    let has = |wanted: fn(Effect) -> bool| examination.findings.iter().any(|finding| wanted(finding.effect));
    match examination.mismatch {
        Some(_) => "does not match",
        None if has(|effect| effect == Effect::Deny) => "would deny it",
        None if has(Effect::is_change) => "would change it",
        None if has(Effect::is_error) => "could not be evaluated",
        None => "matches, and is met",
    }
}

/// What a path names, or nothing and a note: the rest of an explanation needs no replica.
async fn if_reachable(cluster: &Cluster<'_>, path: &str) -> Result<Vec<Value>> {
    let found = cluster.resolve(&Path::parse(path)?).await;
    Ok(found
        .inspect_err(|error| output::note(&format!("warning: cannot read {path}: {}", explain(error))))
        .unwrap_or_default())
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) {
    let lines: Vec<_> = lines.into_iter().collect();
    output::line(&format!("{title}:{}", if lines.is_empty() { " none" } else { "" }));
    output::lines(lines.iter().map(|line| format!("  {line}")));
}

fn decision_lines(decisions: &[Value]) -> impl Iterator<Item = String> {
    decisions.iter().rev().take(SHOWN).rev().flat_map(|decision| {
        let [time, namespace, name, verdict, user] =
            ["time", "namespaceName", "name", "verdict", "user"].map(|key| text(&decision[key]));
        let findings = items(&decision["findings"])
            .iter()
            .map(|finding| format!("  {}", text(finding)));
        [format!("{time} {namespace}/{name} {verdict}, for {user}")]
            .into_iter()
            .chain(findings)
    })
}

pub async fn debug_pod(cluster: &Cluster<'_>, name: &str) -> Result<bool> {
    let namespace = cluster
        .global
        .namespace
        .as_deref()
        .unwrap_or(cluster.client.default_namespace());
    let pod = cluster
        .get(&format!("/api/v1/namespaces/{namespace}/pods/{name}"))
        .await?;
    let pod = pod.with_context(|| format!("there is no Pod {name} in the namespace {namespace}"))?;
    let snapshot = cluster.snapshot(&[]).await?;
    let examinations = cluster.examine(&snapshot, &pod, &mut Facts::default()).await;
    let policies = examinations.iter().map(|examination| {
        let exemptions = examination.exemptions.iter().map(|(name, standing)| {
            let state = match standing {
                Standing::Covers => "covers it",
                Standing::Unknown => "may cover it, depending on who created it",
                Standing::Expired => "has expired",
                Standing::Unrelated => "does not cover it",
            };
            format!("exemption {name} {state}")
        });
        json!({
            "name": examination.policy.name(), "mode": examination.policy.mode(), "verdict": verdict(examination),
            "reason": examination.mismatch.map(|mismatch| mismatch.to_string()), "exemptions": exemptions.collect::<Vec<_>>(),
            "findings": examination.findings.iter().map(Finding::describe).collect::<Vec<_>>(),
        })
    });
    let policies: Vec<_> = policies.collect();
    let applied: Vec<_> = text(&pod["metadata"]["annotations"][APPLIED_ANNOTATION])
        .split_terminator(',')
        .map(str::to_owned)
        .collect();

    // A generated name is not known yet when a Pod is changed, so its siblings of the same second are shown too.
    let created = text(&pod["metadata"]["creationTimestamp"])
        .parse::<jiff::Timestamp>()
        .unwrap_or_default();
    let is_recent = |decision: &Value| {
        text(&decision["time"])
            .parse::<jiff::Timestamp>()
            .ok()
            .map(|time| time.duration_since(created).as_secs())
    };
    let mut decisions = if_reachable(cluster, &format!("/namespace:{namespace}/decision")).await?;
    decisions.retain(|decision| match is_recent(decision) {
        Some(-2..) if decision["name"] == name => decision["dryRun"] == false,
        Some(-1..=1) => decision["name"] == pod["metadata"]["generateName"] && decision["dryRun"] == false,
        _ => false,
    });

    let all =
        json!({"namespace": namespace, "pod": name, "applied": applied, "policies": policies, "decisions": decisions});
    output::either(cluster.global.output, &all, || {
        section("Changed by, as its annotation says", applied);
        section("Decisions that the replicas remember", decision_lines(&decisions));
        let lines = policies.iter().flat_map(|policy| {
            let reason = policy["reason"]
                .as_str()
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            let details = items(&policy["exemptions"])
                .iter()
                .chain(items(&policy["findings"]))
                .map(|detail| format!("  {}", text(detail)));
            [format!(
                "{} ({}) {}{reason}",
                text(&policy["name"]),
                text(&policy["mode"]),
                text(&policy["verdict"])
            )]
            .into_iter()
            .chain(details)
        });
        section("Policies, if the Pod were created as it is now", lines);
    });
    Ok(true)
}

pub async fn debug_policy(cluster: &Cluster<'_>, name: &str) -> Result<bool> {
    let policy = cluster
        .get(&format!("{POLICIES}/{name}"))
        .await?
        .with_context(|| format!("there is no policy {name}"))?;
    let status = &policy["status"];
    let namespaces = if_reachable(cluster, &format!("/policy:{name}/namespace/name")).await?;
    let violations = if_reachable(cluster, &format!("/policy:{name}/violation")).await?;
    let decisions = if_reachable(cluster, &format!("/policy:{name}/decision")).await?;
    let all = json!({"policy": name, "status": status, "namespaces": namespaces, "violations": violations, "decisions": decisions});
    output::either(cluster.global.output, &all, || {
        let first = |all: &[Value], line: &dyn Fn(&Value) -> String| {
            let more = (all.len() > SHOWN).then(|| format!("and {} more; see -o yaml", all.len() - SHOWN));
            all.iter().take(SHOWN).map(line).chain(more).collect::<Vec<_>>()
        };
        output::line(&format!(
            "{name}: {} {}, on {} replicas",
            text(&policy["spec"]["mode"]),
            text(&status["features"]),
            text(&status["replicas"])
        ));
        section(
            "Conditions",
            first(items(&status["conditions"]), &|state| {
                format!(
                    "{}={}: {}",
                    text(&state["type"]),
                    text(&state["status"]),
                    text(&state["message"])
                )
            }),
        );
        section("Namespaces", first(&namespaces, &plain));
        let exemption = |state: &Value| match state["pods"].as_u64() {
            _ if state["expired"] == true => format!("{} has expired", text(&state["name"])),
            Some(pods) => format!("{} covers {pods} Pods", text(&state["name"])),
            None => format!("{} covers an unknown number of Pods", text(&state["name"])),
        };
        section("Exemptions", first(items(&status["exemptions"]), &exemption));
        section(
            "Violations",
            first(&violations, &|found| {
                format!(
                    "{}/{}: {}",
                    text(&found["namespaceName"]),
                    text(&found["name"]),
                    text(&found["message"])
                )
            }),
        );
        section("Recent decisions", decision_lines(&decisions));
    });
    Ok(true)
}
