//! The workloads that have no Pod now, such as a `CronJob` between its runs. Their next Pods meet the policy too.

use std::collections::BTreeSet;

use anyhow::Result;
use podusher_engine::{Templates, evaluate::Origin, items, text, was_judged_with_its_owner};
use serde_json::Value;

use super::report::{Report, Subject};
use crate::cluster::{Cluster, Examiner, Kind, explain, is_lack_of_rights};

/// `owners` holds the namespace and name of each workload that has a Pod.
pub async fn examine_idle(
    cluster: &Cluster,
    examiner: &mut Examiner<'_>,
    namespace: Option<&str>,
    owners: &BTreeSet<(String, String)>,
    report: &mut Report,
) -> Result<()> {
    for kind in cluster.kinds().await?.namespaced() {
        if !examiner
            .policies()
            .iter()
            .any(|policy| policy.lists_workload(kind.group(), kind.plural()))
        {
            continue;
        }
        let outcome = async {
            let mut list = cluster.stream_kind(kind, namespace).outlasting_its_version();
            while let Some(workload) = list.next::<Value>().await? {
                examine_one(examiner, kind, workload, owners, report).await?;
            }
            Ok(())
        };
        match outcome.await {
            Err(error) if is_lack_of_rights(&explain(&error)) => {
                report
                    .unchecked
                    .push(format!("{} were not checked: {}", kind.plural(), explain(&error)));
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn examine_one(
    examiner: &mut Examiner<'_>,
    kind: &Kind,
    mut workload: Value,
    owners: &BTreeSet<(String, String)>,
    report: &mut Report,
) -> Result<()> {
    // The API server leaves these out of the items of a list.
    workload["apiVersion"] = kind.api_version().into();
    workload["kind"] = kind.name().into();
    let namespace = text(&workload["metadata"]["namespace"]);
    let owner = format!("{}/{}", kind.name(), text(&workload["metadata"]["name"]));
    if was_judged_with_its_owner(&workload)
        || has_ended(&workload)
        || owners.contains(&(namespace.to_owned(), owner.clone()))
    {
        return Ok(());
    }
    let templates = Templates::of(&workload);
    if templates.is_incomplete {
        report.unchecked.push(format!(
            "{namespace}/{owner}: only its first {} were searched",
            Templates::LIMITS
        ));
    }
    for template in &templates.found {
        let origin = Origin::Expected(template.creator().unwrap_or_default());
        let subject = Subject {
            namespace: namespace.to_owned(),
            pod: template.path().to_owned(),
            owner: owner.clone(),
        };
        report.add_template(
            &subject,
            &examiner.forecast_template(template, namespace, &origin).await?,
        );
    }
    Ok(())
}

/// It will make no more Pods.
fn has_ended(workload: &Value) -> bool {
    items(&workload["status"]["conditions"]).iter().any(|condition| {
        matches!(text(&condition["type"]), "Complete" | "Completed" | "Failed") && condition["status"] == "True"
    })
}
