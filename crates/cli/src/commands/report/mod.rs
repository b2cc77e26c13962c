//! `report`: how the running Pods stand with the stored policies. It reads the Pods itself, so it has no caps.

mod csv;
mod html;
mod summary;
mod table;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::summary::{Record, Report, Summary};
use crate::{
    cluster::{Cluster, Examiner, PolicyResult},
    options::{Format, Global},
    output::Outcome,
};

pub async fn run(global: &Global) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let mut examiner = Examiner::new(&cluster, &[]).await?;
    ensure!(!examiner.policies().is_empty(), "the cluster has no AdmissionPolicy");
    let is_csv = global.output == Some(Format::Csv);
    if is_csv {
        csv::print_header()?;
    }

    let mut summary = Summary::new(examiner.policies(), global.namespace.clone(), jiff::Timestamp::now());
    let add = |pod: &Value, result: &PolicyResult<'_>| {
        let Some(record) = Record::new(pod, result) else {
            return Ok(());
        };
        // A row for each Pod and policy is too much to hold.
        if is_csv {
            csv::print_record(&record, &summary)?;
        }
        summary.add(record);
        Ok(())
    };
    examiner.examine_all(global.namespace.as_deref(), add).await?;
    let mut report = summary.finish();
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
            return html::print(self);
        }
        // The Pods' rows were printed as they came.
        csv::print_referred(self)?;
        csv::print_unused_exemptions(self)
    }
}
