//! `report`: how the running Pods stand with the stored policies. It reads the Pods itself, so it has no caps.

mod csv;
mod html;
pub mod period;
mod summary;
mod table;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use podusher_engine::text;
use serde_json::{Value, json};

use self::summary::{Record, Report, Summary};
use crate::{
    cluster::{Cluster, Drafts, Examiner, Forecast},
    options::{Format, Global},
    output::Outcome,
};

pub async fn run(global: &Global) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let mut examiner = Examiner::new(&cluster, &Drafts::default()).await?;
    ensure!(!examiner.policies().is_empty(), "the cluster has no AdmissionPolicy");
    let is_csv = global.output == Some(Format::Csv);
    if is_csv {
        csv::print_header()?;
    }

    let mut namespace = None;
    if let Some(name) = &global.namespace {
        let found = examiner.namespace(name).await?;
        namespace = Some(found.with_context(|| format!("there is no namespace {name}"))?);
    }
    let team = global.namespace.as_deref().zip(namespace.as_deref());
    let mut summary = Summary::new(&examiner, team, jiff::Timestamp::now());
    let mut with_pods = BTreeSet::new();
    let add = |pod: &Value, forecast: &Forecast<'_>| {
        with_pods.insert(text(&pod["metadata"]["namespace"]).to_owned());
        for record in forecast.results.iter().map(|result| Record::new(pod, result)) {
            // A row for each Pod and policy is too much to hold.
            if is_csv {
                csv::print_record(&record)?;
            }
            summary.add(record);
        }
        Ok(())
    };
    examiner.examine_all(global.namespace.as_deref(), add).await?;
    let mut report = summary.finish();
    for row in &report.namespaces {
        with_pods.remove(&row.name);
    }
    report.unguarded = with_pods
        .into_iter()
        .filter(|name| !examiner.is_protected(name))
        .collect();
    report.referred = examiner
        .examine_referred(global.namespace.as_deref(), |pipeline| pipeline.is_audited, |_| true)
        .await?;
    Ok(report)
}

impl Outcome for Report {
    fn into_data(self) -> Value {
        json!(self)
    }

    fn print(&self) -> Result<()> {
        table::print(self)?;
        Ok(())
    }

    fn print_as(&self, format: Format) -> Result<()> {
        if format == Format::Html {
            return html::print("report.html", self);
        }
        // The Pods' rows were printed as they came.
        csv::print_referred(self)?;
        csv::print_unused_exemptions(self)
    }
}
