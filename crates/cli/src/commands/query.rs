//! `query`: prints what a path names. The user chooses the shape of the answer, so it stays plain JSON.

use anyhow::Result;
use serde_json::Value;

use super::resolve;
use crate::{
    cluster::Cluster,
    options::Global,
    output::{self, Outcome},
    path::Path,
};

pub struct Found {
    values: Vec<Value>,
    are_objects: bool,
}

pub async fn run(global: &Global, path: &str) -> Result<Found> {
    let cluster = Cluster::connect(global).await?;
    let path = Path::parse(path)?;
    Ok(Found {
        values: resolve(&cluster, &path).await?,
        are_objects: path.fields().is_some(),
    })
}

impl Outcome for Found {
    fn into_data(self) -> Value {
        self.values.into()
    }

    fn print(&self) -> Result<()> {
        if self.values.is_empty() {
            output::note("Nothing found.");
        } else if self.are_objects {
            output::yaml(&self.values.clone().into());
        } else {
            output::lines(self.values.iter().map(plain_line));
        }
        Ok(())
    }
}

/// A value without quotes, on exactly one line.
fn plain_line(value: &Value) -> String {
    match value {
        Value::String(text) => output::single_line(text),
        other => other.to_string(),
    }
}
