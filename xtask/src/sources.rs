//! Reads the files from which the others are generated. Paths start at the root of the repository.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Error;

pub const DEFAULT: &str = "config/default";

fn locate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn text(path: &str) -> Result<String, Error> {
    std::fs::read_to_string(locate(path)).map_err(|source| Error::Read {
        path: path.to_owned(),
        source,
    })
}

fn objects(path: &str) -> Result<Vec<Value>, Error> {
    let parsed = podusher_yaml::parse(&text(path)?);
    let mut documents = parsed.map_err(|source| Error::Parse {
        path: path.to_owned(),
        source,
    })?;
    documents.retain(Value::is_object);
    Ok(documents)
}

pub fn first_object(path: &str) -> Result<Value, Error> {
    let first = objects(path)?.into_iter().next();
    first.ok_or_else(|| Error::missing(path, "object"))
}

/// What `config/default` installs, less the CRD.
pub fn default_objects() -> Result<Vec<Value>, Error> {
    let path = format!("{DEFAULT}/kustomization.yaml");
    let kustomization = first_object(&path)?;
    let Some(resources) = kustomization["resources"].as_array() else {
        return Err(Error::missing(&path, "resources"));
    };
    let mut all = Vec::new();
    for file in resources.iter().filter_map(Value::as_str) {
        // The CRD's file lies outside the folder. It is generated too, and so may be stale.
        if !file.starts_with("..") {
            all.extend(objects(&format!("{DEFAULT}/{file}"))?);
        }
    }
    Ok(all)
}
