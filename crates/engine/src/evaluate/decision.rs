//! The answer to a request.

use json_patch::PatchOperation;

use super::lines;
use crate::model::finding::Finding;

/// What the policies make of a request.
#[derive(Debug, Default)]
pub struct Decision {
    /// Everything that was found, in the order of evaluation.
    pub findings: Vec<Finding>,
    /// The changes to the Pod. A denied Pod has none.
    pub patch: Vec<PatchOperation>,
    /// Each `policy/exemption` without which the Pod would have been changed or refused.
    pub exempted: Vec<String>,
}

impl Decision {
    /// Whether the Pod is refused.
    pub fn is_denied(&self) -> bool {
        self.findings.iter().any(Finding::denies)
    }

    /// Why the Pod is refused, if it is: every violation, on one line.
    pub fn denial(&self) -> Option<String> {
        lines::denial(&self.findings)
    }

    /// The warnings for the client.
    pub fn warnings(&self) -> Vec<String> {
        self.listed(Finding::warns)
    }

    /// Renders some of the findings, and counts those past a limit.
    pub fn listed(&self, keep: impl Fn(&Finding) -> bool) -> Vec<String> {
        lines::listed(&self.findings, keep)
    }
}
