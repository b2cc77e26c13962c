//! The record of one review that found something. It goes to the log and to the API server's audit log.
//!
//! Users keep these, so every later release must read them: add fields, and change none.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Mode;

/// What was decided about one request, for whom and why. Most reviews write one, so it borrows what text it can.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record<'a> {
    /// When.
    pub time: Timestamp,
    /// The UID that the API server gave the review.
    pub uid: Cow<'a, str>,
    /// `Create`, `Update`, `Resize` or `Debug`.
    pub operation: Cow<'a, str>,
    /// The object's kind.
    pub kind: Cow<'a, str>,
    /// The object's namespace.
    pub namespace: Cow<'a, str>,
    /// The object's name or, while it has none, its `generateName`.
    pub name: Cow<'a, str>,
    /// The workload that it belongs to, as in `Deployment/web`. One that has none belongs to itself.
    pub owner: Cow<'a, str>,
    /// Who asked.
    pub user: Cow<'a, str>,
    /// `allowed`, `changed` or `denied`.
    pub verdict: Cow<'a, str>,
    /// Whether nothing was stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Denials first.
    pub findings: Vec<RecordedFinding<'a>>,
    /// How many more there were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<usize>,
}

/// One thing that one policy found, or let pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecordedFinding<'a> {
    /// The policy's name.
    pub policy: Cow<'a, str>,
    /// The policy's generation.
    pub generation: i64,
    /// Only under `Enforce` did the effect take place.
    #[serde(skip_serializing_if = "is_enforced")]
    pub mode: Mode,
    /// The check's id, such as `podSecurity/hostPorts`.
    pub check: Cow<'a, str>,
    /// `fill`, `override`, `warn`, `deny`, `skip`, `fail` or `exempt`.
    pub effect: Cow<'a, str>,
    /// The container, as in `spec.containers[0]`, or a workload's template. Empty for the whole object.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub path: Cow<'a, str>,
    /// The exemption that lifted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exemption: Option<Cow<'a, str>>,
    /// What was found, and what was written. It holds no value of the author's variables or arguments.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub message: Cow<'a, str>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_enforced(mode: &Mode) -> bool {
    *mode == Mode::Enforce
}

impl Record<'_> {
    /// The message of its line in the log.
    pub const LOG_MESSAGE: &'static str = "decision";
    /// The key of its audit annotation, after the webhook entry's name.
    pub const ANNOTATION: &'static str = "decision";
    /// The API server keeps only the first value of a key, so the second call about a Pod has its own.
    pub const SECOND_ANNOTATION: &'static str = "final-decision";

    /// One line.
    pub fn to_json(&self) -> String {
        const BYTES_FOR_EACH: usize = 320;
        let mut json = Vec::with_capacity(BYTES_FOR_EACH * (self.findings.len() + 1));
        serde_json::to_writer(&mut json, self).unwrap_or_default();
        String::from_utf8(json).unwrap_or_default()
    }

    /// Whether a policy that is not enforced would have refused the request.
    pub fn would_be_denied(&self) -> bool {
        let would_deny = |finding: &RecordedFinding<'_>| {
            finding.mode != Mode::Enforce && matches!(&*finding.effect, "deny" | "fail")
        };
        self.findings.iter().any(would_deny)
    }
}
