//! `query`: prints what a path names. The user chooses the shape of the answer, so it stays plain JSON.

use anyhow::Result;
use serde_json::Value;

use super::{print_data, resolve};
use crate::{
    cluster::Cluster,
    options::Global,
    output::{self, Exit},
    path::Path,
};

pub async fn run(global: &Global, path: &str) -> Result<Exit> {
    let cluster = Cluster::connect(global).await?;
    let path = Path::parse(path)?;
    let found: Vec<Value> = resolve(&cluster, &path).await?;
    match global.output {
        Some(format) => print_data(format, &Value::Array(found)),
        None if found.is_empty() => output::note("Nothing found."),
        None if path.fields().is_some() => output::yaml(&Value::Array(found)),
        None => {
            output::lines(found.iter().map(plain_line));
        }
    }
    Ok(Exit::Success)
}

/// A value without quotes, on exactly one line.
fn plain_line(value: &Value) -> String {
    match value {
        Value::String(text) => output::single_line(text),
        other => other.to_string(),
    }
}
