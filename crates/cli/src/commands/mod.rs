//! One module for each command. They do not import each other; what several need is here, or in `dry_run` and `period`.

pub mod check;
pub mod completion;
pub mod debug;
pub mod delete;
pub mod doctor;
mod dry_run;
pub mod exemptions;
pub mod history;
pub mod import;
pub mod logs;
mod period;
pub mod preview;
pub mod query;
pub mod report;
pub mod test;
pub mod verify;
pub mod why;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    cluster::{AuditState, Cluster, Referred},
    output::{self, Colour},
    path::Path,
};

/// Runs work that needs a cluster.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(work)
}

fn print_referred(referred: &Referred) {
    for object in &referred.denied {
        output::coloured(Colour::Red, &output::single_line(&object.to_string()));
    }
    for gap in &referred.unchecked {
        output::coloured(Colour::Yellow, gap);
    }
}

/// What a path names: decisions and servers from every replica, and all else from the leader.
async fn resolve<T: DeserializeOwned>(cluster: &Cluster, path: &Path) -> Result<Vec<T>> {
    ensure!(!path.is_empty(), "a path needs a first step, such as /policy");
    let request = path.request();
    let mut answers = cluster
        .ask_reachable::<Value>(&request.query, &request.variables)
        .await?;
    if path.has("denied") || path.has("violation") || path.has("pod") {
        check_audit(&answers[0].state, path.has("denied"))?;
    }
    if !path.has("decision") && !path.has("server") {
        answers.truncate(1);
    }
    let mut found = BTreeMap::new();
    for answer in &answers {
        path.collect(&answer.data, &mut found);
    }
    let typed: Result<_, _> = found.into_values().map(serde_json::from_value).collect();
    typed.context("the answer is not what was asked for")
}

/// An empty or short list of violations must not pass for a complete one.
fn check_audit(state: &AuditState, only_denied: bool) -> Result<()> {
    ensure!(state.leader, "only the leader knows violations, and it did not answer");
    ensure!(state.audited.is_some(), "the leader has not finished an audit yet");
    if state.audit_behind {
        output::note("warning: a policy has changed since the last audit, so its violations are left out");
    }
    if state.denied_truncated || (state.violations_truncated && !only_denied) {
        output::note("warning: the audit found more violations than it keeps; `preview` lists them all");
    }
    Ok(())
}
