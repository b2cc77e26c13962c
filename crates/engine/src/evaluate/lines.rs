//! Findings as lines of text.

use std::{collections::BTreeSet, fmt::Write};

use crate::model::finding::Finding;

/// The most findings that one message spells out.
const MAX_LISTED: usize = 100;
const HOW_TO_ASK: &str =
    "To ask for an exemption, run: kubectl podusher request NAME -f FILE --for DURATION --reason TEXT";

pub(crate) fn denial(findings: &[Finding]) -> Option<String> {
    let mut lines = listed(findings, Finding::denies);
    // A rule's mutations and its validations can fail in the same words.
    lines.dedup();
    let denials = findings.iter().filter(|finding| finding.denies());
    let help = denials.filter_map(|finding| finding.help.as_deref());
    let denial = one_denial("the Pod", lines, help)?;
    if findings
        .iter()
        .filter(|finding| finding.denies())
        .all(|finding| finding.can_be_granted)
    {
        return Some(format!("{denial}. {HOW_TO_ASK}"));
    }
    Some(denial)
}

/// One line, since an Event is cut at the first newline, and that is where a controller's denial ends up.
pub(crate) fn one_denial<'a>(
    subject: &str,
    mut reasons: Vec<String>,
    help: impl Iterator<Item = &'a str>,
) -> Option<String> {
    const MAX_HELP: usize = 8;
    let mut denial = String::new();
    if reasons.len() <= 1 {
        denial = reasons.pop()?;
    } else {
        let _ = write!(denial, "{subject} breaks several requirements:");
        for (reason, number) in reasons.iter().zip(1..) {
            let _ = write!(denial, " [{number}] {reason}");
        }
    }
    let help: Vec<_> = help.collect::<BTreeSet<_>>().into_iter().take(MAX_HELP).collect();
    if !help.is_empty() {
        let _ = write!(denial, ". Help: {}", help.join(" "));
    }
    Some(denial)
}

pub(crate) fn listed(findings: &[Finding], keep: impl Fn(&Finding) -> bool) -> Vec<String> {
    let mut kept: Vec<_> = findings.iter().filter(|finding| keep(finding)).collect();
    let left_out = kept.len().saturating_sub(MAX_LISTED);
    if left_out > 0 {
        // What is said of a whole policy, such as a limit that the Pod is over, must not be what is left out.
        kept.sort_by_key(|finding| !finding.feature.is_empty());
    }
    let mut lines: Vec<_> = kept.iter().take(MAX_LISTED).map(ToString::to_string).collect();
    if left_out > 0 {
        lines.push(format!("and {left_out} more"));
    }
    lines
}
