//! Writes generated files. The Makefile runs it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Parser;
use xtask::Bundle;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Derives packaging from config/default
#[derive(Parser)]
enum Task {
    /// Write the OLM bundle for the operator's IMAGE
    Bundle { image: String, folder: PathBuf },
    /// Write a file-based catalog that holds that bundle
    Catalog {
        image: String,
        folder: PathBuf,
        bundle_image: String,
    },
    /// Write the Helm chart's RBAC templates
    HelmRbac { folder: PathBuf },
    /// Write the schema by which kustomize merges patches of a policy
    MergeSchema { file: PathBuf },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bundle { image, folder } => write_all(&folder, &Bundle::new(VERSION, &image)?.files()),
        Task::Catalog {
            image,
            folder,
            bundle_image,
        } => {
            let catalog = Bundle::new(VERSION, &image)?.catalog(&bundle_image);
            write(&folder.join("catalog.yaml"), &catalog)
        }
        Task::MergeSchema { file } => write(&file, &xtask::merge_schema()),
        Task::HelmRbac { folder } => write_all(&folder, &xtask::rbac_templates()?),
    }
}

fn write_all(folder: &Path, files: &BTreeMap<String, String>) -> Result<()> {
    for (name, text) in files {
        write(&folder.join(name), text)?;
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
