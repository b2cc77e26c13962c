//! Lists the files to read, and tells which of those in a folder are no manifests, although they look like some.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use podusher_engine::items;
use serde_json::Value;

/// A link to a parent folder would otherwise never end.
const MAX_DEPTH: usize = 32;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PATCH_FIELDS: [&str; 4] = ["patches", "patchesStrategicMerge", "patchesJson6902", "replacements"];

pub struct InputFile {
    pub path: PathBuf,
    /// Whether it was found in a folder. One that is named outright is always read.
    is_in_folder: bool,
}

#[derive(Default)]
pub struct Files {
    pub all: Vec<InputFile>,
    /// The files that some kustomization applies as patches, by their real paths.
    patches: BTreeSet<PathBuf>,
}

impl Files {
    pub fn add(&mut self, path: &Path, depth: usize) -> Result<()> {
        if !path.is_dir() {
            self.all.push(InputFile {
                path: path.to_owned(),
                is_in_folder: depth > 0,
            });
            return Ok(());
        }
        let name = path.display();
        ensure!(depth < MAX_DEPTH, "{name}: folders nest more than {MAX_DEPTH} deep");
        for kustomization in KUSTOMIZATIONS {
            self.note_patches(path, kustomization);
        }
        for entry in wanted_entries(path).with_context(|| name.to_string())? {
            self.add(&entry, depth + 1)?;
        }
        Ok(())
    }

    fn note_patches(&mut self, folder: &Path, kustomization: &str) {
        // One that is broken is reported when it is read as an input.
        let documents = read_text(&folder.join(kustomization)).and_then(|text| Ok(podusher_yaml::parse(&text)?));
        for document in documents.unwrap_or_default() {
            for patch in PATCH_FIELDS.iter().flat_map(|field| items(&document[field])) {
                if let Value::String(file) = patch.get("path").unwrap_or(patch) {
                    self.patches.extend(folder.join(file).canonicalize());
                }
            }
        }
    }

    /// Why a file with this text cannot be tested as it stands, and what to do about that.
    pub fn reason_to_skip(&self, file: &InputFile, text: &str) -> Option<&'static str> {
        if !file.is_in_folder {
            return None;
        }
        let path = file.path.canonicalize().ok()?;
        if self.patches.contains(&path) {
            return Some("it is a kustomize patch; pipe in what `kubectl kustomize` prints");
        }
        let chart = path.ancestors().find(|folder| folder.join("Chart.yaml").is_file())?;
        // Templates can also include a chart's other files, and those then are no YAML.
        let is_template = path.starts_with(chart.join("templates")) || podusher_yaml::parse(text).is_err();
        (text.contains("{{") && is_template).then_some("it is a chart's template; pipe in what `helm template` prints")
    }
}

impl InputFile {
    pub fn name(&self) -> String {
        if self.path == Path::new("-") {
            "standard input".into()
        } else {
            self.path.display().to_string()
        }
    }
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

pub fn read_text(path: &Path) -> Result<String> {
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
    Ok(podusher_yaml::decode(&bytes)?)
}
