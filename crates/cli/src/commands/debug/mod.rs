//! `debug pod` and `debug policy`, and what both show.

pub mod pod;
pub mod policy;

use anyhow::Result;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::resolve;
use crate::{
    cluster::{Cluster, explain},
    output,
    path::Path,
};

/// How many items of a list the text shows. `-o` shows all.
const MAX_SHOWN: usize = 20;

/// A `Decision` of the inspection API.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    /// The Pod's name or, if it had none yet, its `generateName`.
    name: String,
    namespace_name: String,
    time: String,
    verdict: String,
    user: String,
    dry_run: bool,
    findings: Vec<String>,
    /// The fields that only `-o` shows.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// What a path names, or nothing and a warning: the rest of an explanation needs no replica.
async fn resolve_or_warn<T: DeserializeOwned>(cluster: &Cluster, path: &str) -> Result<Vec<T>> {
    match resolve(cluster, &Path::parse(path)?).await {
        Ok(found) => Ok(found),
        Err(error) => {
            output::note(&format!("warning: cannot read {path}: {}", explain(&error)));
            Ok(Vec::new())
        }
    }
}

fn print_section(title: &str, lines: &[String]) {
    if lines.is_empty() {
        output::line(&format!("{title}: none"));
        return;
    }
    output::line(&format!("{title}:"));
    for line in lines {
        output::line(&format!("  {line}"));
    }
}

/// The latest decisions, which come last.
fn decision_lines(decisions: &[Decision]) -> Vec<String> {
    let first_shown = decisions.len().saturating_sub(MAX_SHOWN);
    let mut lines = Vec::new();
    for decision in &decisions[first_shown..] {
        let Decision {
            time,
            namespace_name,
            name,
            verdict,
            user,
            ..
        } = decision;
        lines.push(format!("{time} {namespace_name}/{name} {verdict}, for {user}"));
        for finding in &decision.findings {
            lines.push(format!("  {finding}"));
        }
    }
    lines
}
