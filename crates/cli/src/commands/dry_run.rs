//! Tries the Pod of each of a workload's templates on the API server. `check`, `why` and `request` all do this.

use anyhow::Result;
use kube::core::response::StatusCause;
use podusher_engine::{Presets, Template, items, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    input::Workload,
    offline::Verdict,
    output::{self, Colour, Diff},
};

const TOKEN_VOLUME: &str = "kube-api-access-";

#[derive(Serialize)]
pub struct Trial {
    object: String,
    /// The template's path. Empty for a Pod.
    template: String,
    pub verdict: Verdict,
    pub denial: Option<String>,
    warnings: Vec<String>,
    /// What webhooks, LimitRanges and the like do to the Pod, beyond the usual defaults.
    diff: Diff,
    #[serde(skip)]
    heading: String,
    #[serde(skip)]
    pub causes: Vec<StatusCause>,
}

pub async fn try_templates(cluster: &Cluster, workload: &Workload<'_>) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for template in &workload.templates {
        trials.push(try_template(cluster, workload, template).await?);
    }
    Ok(trials)
}

async fn try_template(cluster: &Cluster, workload: &Workload<'_>, template: &Template<'_>) -> Result<Trial> {
    let namespace = &workload.namespace;
    let mut pod = as_new(template.to_pod(namespace));
    let mut reply = cluster.dry_run(namespace, &pod).await?;
    // The Pod may be running already. Only storing it failed, so another name gets the same verdict.
    if reply
        .result
        .as_ref()
        .is_err_and(|message| message.ends_with("already exists"))
    {
        pod["metadata"]["generateName"] = format!("{}-", text(&pod["metadata"]["name"].take())).into();
        reply = cluster.dry_run(namespace, &pod).await?;
    }

    let mut trial = Trial {
        object: workload.title.clone(),
        template: template.path().to_owned(),
        verdict: Verdict::Denied,
        denial: None,
        warnings: reply.warnings,
        diff: Diff::default(),
        heading: workload.heading(template),
        causes: reply.causes,
    };
    match reply.result {
        Ok(stored) => {
            Presets::default().fill(&mut pod, namespace);
            trial.diff = Diff::between(&substance(&pod), &substance(&stored));
            trial.verdict = if trial.diff.is_empty() {
                Verdict::Admitted
            } else {
                Verdict::Changed
            };
        }
        Err(message) => trial.denial = Some(message),
    }
    Ok(trial)
}

/// Takes out what only a stored Pod has, and what needs more rights than creating one does.
fn as_new(mut pod: Value) -> Value {
    json_patch::merge(
        &mut pod["metadata"],
        &json!({"resourceVersion": null, "uid": null, "managedFields": null}),
    );
    if let Some(Value::Array(owners)) = pod["metadata"].get_mut("ownerReferences") {
        for owner in owners {
            json_patch::merge(owner, &json!({"blockOwnerDeletion": null}));
        }
    }
    pod
}

/// A Pod without what differs from one creation to the next.
fn substance(pod: &Value) -> Value {
    let mut kept = json!({"metadata": {}, "spec": pod["spec"]});
    for field in ["labels", "annotations", "finalizers"] {
        if let Some(value) = pod["metadata"].get(field) {
            kept["metadata"][field] = value.clone();
        }
    }
    let mut volumes = items(&pod["spec"]["volumes"])
        .iter()
        .map(|volume| text(&volume["name"]));
    let Some(token) = volumes.find(|name| name.starts_with(TOKEN_VOLUME)) else {
        return kept;
    };
    let renamed = kept
        .to_string()
        .replace(&json!(token).to_string(), &json!(TOKEN_VOLUME).to_string());
    serde_json::from_str(&renamed).unwrap_or(kept)
}

impl Trial {
    pub fn print(&self, shows_diff: bool) {
        let colour = if self.denial.is_some() {
            Colour::Red
        } else {
            Colour::Green
        };
        output::coloured(colour, &format!("{}: {}", self.heading, self.verdict.name()));
        if let Some(denial) = &self.denial {
            output::line(&format!("  {}", output::single_line(denial)));
        }
        for warning in &self.warnings {
            output::coloured(Colour::Yellow, &format!("  Warning: {}", output::single_line(warning)));
        }
        if shows_diff {
            self.diff.print();
        }
    }
}

pub fn print_caveat() {
    output::line("The dry run was made as you. A controller may have other exemptions, and may add to its Pods.");
}
