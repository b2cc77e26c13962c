//! `explain`: the policies of one namespace in plain words. It needs no more than the namespace's editor has.

use anyhow::Result;
use podusher_api::{Explanation, Grants, Mode};
use serde::Serialize;
use serde_json::{Value, json};

use super::wording;
use crate::{
    cluster::Cluster,
    options::Global,
    output::{self, Outcome},
};

#[derive(Serialize)]
pub struct Explained {
    namespace: String,
    policies: Vec<Explanation>,
}

pub async fn run(global: &Global) -> Result<Explained> {
    let cluster = Cluster::connect(global).await?;
    let namespace = super::namespace(global, &cluster);
    Ok(Explained {
        policies: super::explanations(&cluster, namespace).await?,
        namespace: namespace.to_owned(),
    })
}

impl Outcome for Explained {
    fn into_data(self) -> Value {
        json!(self)
    }

    fn print(&self) -> Result<()> {
        if self.policies.is_empty() {
            output::line(&format!("No policy applies in the namespace {}.", self.namespace));
        }
        for policy in &self.policies {
            let mode = match policy.mode {
                Mode::Enforce => "is enforced",
                Mode::Warn => "only warns",
                Mode::Audit => "only counts",
            };
            output::line(&format!("The policy {} {mode}:", policy.policy));
            output::lines(
                lines(policy)
                    .iter()
                    .map(|line| format!("  {}", output::single_line(line))),
            );
        }
        Ok(())
    }
}

fn lines(policy: &Explanation) -> Vec<String> {
    let mut lines = policy.requirements.clone();
    for (name, value) in &policy.params {
        lines.push(format!("The parameter {name} is {value}."));
    }
    for exemption in &policy.exemptions {
        let terms = wording::terms(&exemption.terms).join(", ");
        lines.push(format!(
            "The exemption {} ({}) {terms}.",
            exemption.name, exemption.state
        ));
    }
    lines.extend(policy.grants.as_ref().map(offer));
    lines.extend(policy.help.clone());
    lines
}

fn offer(grants: &Grants) -> String {
    let mut parts = grants.from.clone();
    parts.extend(grants.allow.iter().flat_map(wording::allowances));
    parts.extend(grants.params.iter().map(|name| format!("another {name}")));
    let limit = grants.max_duration.as_ref().map(|most| format!(", for up to {most},"));
    format!(
        "`kubectl podusher request` can ask{} for: {}.",
        limit.unwrap_or_default(),
        parts.join(", ")
    )
}
