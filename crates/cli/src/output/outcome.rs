//! What a command comes to, and the one place that prints it.

use anyhow::{Result, bail};
use serde_json::Value;

use super::{Exit, json, note, yaml};
use crate::options::Format;

/// A command's result. It knows each of its forms, and chooses none.
pub trait Outcome: Sized {
    /// For `-o json` and `-o yaml`. As a `Value`, its keys are sorted whatever the order of a struct's fields.
    fn into_data(self) -> Value;

    /// Prints it for a person.
    fn print(&self) -> Result<()>;

    /// Prints it in a format that only this command offers.
    fn print_as(&self, _format: Format) -> Result<()> {
        bail!("this command does not offer that format")
    }

    fn exit(&self) -> Exit {
        Exit::Success
    }

    /// For standard error, after all else.
    fn closing_notes(&self) -> Vec<&str> {
        Vec::new()
    }
}

pub fn present(outcome: impl Outcome, format: Option<Format>) -> Result<Exit> {
    let exit = outcome.exit();
    let closing_notes: Vec<_> = outcome.closing_notes().into_iter().map(str::to_owned).collect();
    match format {
        None => outcome.print()?,
        Some(Format::Json) => json(&outcome.into_data()),
        Some(Format::Yaml) => yaml(&outcome.into_data()),
        Some(other) => outcome.print_as(other)?,
    }
    for text in closing_notes {
        note(&text);
    }
    Ok(exit)
}
