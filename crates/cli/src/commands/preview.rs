//! `preview`: the audit of a policy that is not applied yet.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use podusher_client::{List, RUNNING_PODS};
use podusher_engine::{Policy, text};
use serde::Serialize;
use serde_json::{Value, json};

use super::print_data;
use crate::{
    cluster::{Cluster, Examiner, PolicyResult},
    input,
    options::Global,
    output::{self, Colour, Exit},
};

const PODS_PER_PROGRESS: u64 = 100;

#[derive(Default, Serialize)]
struct Report {
    /// How many were examined.
    pods: u64,
    violations: Vec<Row>,
    /// The Pods on which a draft could not be evaluated.
    errors: Vec<Row>,
}

/// What one draft would do to one Pod.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    policy: String,
    namespace: String,
    pod: String,
    verdict: &'static str,
    unless_exemption: Option<String>,
    findings: Vec<String>,
}

pub async fn run(global: &Global, files: &[PathBuf]) -> Result<Exit> {
    let cluster = Cluster::connect(global).await?;
    let drafts = input::policies(&input::read(files)?)?;
    let examiner = Examiner::new(&cluster, &drafts).await?;
    let pods = cluster.stream(&cluster.narrowed::<Pod>(global.namespace.as_deref()), RUNNING_PODS);
    let report = audit(pods, examiner, &drafts).await;
    // Before an error is printed too.
    output::progress("");
    let report = report?;
    match global.output {
        Some(format) => print_data(format, &json!(report)),
        None => report.print(),
    }
    Ok(Exit::Success)
}

async fn audit(mut pods: List, mut examiner: Examiner<'_>, drafts: &[Arc<Policy>]) -> Result<Report> {
    let mut report = Report::default();
    while let Some(pod) = pods.next::<Value>().await? {
        for result in examiner.examine(&pod).await {
            if drafts.iter().all(|draft| draft.name() != result.policy().name()) {
                continue;
            }
            if result.is_violation() {
                report.violations.push(Row::new(&pod, &result));
            } else if result.has_error() {
                report.errors.push(Row::new(&pod, &result));
            }
        }
        report.pods += 1;
        if report.pods % PODS_PER_PROGRESS == 0 {
            output::progress(&format!("{} Pods checked", report.pods));
        }
    }
    Ok(report)
}

impl Report {
    fn print(&self) {
        for row in self.violations.iter().chain(&self.errors) {
            row.print();
        }
        output::line(&format!(
            "{} violations among {} Pods. A policy acts on a Pod only when it is next created.",
            self.violations.len(),
            self.pods
        ));
    }
}

impl Row {
    fn new(pod: &Value, result: &PolicyResult<'_>) -> Self {
        Self {
            policy: result.policy().name().to_owned(),
            namespace: text(&pod["metadata"]["namespace"]).to_owned(),
            pod: text(&pod["metadata"]["name"]).to_owned(),
            verdict: result.verdict(),
            unless_exemption: result.unless_exemption().map(str::to_owned),
            findings: result.findings(),
        }
    }

    fn print(&self) {
        let caveat = match &self.unless_exemption {
            Some(name) => format!(", unless the exemption {name} covers its creator"),
            None => String::new(),
        };
        let title = format!(
            "{}/{}: policy {} {}{caveat}",
            self.namespace, self.pod, self.policy, self.verdict
        );
        output::coloured(Colour::Yellow, &title);
        for finding in &self.findings {
            output::line(&format!("  {finding}"));
        }
    }
}
