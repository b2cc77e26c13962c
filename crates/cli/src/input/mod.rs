//! Reads Kubernetes objects from files, folders and standard input.

mod audit_log;
mod document;
mod facts;
mod files;
mod labels;
mod lines;
mod object;
mod policies;
mod records;
mod remarks;
mod shape;
mod submissions;
mod workloads;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use self::files::{Files, InputFile};
pub use self::{
    audit_log::AuditEvent,
    document::objects_in,
    facts::check_fact,
    lines::Lines,
    object::Object,
    policies::{exemption, policies, warning_on},
    records::{Logged, logged_in},
    remarks::Remarks,
    shape::check_shape,
    submissions::{Submission, as_sent, pair_with_stored, submissions},
    workloads::{Workload, workloads},
};
use crate::output;

/// For input that is of no use unless all of it can be read.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let mut remarks = Remarks::default();
    let objects = read_what_can_be(paths, &mut remarks);
    if let Some(error) = remarks.errors.first() {
        bail!("{error}");
    }
    for skipped in &remarks.skipped {
        output::note(&skipped.to_string());
    }
    Ok(objects)
}

/// The files that are named, and the manifests in the folders that are.
pub fn list_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Files::default();
    for path in paths {
        files.add(path, 0)?;
    }
    Ok(files.all.into_iter().map(|file| file.path).collect())
}

/// A bad file or document is noted, and the rest are still read.
pub fn read_what_can_be(paths: &[PathBuf], remarks: &mut Remarks) -> Vec<Object> {
    let mut files = Files::default();
    for path in paths {
        remarks.keep_error(files.add(path, 0));
    }
    let mut objects = Vec::new();
    for file in &files.all {
        let outcome = read_file(file, &files, &mut objects, remarks);
        remarks.keep_error(outcome.with_context(|| file.name()));
    }
    objects
}

fn read_file(file: &InputFile, files: &Files, objects: &mut Vec<Object>, remarks: &mut Remarks) -> Result<()> {
    let name = file.name();
    let text = files::read_text(&file.path)?;
    if let Some(reason) = files.reason_to_skip(file, &text) {
        remarks.skip(None, &name, reason);
        return Ok(());
    }
    for (json, number) in podusher_yaml::parse(&text)?.into_iter().zip(1..) {
        if json.is_object() && json["kind"].is_null() && !document::needs_kind(&json) {
            remarks.pass_over("without a kind");
        }
        remarks.keep_error(document::unpack(json, format!("{name}, document {number}"), objects));
    }
    Ok(())
}
