//! `check`: what the cluster would do with the Pods of some manifests. It needs no more than a namespace's editor has.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::dry_run::{self, Trial};
use crate::{
    cluster::Cluster,
    input::{self, Remarks},
    offline::Verdict,
    options::Global,
    output::{self, Exit, Outcome},
};

pub struct Checked {
    trials: Vec<Trial>,
    remarks: Remarks,
    has_templates: bool,
}

impl Checked {
    fn count(&self, verdict: Verdict) -> usize {
        self.trials.iter().filter(|trial| trial.verdict == verdict).count()
    }
}

pub async fn run(global: &Global, files: &[PathBuf]) -> Result<Checked> {
    let cluster = Cluster::connect(global).await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let mut remarks = Remarks::default();
    let objects = input::read_what_can_be(files, &mut remarks);
    let workloads = input::workloads(&objects, namespace, |_, _| false, &mut remarks);

    let mut trials = Vec::new();
    for workload in &workloads {
        trials.extend(dry_run::try_templates(&cluster, workload).await?);
        output::progress_of(trials.len(), "templates tried");
    }
    output::progress("");
    if trials.is_empty() && remarks.errors.is_empty() {
        remarks
            .errors
            .push("there is no Pod or workload to check in the files".into());
    }

    remarks.print_problems();
    Ok(Checked {
        has_templates: workloads.iter().any(|workload| workload.object.kind() != "Pod"),
        trials,
        remarks,
    })
}

impl Outcome for Checked {
    fn into_data(self) -> Value {
        let mut data = json!(self.remarks);
        data["results"] = json!(self.trials);
        data
    }

    fn print(&self) -> Result<()> {
        for trial in &self.trials {
            trial.print(true);
        }
        self.remarks.print_omissions();
        if self.has_templates && !self.trials.is_empty() {
            dry_run::print_caveat();
        }
        let [admitted, changed, denied] =
            [Verdict::Admitted, Verdict::Changed, Verdict::Denied].map(|verdict| self.count(verdict));
        let tally = self.remarks.tally();
        output::line(&format!(
            "{admitted} admitted as written, {changed} changed, {denied} denied{tally}"
        ));
        Ok(())
    }

    fn exit(&self) -> Exit {
        if !self.remarks.errors.is_empty() {
            Exit::Error
        } else if self.count(Verdict::Denied) > 0 {
            Exit::Failure
        } else {
            Exit::Success
        }
    }
}
