//! `doctor`: checks each link between a policy and a Pod. A check returns what it saw, or fails with what is wrong.

mod certificate;
mod operator;
mod outage;
mod policies;
mod scheduler;

use anyhow::{Context, Result};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use podusher_engine::{Phase, Policy, items};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cluster::{CONFIGURATION_NAME, Cluster, Drafts, Examiner, StoredPolicy, explain},
    options::Global,
    output::{self, Colour, Exit, Outcome},
};

#[derive(Serialize)]
struct Row {
    check: String,
    ok: bool,
    detail: String,
    /// What is no fault yet, but deserves a look.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// The namespaces that a verdict on an outage is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    namespaces: Vec<String>,
}

pub struct Diagnosis(Vec<Row>);

pub async fn run(global: &Global) -> Result<Diagnosis> {
    let cluster = Cluster::connect(global).await?;
    Ok(Diagnosis(check_all(&cluster).await?))
}

impl Outcome for Diagnosis {
    fn into_data(self) -> Value {
        json!(self.0)
    }

    fn print(&self) -> Result<()> {
        self.0.iter().for_each(Row::print);
        Ok(())
    }

    fn exit(&self) -> Exit {
        if self.0.iter().all(|row| row.ok) {
            Exit::Success
        } else {
            Exit::Failure
        }
    }
}

async fn check_all(cluster: &Cluster) -> Result<Vec<Row>> {
    let stored = cluster
        .policies()
        .await?
        .context("the AdmissionPolicy CRD is not installed")?;
    let mutating = cluster
        .all::<MutatingWebhookConfiguration>()
        .get_opt(CONFIGURATION_NAME)
        .await?;
    // Whoever has no early policy need not have the right to read this.
    let mut early = None;
    if stored
        .iter()
        .any(|policy| policy.compile().needs().has_phase(Phase::Early))
    {
        let name = format!("0-{CONFIGURATION_NAME}");
        early = cluster.all::<MutatingWebhookConfiguration>().get_opt(&name).await?;
    }
    let validating = cluster
        .all::<ValidatingWebhookConfiguration>()
        .get_opt(CONFIGURATION_NAME)
        .await?;

    let mut rows = check_installation(cluster, validating.as_ref()).await?;
    let has_entries = policies::check_entries(&stored, early.as_ref(), mutating.as_ref(), validating.as_ref());
    rows.push(Row::new("webhook entries", has_entries));
    rows.push(Row::new("policies", policies::check_statuses(&stored)));
    let without_isolation = policies::warn_of_shared_networks(&stored);
    if !without_isolation.is_empty() {
        rows.push(Row {
            warnings: without_isolation,
            ..Row::new("network isolation", Ok("turned off by a policy".into()))
        });
    }
    rows.extend(policies::list_registries(&stored).map(|detail| Row::new("registries", Ok(detail))));
    let too_new = policies::warn_of_novelties(&stored);
    if !too_new.is_empty() {
        rows.push(Row {
            warnings: too_new,
            ..Row::new("roll-back", Ok("some policies must be changed first".into()))
        });
    }
    rows.extend(find_older_objects(cluster).await);
    for name in scheduler::named_by(&stored) {
        rows.push(Row::new(
            &format!("scheduler {name}"),
            scheduler::check(cluster, name).await,
        ));
    }
    let configurations = [json!(early), json!(mutating), json!(validating)];
    let entries: Vec<_> = configurations
        .iter()
        .flat_map(|one| items(&one["webhooks"]))
        .cloned()
        .collect();
    rows.extend(forecast_outage(cluster, &stored, &entries).await);
    Ok(rows)
}

async fn check_installation(
    cluster: &Cluster,
    validating: Option<&ValidatingWebhookConfiguration>,
) -> Result<Vec<Row>> {
    if cluster.runs_outside().await {
        return Ok(vec![Row::new(
            "replicas",
            Ok("not checked, as Podusher runs outside the cluster".into()),
        )]);
    }
    let namespace = cluster.operator_namespace().await?;
    let mut rows = vec![
        Row::new("replicas", operator::check_replicas(cluster).await),
        Row::new("endpoints", operator::check_endpoints(cluster, &namespace).await),
        Row::new(
            "emergency stop",
            operator::check_emergency_stop(cluster, &namespace).await,
        ),
    ];
    for replica in &cluster.replicas().await? {
        let outcome = certificate::check(cluster, replica, validating).await;
        rows.push(Row::new(&format!("certificate of {}", replica.name()), outcome));
    }
    Ok(rows)
}

/// A claim or a source that is older than its policy was never judged, and a Pod can still use it.
async fn find_older_objects(cluster: &Cluster) -> Option<Row> {
    const MAX_LISTED: usize = 20;
    let search = async {
        let mut examiner = Examiner::new(cluster, &Drafts::default()).await?;
        examiner.examine_referred(None, |_| true, Policy::is_enforced).await
    };
    let mut warnings = Vec::new();
    let mut detail = "not all were checked".to_owned();
    match search.await {
        Ok(referred) => {
            if !referred.denied.is_empty() {
                detail = format!("{} break a policy, and Pods can still use them", referred.denied.len());
            }
            warnings.extend(referred.denied.iter().take(MAX_LISTED).map(ToString::to_string));
            warnings.extend(referred.unchecked);
        }
        Err(error) => warnings.push(explain(&error)),
    }
    if warnings.is_empty() {
        return None;
    }
    Some(Row {
        warnings,
        ..Row::new("claims and sources", Ok(detail))
    })
}

async fn forecast_outage(cluster: &Cluster, policies: &[StoredPolicy], entries: &[Value]) -> Vec<Row> {
    if policies.is_empty() {
        return Vec::new();
    }
    let verdicts = match outage::forecast(cluster, policies, entries).await {
        Ok(verdicts) => verdicts,
        // It is only advice, and takes rights that the other checks do not.
        Err(error) => {
            return vec![Row {
                warnings: vec![explain(&error)],
                ..Row::new("outage", Ok("not checked".into()))
            }];
        }
    };
    let mut rows = Vec::new();
    for verdict in verdicts {
        let row = Row::new(&verdict.title(), Ok(verdict.detail));
        rows.push(Row {
            warnings: verdict.warnings,
            namespaces: verdict.namespaces,
            ..row
        });
    }
    rows
}

impl Row {
    fn new(check: &str, outcome: Result<String>) -> Self {
        Self {
            check: check.to_owned(),
            ok: outcome.is_ok(),
            detail: outcome.unwrap_or_else(|error| explain(&error)),
            warnings: Vec::new(),
            namespaces: Vec::new(),
        }
    }

    fn print(&self) {
        let (colour, mark) = if self.ok {
            (Colour::Green, "ok  ")
        } else {
            (Colour::Red, "FAIL")
        };
        output::coloured(colour, &format!("{mark} {}: {}", self.check, self.detail));
        for warning in &self.warnings {
            output::coloured(Colour::Yellow, &format!("WARN {}: {warning}", self.check));
        }
    }
}
