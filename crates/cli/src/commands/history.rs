//! `history`: what was decided, for whom and why.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use podusher_api::{Mode, Record, RecordedFinding};
use serde_json::{Value, json};

use super::period;
use crate::{
    input::Logged,
    options::{Global, History},
    output::{self, Colour, Outcome},
};

/// A log of any size must be read in little memory.
const MAX_KEPT: usize = 500;
/// What the API server adds to a `generateName`.
const SUFFIX_LENGTH: usize = 5;

#[derive(Default)]
pub struct Decisions {
    /// The latest, by time and UID. A record that is in a file twice counts once.
    kept: BTreeMap<(Timestamp, String), Box<Record>>,
    earlier: usize,
    garbled: usize,
    is_from_replicas: bool,
}

pub async fn run(global: &Global, options: &History) -> Result<Decisions> {
    let mut decisions = Decisions::default();
    let keep = |logged| {
        if let Logged::Decision(record) = logged
            && options.name.as_deref().is_none_or(|name| concerns(&record, name))
        {
            decisions.kept.insert((record.time, record.uid.clone()), record);
            if decisions.kept.len() > MAX_KEPT {
                decisions.kept.pop_first();
                decisions.earlier += 1;
            }
        }
    };
    decisions.garbled = period::read(global, options.from.as_deref(), options.since, keep).await?;
    decisions.is_from_replicas = options.from.is_none();
    Ok(decisions)
}

/// `name` is that of an object or of its owner. A Pod's record may be older than its generated name.
fn concerns(record: &Record, name: &str) -> bool {
    let is_generated = record.name.ends_with('-')
        && name
            .strip_prefix(&record.name)
            .is_some_and(|suffix| suffix.len() == SUFFIX_LENGTH);
    let owner = record.owner.split_once('/').map_or("", |(_, owner)| owner);
    record.name == name || is_generated || owner == name || record.owner.eq_ignore_ascii_case(name)
}

impl Outcome for Decisions {
    fn into_data(self) -> Value {
        json!({"decisions": self.kept.values().collect::<Vec<_>>(), "earlier": self.earlier, "garbledLines": self.garbled})
    }

    fn print(&self) -> Result<()> {
        if self.earlier > 0 {
            output::line(&format!(
                "{} earlier decisions are left out; narrow them by a name or -n.",
                self.earlier
            ));
        }
        for record in self.kept.values() {
            print_record(record);
        }
        if self.kept.is_empty() {
            output::line("No decision is on record. A request in which no policy found anything leaves none.");
        }
        if self.garbled > 0 {
            output::coloured(
                Colour::Yellow,
                &format!("Left out, lines that are cut or garbled: {}", self.garbled),
            );
        }
        Ok(())
    }

    fn closing_notes(&self) -> Vec<&str> {
        let note = "note: these are the logs of today's replicas; for older decisions, name an audit log or a saved log with --from";
        Vec::from_iter(self.is_from_replicas.then_some(note))
    }
}

fn print_record(record: &Record) {
    let Record {
        time,
        operation,
        kind,
        namespace,
        name,
        user,
        verdict,
        ..
    } = record;
    let colour = match verdict.as_str() {
        "denied" => Colour::Red,
        "changed" => Colour::Yellow,
        _ => Colour::Green,
    };
    let dry_run = if record.dry_run { ", as a dry run" } else { "" };
    let title = format!("{time:.0} {operation} {kind} {namespace}/{name}: {verdict}, for {user}{dry_run}");
    output::coloured(colour, &output::single_line(&title));
    for finding in &record.findings {
        output::line(&output::single_line(&format!("  {}", describe(finding))));
        if !finding.also_in.is_empty() {
            let names: Vec<_> = finding.also_in.iter().map(|other| other.name.as_str()).collect();
            output::line(&output::single_line(&format!("    also in: {}", names.join(", "))));
        }
    }
    if let Some(count) = record.left_out {
        output::line(&format!("  and {count} more"));
    }
}

fn describe(finding: &RecordedFinding) -> String {
    let RecordedFinding {
        policy,
        generation,
        check,
        effect,
        message,
        ..
    } = finding;
    let mode = if finding.mode == Mode::Enforce {
        ""
    } else {
        ", not enforced"
    };
    match &finding.exemption {
        Some(exemption) => {
            format!("policy {policy} (generation {generation}): the exemption {exemption} lifted {check}")
        }
        None => format!("policy {policy} (generation {generation}{mode}), {check}, {effect}: {message}"),
    }
}
