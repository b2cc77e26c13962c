//! `import`: other tools' configuration as policies. What cannot be carried over is named on standard error.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::block_on;
use crate::{
    import,
    input::{self, Object},
    options::{Global, Import},
    output::{self, Outcome},
};

pub struct Manifest(Value);

pub fn run(global: &Global, options: &Import) -> Result<Manifest> {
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
    let manifest = match converted.policies.as_slice() {
        [] if converted.sources > 0 => bail!("none of the policies could be carried over"),
        [] => bail!(
            "found none of the ConfigMaps admission-features, admission-arguments and nri-control-switches, \
             no injector, and no policy of Kubernetes, Kyverno or Gatekeeper"
        ),
        [only] => only.clone(),
        _ => json!({"apiVersion": "v1", "kind": "List", "items": converted.policies}),
    };
    Ok(Manifest(manifest))
}

impl Outcome for Manifest {
    fn into_data(self) -> Value {
        self.0
    }

    fn print(&self) -> Result<()> {
        output::yaml(&self.0);
        Ok(())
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
