//! `debug pod`: what changed a Pod, and why each policy matches it or not.

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::{ResourceExt, core::PartialObjectMeta};
use podusher_api::{APPLIED_ANNOTATION, Mode};
use podusher_engine::evaluate::as_authored;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Decision, Listing, decision_lines, print_section, resolve_or_warn};
use crate::{
    cluster::{Cluster, Drafts, Examiner, PolicyResult},
    options::Global,
    output::Outcome,
};

/// How long before a Pod's `creationTimestamp` a decision under its name may have been made.
const ADMISSION_SECONDS: i64 = 2;
/// How far from it one under its `generateName` may be. The timestamp has no fractions.
const SIBLING_SECONDS: i64 = 1;

type PodMetadata = PartialObjectMeta<k8s_openapi::api::core::v1::Pod>;

#[derive(Serialize)]
pub struct Report {
    namespace: String,
    pod: String,
    /// The `policy/feature` pairs that changed it.
    applied: Vec<String>,
    policies: Vec<Row>,
    decisions: Listing<Decision>,
}

/// What one policy makes of the Pod.
#[derive(Serialize)]
struct Row {
    name: String,
    mode: Mode,
    verdict: &'static str,
    /// Why it does not match.
    reason: Option<String>,
    exemptions: Vec<String>,
    findings: Vec<String>,
}

pub async fn run(global: &Global, name: &str) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let json = cluster.pod_json(namespace, name).await?;
    let json = json.with_context(|| format!("there is no Pod {name} in the namespace {namespace}"))?;
    let pod = PodMetadata::deserialize(&json)?;

    let mut examiner = Examiner::new(&cluster, &Drafts::default()).await?;
    let results = examiner.examine(&as_authored(json)).await;
    let mut decisions = resolve_or_warn(&cluster, &format!("/namespace:{namespace}/decision")).await?;
    decisions.items.retain(|decision| may_concern(decision, &pod));

    let policies = results.iter().map(Row::new).collect();
    let report = Report {
        namespace: namespace.to_owned(),
        pod: name.to_owned(),
        applied: applied(&pod),
        policies,
        decisions,
    };
    Ok(report)
}

impl Outcome for Report {
    fn into_data(self) -> Value {
        json!(self)
    }

    fn print(&self) -> Result<()> {
        print_section("Changed by, as its annotation says", &self.applied);
        self.decisions
            .print("Decisions that the replicas remember", decision_lines);
        let policies: Vec<_> = self.policies.iter().flat_map(Row::lines).collect();
        print_section("Policies, if the Pod were created as it is now", &policies);
        Ok(())
    }
}

fn applied(pod: &PodMetadata) -> Vec<String> {
    match pod.annotations().get(APPLIED_ANNOTATION) {
        Some(pairs) => pairs.split_terminator(',').map(str::to_owned).collect(),
        None => Vec::new(),
    }
}

/// A decision holds no UID, so this goes by name and time.
fn may_concern(decision: &Decision, pod: &PodMetadata) -> bool {
    if decision.dry_run {
        return false;
    }
    let Ok(decided) = decision.time.parse::<Timestamp>() else {
        return false;
    };
    let created = pod.creation_timestamp().map(|time| time.0).unwrap_or_default();
    let seconds_after_creation = decided.duration_since(created).as_secs();
    // Admission comes just before creation. What is older concerns an earlier Pod of this name.
    if pod.metadata.name.as_ref() == Some(&decision.name) && seconds_after_creation >= -ADMISSION_SECONDS {
        return true;
    }
    // A generated name is not known yet when a Pod is changed, so its siblings of the same second are shown too.
    pod.metadata.generate_name.as_ref() == Some(&decision.name) && seconds_after_creation.abs() <= SIBLING_SECONDS
}

impl Row {
    fn new(result: &PolicyResult<'_>) -> Self {
        Self {
            name: result.policy().name().to_owned(),
            mode: result.policy().mode(),
            verdict: result.verdict(),
            reason: result.mismatch(),
            exemptions: result.exemptions(),
            findings: result.findings(),
        }
    }

    fn lines(&self) -> Vec<String> {
        let title = format!("{} ({:?}) {}", self.name, self.mode, self.verdict);
        let mut lines = match &self.reason {
            Some(reason) => vec![format!("{title}: {reason}")],
            None => vec![title],
        };
        for detail in self.exemptions.iter().chain(&self.findings) {
            lines.push(format!("  {detail}"));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_are_matched_by_name_and_time() {
        let metadata = json!({"name": "web-a", "generateName": "web-", "creationTimestamp": "2030-01-01T00:00:10Z"});
        let pod = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        let cases = [
            ("web-a", 8, false, true),
            ("web-a", 50, false, true),
            ("web-a", 7, false, false),
            ("web-a", 10, true, false),
            ("web-", 11, false, true),
            ("web-", 12, false, false),
            ("other", 10, false, false),
        ];
        for (name, second, dry_run, expected) in cases {
            let time = format!("2030-01-01T00:00:{second:02}Z");
            let decision = Decision {
                name: name.into(),
                time,
                dry_run,
                ..Decision::default()
            };
            assert_eq!(may_concern(&decision, &pod), expected, "{name} at {second}");
        }
    }
}
