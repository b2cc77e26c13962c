//! `import`: other tools' configuration as policies. What cannot be carried over is named on standard error.

mod check;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use self::check::Checked;
use super::block_on;
use crate::{
    import::{self, Fate, Row},
    input::{self, Object},
    options::{Global, Import},
    output::{self, Exit, Outcome},
};

pub struct Imported {
    manifest: Value,
    summary: String,
    has_failed_check: bool,
}

pub fn run(global: &Global, options: &Import) -> Result<Imported> {
    let mut notes = Vec::new();
    let objects = if options.filename.is_empty() {
        block_on(import::from_cluster(global, &mut notes))?
    } else {
        read_files(&options.filename, &mut notes)?
    };

    let converted = import::convert(&objects, options, &mut notes)?;
    for note in notes {
        output::note(&format!("note: {}", output::single_line(&note)));
    }
    if converted.rows.is_empty() {
        bail!(
            "found none of the ConfigMaps admission-features, admission-arguments and nri-control-switches, \
             no injector, and no policy of Kubernetes, Kyverno or Gatekeeper"
        );
    }
    if converted.policies.is_empty() {
        output::note(&summary(&converted.rows, None)?);
        bail!("none of the policies could be carried over");
    }
    let checked = match options.check.as_deref() {
        None => None,
        Some([]) => Some(block_on(check::in_cluster(global, &converted.policies))?),
        Some(files) => Some(check::in_files(global, &converted.policies, files)?),
    };
    for line in checked.iter().flat_map(Checked::examples) {
        output::note(&format!("check: {}", output::single_line(&line)));
    }
    Ok(Imported {
        summary: summary(&converted.rows, checked.as_ref())?,
        has_failed_check: checked.is_some_and(|checked| checked.has_failed()),
        manifest: match converted.policies.as_slice() {
            [only] => only.clone(),
            all => json!({"apiVersion": "v1", "kind": "List", "items": all}),
        },
    })
}

/// A table, and its totals.
fn summary(rows: &[Row], checked: Option<&Checked>) -> Result<String> {
    let mut header = vec!["SOURCE".to_owned(), "POLICY".into(), "RESULT".into()];
    header.extend(checked.map(|_| "CHECK".into()));
    let mut table = vec![header];
    let (mut carried_over, mut changed, mut left_out) = (0, 0, 0);
    for Row { source, fate } in rows {
        let (policy, result, total) = match fate {
            Fate::CarriedOver { policy } => (Some(policy), "carried over".to_owned(), &mut carried_over),
            Fate::Changed { policy } => (Some(policy), "changed".to_owned(), &mut changed),
            Fate::LeftOut => (None, "left out".to_owned(), &mut left_out),
            Fate::LeftToOwner(owner) => (None, format!("left to {owner}, which generates it"), &mut left_out),
        };
        *total += 1;
        let mut cells = vec![source.clone(), policy.map_or("-", String::as_str).to_owned(), result];
        cells.extend(checked.map(|checked| policy.map_or("-".into(), |policy| checked.result_of(policy))));
        table.push(cells);
    }
    let table = output::aligned(&table)?;
    Ok(format!(
        "\n{table}\n{carried_over} carried over, {changed} changed, {left_out} left out"
    ))
}

impl Outcome for Imported {
    fn into_data(self) -> Value {
        self.manifest
    }

    fn print(&self) -> Result<()> {
        output::yaml(&self.manifest);
        Ok(())
    }

    fn exit(&self) -> Exit {
        if self.has_failed_check {
            Exit::Failure
        } else {
            Exit::Success
        }
    }

    fn closing_notes(&self) -> Vec<&str> {
        vec![&self.summary]
    }
}

/// A field that is misspelt would be read as absent, and a default would take its place.
fn read_files(paths: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Object>> {
    let objects = input::read(paths)?;
    for object in &objects {
        notes.extend(input::check_shape(object).context(object.place.clone())?);
    }
    Ok(objects)
}
