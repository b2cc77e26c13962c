//! `preview`: what policies that are not applied yet would do, were they enforced beside those that are.

mod replay;
mod report;
mod workloads;

use std::collections::BTreeSet;

use anyhow::Result;
use podusher_engine::{Policy, owner_name, text};
use serde_json::Value;

use self::report::{Report, Subject};
use crate::{
    cluster::{Cluster, Examiner, Forecast},
    input,
    options::{Global, Mode, Preview},
    output,
};

pub async fn run(global: &Global, options: &Preview) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let objects = input::read(&options.filename)?;
    let drafts = input::policies(&objects, Some(Mode::Enforce))?;
    let mut examiner = Examiner::new(&cluster, &drafts).await?;
    for object in objects.iter().filter(|object| object.kind() != "AdmissionPolicy") {
        if examiner.assume(&object.json) {
            for warning in input::check_fact(object, cluster.default_namespace())? {
                output::note(&format!("warning: {warning}"));
            }
        } else {
            output::note(&output::single_line(&format!(
                "warning: {}: a preview ignores this {}",
                object.place,
                object.kind()
            )));
        }
    }
    if options.changes {
        examiner.compare_with_today();
    }

    let namespace = global.namespace.as_deref();
    let mut report = Report::new(&drafts, options);
    if let Some(file) = &options.audit_log {
        replay::run(&mut examiner, file, namespace, &mut report).await?;
        return Ok(report.finish());
    }
    let mut owners = BTreeSet::new();
    let add = |pod: &Value, forecast: &Forecast<'_>| {
        owners.insert((text(&pod["metadata"]["namespace"]).to_owned(), owner_name(pod)));
        report.add_pod(&Subject::of(pod), forecast);
        Ok(())
    };
    examiner.examine_all(namespace, add).await?;
    workloads::examine_idle(&cluster, &mut examiner, namespace, &owners, &mut report).await?;
    let is_draft = |policy: &Policy| drafts.iter().any(|draft| draft.name() == policy.name());
    report.referred = examiner.examine_referred(namespace, |_| true, is_draft).await?;
    Ok(report.finish())
}
