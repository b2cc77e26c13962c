//! `preview`: what policies or Exemptions that are not applied yet would do, were they enforced beside those that are.

mod replay;
mod report;

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use podusher_engine::{Policy, owner_name, text};
use serde_json::Value;

use self::report::{Report, Subject};
use crate::{
    cluster::{Cluster, Drafts, Examiner, Forecast, Idle},
    input::{self, Object},
    options::{Global, Mode, Preview},
    output,
};

pub async fn run(global: &Global, options: &Preview) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let objects = input::read(&options.filename)?;
    let mut drafts = Drafts {
        are_compared: options.changes,
        ..Drafts::default()
    };
    for object in objects.iter().filter(|object| object.is_exemption()) {
        drafts.exemptions.push(input::exemption(object)?);
    }
    if drafts.exemptions.is_empty() || objects.iter().any(is_policy) {
        drafts.policies = input::policies(&objects, Some(Mode::Enforce))?;
    }
    let mut examiner = Examiner::new(&cluster, &drafts).await?;
    for exemption in &drafts.exemptions {
        if let Some(warning) = input::warning_on(exemption, examiner.snapshot()) {
            output::note(&format!("warning: {warning}"));
        }
    }
    for object in objects
        .iter()
        .filter(|object| !is_policy(object) && !object.is_exemption())
    {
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

    let namespace = global.namespace.as_deref();
    let drafts = policies_to_report(drafts, &examiner);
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
    let add = |idle: &Idle<'_>, forecast: &Forecast<'_>| report.add_template(&Subject::of_template(idle), forecast);
    let unchecked = examiner.examine_idle(namespace, &owners, add).await?;
    report.unchecked.extend(unchecked);
    let is_draft = |policy: &Policy| drafts.iter().any(|draft| draft.name() == policy.name());
    report.referred = examiner.examine_referred(namespace, |_| true, is_draft).await?;
    Ok(report.finish())
}

fn is_policy(object: &Object) -> bool {
    object.kind() == "AdmissionPolicy"
}

/// A preview of Exemptions alone is about the policies that they name.
fn policies_to_report(drafts: Drafts, examiner: &Examiner<'_>) -> Vec<Arc<Policy>> {
    if !drafts.policies.is_empty() {
        return drafts.policies;
    }
    let named: BTreeSet<_> = drafts.exemptions.iter().filter_map(|draft| draft.policy()).collect();
    let stored = examiner.policies().iter();
    stored.filter(|policy| named.contains(policy.name())).cloned().collect()
}
