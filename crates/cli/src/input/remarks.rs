//! What a command has to say of its input: what was bad, doubtful or left out.

use std::{collections::BTreeMap, fmt};

use anyhow::Result;
use podusher_engine::printable;
use serde::Serialize;

use crate::output::{self, Colour};

/// A file of many bad documents must not fill the memory, or the screen.
const MAX_ERRORS: usize = 1000;
const MAX_KIND_LENGTH: usize = 63;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Remarks {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// What may make Pods, and was not tested.
    pub skipped: Vec<Skipped>,
    /// How many objects of each kind hold no template, and are not known to make Pods.
    passed_over: BTreeMap<String, usize>,
}

#[derive(Serialize)]
pub struct Skipped {
    /// Absent for a whole file.
    object: Option<String>,
    source: String,
    reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, reason, .. } = self;
        match &self.object {
            Some(object) => write!(out, "{object}: skipped, as {reason} ({source})"),
            None => write!(out, "{source}: skipped, as {reason}"),
        }
    }
}

impl Remarks {
    pub fn keep_error<T>(&mut self, outcome: Result<T>) -> Option<T> {
        match &outcome {
            Err(error) if self.errors.len() < MAX_ERRORS => self.errors.push(format!("{error:#}")),
            Err(_) if self.errors.len() == MAX_ERRORS => self.errors.push("there are more errors".into()),
            _ => {}
        }
        outcome.ok()
    }

    pub(super) fn skip(&mut self, object: Option<String>, source: &str, reason: &str) {
        self.skipped.push(Skipped {
            object,
            source: source.to_owned(),
            reason: reason.to_owned(),
        });
    }

    pub fn pass_over(&mut self, kind: &str) {
        *self.passed_over.entry(printable(kind, MAX_KIND_LENGTH)).or_default() += 1;
    }

    /// On standard error, whatever the format of the output.
    pub fn print_problems(&self) {
        for warning in &self.warnings {
            output::note(&format!("warning: {warning}"));
        }
        for error in &self.errors {
            output::note(&format!("error: {error}"));
        }
    }

    pub fn print_omissions(&self) {
        if !self.passed_over.is_empty() {
            let kinds = self.passed_over.iter().map(|(kind, count)| format!("{count} {kind}"));
            output::line(&format!(
                "No Pod template in: {}.",
                kinds.collect::<Vec<_>>().join(", ")
            ));
        }
        for skipped in &self.skipped {
            output::coloured(Colour::Yellow, &output::single_line(&skipped.to_string()));
        }
    }

    /// Ends a summary, as in ", 2 skipped".
    pub fn tally(&self) -> String {
        let mut parts = String::new();
        for (count, what) in [(self.skipped.len(), "skipped"), (self.errors.len(), "unreadable")] {
            if count > 0 {
                parts = format!("{parts}, {count} {what}");
            }
        }
        parts
    }
}
