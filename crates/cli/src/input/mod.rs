//! Reads Kubernetes objects from files, folders and standard input.

mod document;
mod object;
mod policies;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub use self::{object::Object, policies::policies};

/// A link to a parent folder would otherwise never end.
const MAX_DEPTH: usize = 32;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub fn read(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for path in paths {
        read_path(path, 0, &mut objects)?;
    }
    Ok(objects)
}

fn read_path(path: &Path, depth: usize, objects: &mut Vec<Object>) -> Result<()> {
    let name = if path == "-" {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    if path.is_dir() {
        ensure!(depth < MAX_DEPTH, "{name}: folders nest more than {MAX_DEPTH} deep");
        for entry in wanted_entries(path).context(name)? {
            read_path(&entry, depth + 1, objects)?;
        }
        return Ok(());
    }
    let documents = read_documents(path).context(name.clone())?;
    for (json, number) in documents.into_iter().zip(1..) {
        document::unpack(json, format!("{name}, document {number}"), objects)?;
    }
    Ok(())
}

/// The manifests and folders in a folder, by name.
fn wanted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let path = entry.path();
        if !is_hidden && (path.is_dir() || is_manifest(&path)) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn read_documents(path: &Path) -> Result<Vec<Value>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    // One byte over the limit is enough for the input to be refused.
    let mut bytes = Vec::new();
    source
        .take(podusher_yaml::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    let text = podusher_yaml::decode(&bytes)?;
    Ok(podusher_yaml::parse(&text)?)
}
