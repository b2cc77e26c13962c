//! Completes paths and policies' names, from the schema and from the cluster.

use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;

use crate::{
    cluster::Cluster,
    commands::{block_on, resolve},
    options::Global,
    path::Path,
};

/// Somebody is waiting at a prompt.
const TIMEOUT: Duration = Duration::from_secs(4);

pub fn policies(global: &Global, typed: &str) -> Vec<String> {
    let mut names = live_names(global, "/policy");
    names.retain(|name| name.starts_with(typed));
    names
}

pub fn paths(global: &Global, typed: &str) -> Vec<String> {
    let (parent, last) = typed.rsplit_once('/').unwrap_or(("", typed));
    let steps = match last.split_once(':') {
        Some((field, _)) => named_steps(global, parent, field),
        None => next_steps(parent),
    };
    let mut paths = Vec::new();
    for step in steps {
        if step.starts_with(last) {
            paths.push(format!("{parent}/{step}"));
        }
    }
    paths
}

fn named_steps(global: &Global, parent: &str, field: &str) -> Vec<String> {
    let names = live_names(global, &format!("{parent}/{field}"));
    names.iter().map(|name| format!("{field}:{name}/")).collect()
}

fn next_steps(parent: &str) -> Vec<String> {
    let mut steps = Vec::new();
    let Ok(path) = Path::parse(parent) else { return steps };
    let Some(fields) = path.fields() else { return steps };
    for (word, field) in fields {
        if field.takes_name {
            steps.push(format!("{word}:"));
            steps.push(format!("{word}@all/"));
        } else if field.is_object() {
            steps.push(format!("{word}/"));
        } else {
            steps.push(word.clone());
        }
    }
    steps
}

/// The names of the objects at a path. A cluster that is slow or absent has none.
fn live_names(global: &Global, path: &str) -> Vec<String> {
    let mut names = block_on(fetch_names(global, path)).unwrap_or_default();
    names.retain(|name| is_safe_in_shell(name));
    names.sort();
    names.dedup();
    names
}

async fn fetch_names(global: &Global, path: &str) -> Result<Vec<String>> {
    let cluster = Cluster::connect(global).await?;
    let path = Path::parse(&format!("{path}/name"))?;
    timeout(TIMEOUT, resolve(&cluster, &path)).await?
}

/// A shell would act on other characters, and a refused Pod may have had any name.
fn is_safe_in_shell(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}
