//! The record of one review that found something. It goes to the log and to the API server's audit log.
//!
//! Users keep these, so every later release must read them: add fields, and change none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Mode;

/// What was decided about one request, for whom and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// When.
    pub time: Timestamp,
    /// The UID that the API server gave the review.
    pub uid: String,
    /// `Create`, `Update`, `Resize` or `Debug`.
    pub operation: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace.
    pub namespace: String,
    /// The object's name or, while it has none, its `generateName`.
    pub name: String,
    /// The workload that it belongs to, as in `Deployment/web`. One that has none belongs to itself.
    pub owner: String,
    /// Who asked.
    pub user: String,
    /// `allowed`, `changed` or `denied`.
    pub verdict: String,
    /// Whether nothing was stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Denials first.
    pub findings: Vec<RecordedFinding>,
    /// How many more there were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<usize>,
}

/// One thing that one policy found, or let pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecordedFinding {
    /// The policy's name.
    pub policy: String,
    /// The policy's generation.
    pub generation: i64,
    /// Only under `Enforce` did the effect take place.
    pub mode: Mode,
    /// The check's id, such as `podSecurity/hostPorts`.
    pub check: String,
    /// `fill`, `override`, `warn`, `deny`, `skip`, `fail` or `exempt`.
    pub effect: String,
    /// The container, as in `spec.containers[0]`, or a workload's template. Empty for the whole object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// The exemption that lifted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exemption: Option<String>,
    /// What was found, and what was written. It holds no value of the author's variables or arguments.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The further containers in which the same was found, and the same was done.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_in: Vec<RecordedContainer>,
}

/// A container that shares a finding with an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedContainer {
    /// Its name.
    pub name: String,
    /// As a finding's own path.
    pub path: String,
}

impl Record {
    /// The message of its line in the log.
    pub const LOG_MESSAGE: &str = "decision";
    /// The key of its audit annotation, after the webhook entry's name.
    pub const ANNOTATION: &str = "decision";
    /// The API server keeps only the first value of a key, so the second call about a Pod has its own.
    pub const SECOND_ANNOTATION: &str = "final-decision";

    /// One line. Most reviews leave a record, so its buffer is sized at once.
    pub fn to_json(&self) -> String {
        const BYTES_FOR_EACH: usize = 320;
        let mut json = Vec::with_capacity(BYTES_FOR_EACH * (self.findings.len() + 1));
        serde_json::to_writer(&mut json, self).unwrap_or_default();
        String::from_utf8(json).unwrap_or_default()
    }

    /// Whether a policy that is not enforced would have refused the request.
    pub fn would_be_denied(&self) -> bool {
        let would_deny =
            |finding: &RecordedFinding| finding.mode != Mode::Enforce && matches!(&*finding.effect, "deny" | "fail");
        self.findings.iter().any(would_deny)
    }
}
