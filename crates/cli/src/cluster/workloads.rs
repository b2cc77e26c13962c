//! The workloads that have no Pod now, such as a `CronJob` between its runs. Their next Pods meet the policy too.

use std::collections::BTreeSet;

use anyhow::Result;
use podusher_engine::{Templates, evaluate::Origin, items, text, was_judged_with_its_owner};
use serde_json::Value;

use super::{Examiner, Forecast, Kind, explain, is_lack_of_rights};

/// One template of such a workload.
pub struct Idle<'a> {
    pub namespace: &'a str,
    /// The workload's kind and name.
    pub owner: &'a str,
    pub path: &'a str,
}

/// One pass over them.
struct Pass<'a, F> {
    /// The namespace and name of each workload that has a Pod.
    busy: &'a BTreeSet<(String, String)>,
    each: F,
    unchecked: Vec<String>,
}

impl Examiner<'_> {
    /// Examines each template of the workloads that are not `busy`. Returns what could not be checked.
    pub async fn examine_idle(
        &mut self,
        namespace: Option<&str>,
        busy: &BTreeSet<(String, String)>,
        each: impl FnMut(&Idle<'_>, &Forecast<'_>),
    ) -> Result<Vec<String>> {
        let mut pass = Pass {
            busy,
            each,
            unchecked: Vec::new(),
        };
        let cluster = self.cluster;
        for kind in cluster.kinds().await?.namespaced() {
            if !self
                .policies()
                .iter()
                .any(|policy| policy.lists_workload(kind.group(), kind.plural()))
            {
                continue;
            }
            let outcome = async {
                let mut list = cluster.stream_kind(kind, namespace).outlasting_its_version();
                while let Some(workload) = list.next::<Value>().await? {
                    pass.examine(self, kind, workload).await?;
                }
                Ok(())
            };
            match outcome.await {
                Err(error) if is_lack_of_rights(&explain(&error)) => {
                    pass.unchecked
                        .push(format!("{} were not checked: {}", kind.plural(), explain(&error)));
                }
                outcome => outcome?,
            }
        }
        Ok(pass.unchecked)
    }
}

impl<F: FnMut(&Idle<'_>, &Forecast<'_>)> Pass<'_, F> {
    async fn examine(&mut self, examiner: &mut Examiner<'_>, kind: &Kind, mut workload: Value) -> Result<()> {
        // The API server leaves these out of the items of a list.
        workload["apiVersion"] = kind.api_version().into();
        workload["kind"] = kind.name().into();
        let namespace = text(&workload["metadata"]["namespace"]);
        let owner = &format!("{}/{}", kind.name(), text(&workload["metadata"]["name"]));
        let is_busy = self.busy.contains(&(namespace.to_owned(), owner.clone()));
        if is_busy || was_judged_with_its_owner(&workload) || has_ended(&workload) {
            return Ok(());
        }
        let templates = Templates::of(&workload);
        if templates.is_incomplete {
            self.unchecked.push(format!(
                "{namespace}/{owner}: only its first {} were searched",
                Templates::LIMITS
            ));
        }
        for template in &templates.found {
            let origin = Origin::Expected(template.creator().unwrap_or_default());
            let forecast = examiner.forecast_template(template, namespace, &origin).await?;
            let path = template.path();
            (self.each)(&Idle { namespace, owner, path }, &forecast);
        }
        Ok(())
    }
}

/// It will make no more Pods.
fn has_ended(workload: &Value) -> bool {
    items(&workload["status"]["conditions"]).iter().any(|condition| {
        matches!(text(&condition["type"]), "Complete" | "Completed" | "Failed") && condition["status"] == "True"
    })
}
