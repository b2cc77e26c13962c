//! `debug policy`: a policy's status, and what the replicas know of it.

use anyhow::{Context, Result};
use podusher_api::{AdmissionPolicyStatus, AuditStatus, Condition, ExemptionStatus};
use podusher_engine::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Decision, Listing, MAX_SHOWN, decision_lines, print_section, resolve_or_warn};
use crate::{
    cluster::{Cluster, StoredPolicy},
    options::Global,
    output::{self, Outcome},
};

#[derive(Serialize)]
pub struct Report {
    policy: String,
    #[serde(skip)]
    mode: String,
    /// As it is stored, with whatever a newer operator has added.
    status: Value,
    #[serde(skip)]
    typed_status: AdmissionPolicyStatus,
    namespaces: Listing<String>,
    exemptions: Listing<Exemption>,
    violations: Listing<Violation>,
    decisions: Listing<Decision>,
}

/// A `Violation` of the inspection API.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Violation {
    name: String,
    namespace_name: String,
    verdict: String,
    message: String,
    /// The fields that only `-o` shows.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// An `Exemption` of the inspection API.
#[derive(Deserialize, Serialize)]
struct Exemption {
    name: String,
    state: String,
    terms: String,
    /// The fields that only `-o` shows.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub async fn run(global: &Global, name: &str) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let policy = cluster.all::<StoredPolicy>().get_opt(name).await?;
    let policy = policy.with_context(|| format!("there is no policy {name}"))?;
    let mut exemptions = Listing {
        items: Vec::new(),
        is_known: true,
    };
    // Without grants no object counts, and an older replica knows of none.
    if policy.spec.get("grants").is_some() {
        exemptions = resolve_or_warn(&cluster, &format!("/policy:{name}/exemption")).await?;
    }
    let mut report = Report {
        policy: name.to_owned(),
        mode: text(&policy.spec["mode"]).to_owned(),
        typed_status: policy.typed_status()?,
        status: policy.status,
        namespaces: resolve_or_warn(&cluster, &format!("/policy:{name}/namespace/name")).await?,
        exemptions,
        violations: resolve_or_warn(&cluster, &format!("/policy:{name}/violation")).await?,
        decisions: resolve_or_warn(&cluster, &format!("/policy:{name}/decision")).await?,
    };
    report
        .violations
        .items
        .sort_by_key(|violation| violation.verdict != "Denied");
    Ok(report)
}

impl Outcome for Report {
    fn into_data(self) -> Value {
        json!(self)
    }

    fn print(&self) -> Result<()> {
        let (mode, status) = (&self.mode, &self.typed_status);
        let features = status.features.as_deref().unwrap_or_default();
        let replicas = status.replicas.as_deref().unwrap_or_default();
        output::line(&format!("{}: {mode} {features}, on {replicas} replicas", self.policy));
        print_section("Conditions", &first_lines(&status.conditions, condition_line));
        self.namespaces
            .print("Namespaces", |names| first_lines(names, String::clone));
        print_section("Exemptions", &first_lines(&status.exemptions, exemption_line));
        if !self.exemptions.items.is_empty() {
            let line = |Exemption { name, state, terms, .. }: &Exemption| format!("{name}: {state}: {terms}");
            self.exemptions
                .print("Exemption objects", |objects| first_lines(objects, line));
        }
        if let Some(AuditStatus {
            pods,
            denied: Some(denied),
            changed: Some(changed),
            ..
        }) = status.audit
        {
            output::line(&format!(
                "Audit: of {pods} Pods, {denied} would be denied and {changed} changed"
            ));
        }
        self.violations
            .print("Violations", |violations| first_lines(violations, violation_line));
        self.decisions.print("Recent decisions", decision_lines);
        Ok(())
    }
}

fn first_lines<T>(items: &[T], line: fn(&T) -> String) -> Vec<String> {
    let mut lines: Vec<_> = items.iter().take(MAX_SHOWN).map(line).collect();
    if items.len() > MAX_SHOWN {
        lines.push(format!("and {} more; see -o yaml", items.len() - MAX_SHOWN));
    }
    lines
}

fn condition_line(condition: &Condition) -> String {
    format!("{}={}: {}", condition.kind, condition.status, condition.message)
}

fn exemption_line(exemption: &ExemptionStatus) -> String {
    let name = &exemption.name;
    if exemption.expired {
        return format!("{name} has expired");
    }
    match exemption.pods {
        Some(pods) => format!("{name} covers {pods} Pods"),
        None => format!("{name} covers an unknown number of Pods"),
    }
}

fn violation_line(violation: &Violation) -> String {
    let Violation {
        namespace_name,
        name,
        verdict,
        message,
        ..
    } = violation;
    format!("{namespace_name}/{name}: {verdict}: {message}")
}
