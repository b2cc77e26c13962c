//! The report for a spreadsheet: one row for each Pod and each policy that matches it.

use anyhow::Result;

use super::summary::{Record, Report};
use crate::output;

const COLUMNS: [&str; 8] = [
    "namespace",
    "pod",
    "owner",
    "policy",
    "result",
    "exemption",
    "expires",
    "message",
];

pub fn print_header() -> Result<()> {
    print_row(COLUMNS)
}

pub fn print_record(record: &Record) -> Result<()> {
    let names: Vec<_> = record.exemptions.iter().map(|needed| needed.name()).collect();
    let expiries = record.exemptions.iter().filter_map(|needed| needed.source.expires);
    let expires = expiries.min().map(|time| time.to_string());
    print_row([
        record.namespace.as_str(),
        &record.pod,
        &record.owner,
        &record.policy,
        record.compliance.name(),
        &names.join(" "),
        &expires.unwrap_or_default(),
        &record.findings.join(". "),
    ])
}

/// In place of an owner, each row has the object's kind and name.
pub fn print_referred(report: &Report) -> Result<()> {
    for object in &report.referred.denied {
        let (title, message) = (format!("{}/{}", object.kind, object.name), object.findings.join(". "));
        print_row([
            object.namespace.as_str(),
            "",
            &title,
            &object.policy,
            "denied",
            "",
            "",
            &message,
        ])?;
    }
    for gap in &report.referred.unchecked {
        print_row(["", "", "", "", "unchecked", "", "", gap])?;
    }
    Ok(())
}

/// No Pod's row names these.
pub fn print_unused_exemptions(report: &Report) -> Result<()> {
    for exemption in &report.exemptions {
        let result = match exemption.pods {
            _ if exemption.void.is_some() => "void exemption",
            _ if exemption.expired => "expired exemption",
            Some(0) => "unused exemption",
            Some(_) => continue,
            None => "exemption by requester",
        };
        let expires = exemption.expires.map(|time| time.to_string()).unwrap_or_default();
        let reason = exemption.reason.as_deref().unwrap_or_default();
        let namespace = exemption.namespace.as_deref().unwrap_or_default();
        print_row([
            namespace,
            "",
            "",
            &exemption.policy,
            result,
            &exemption.name,
            &expires,
            reason,
        ])?;
    }
    Ok(())
}

pub fn print_row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(|cell| as_text(cell.as_ref())))?;
    output::write(writer.into_inner()?);
    Ok(())
}

/// A spreadsheet runs a cell that starts as a formula does, even in quotes. In many countries it also splits cells at
/// semicolons, so what follows one may start a cell.
fn as_text(cell: &str) -> String {
    let mut pieces = Vec::new();
    for piece in output::single_line(cell).split(';') {
        let start = piece.trim_start_matches(|character: char| character.is_whitespace() || character == '"');
        let guard = if start.starts_with(['=', '+', '-', '@']) {
            "'"
        } else {
            ""
        };
        pieces.push(format!("{guard}{piece}"));
    }
    pieces.join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_formula_starts_after_a_semicolon() {
        assert_eq!(as_text("x;=1+1; \"@a;b"), "x;'=1+1;' \"@a;b");
    }

    #[test]
    fn no_cell_starts_a_formula_or_a_row() {
        let cells = ["=1+1", " @SUM(A1)", "-2", "\t=1", "a\r\n=1", "team-a"];
        let expected = ["'=1+1", "' @SUM(A1)", "'-2", "\\t=1", "a\\r\\n=1", "team-a"];
        assert_eq!(cells.map(as_text), expected);
    }
}
