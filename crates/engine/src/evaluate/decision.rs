//! The answer to a request.

use std::collections::BTreeSet;

use json_patch::PatchOperation;

use super::lines;
use crate::{model::exemption::Exemption, model::finding::Finding};

/// What the policies make of a request.
#[derive(Debug, Default)]
pub struct Decision {
    /// Everything that was found, in the order of evaluation.
    pub findings: Vec<Finding>,
    /// The changes to the Pod. A denied Pod has none.
    pub patch: Vec<PatchOperation>,
    /// Each `policy/exemption` without which the Pod would have been changed or refused.
    pub exempted: Vec<String>,
    /// What those lifted, as far as that is known: the `policy/exemption`, and the id of a check.
    pub lifted: Vec<(String, String)>,
}

impl Decision {
    /// Whether the Pod is refused.
    pub fn is_denied(&self) -> bool {
        self.findings.iter().any(Finding::denies)
    }

    /// `findings` are those that there would be without any exemption.
    pub(super) fn note_exemption(&mut self, policy: &str, exemption: &Exemption, findings: &[Finding]) {
        let name = format!("{policy}/{}", exemption.source.name);
        let lifted = findings
            .iter()
            .filter(|finding| finding.is_violation() && exemption.lifts_source_of(finding));
        let checks: BTreeSet<_> = lifted.map(Finding::check_id).collect();
        self.lifted
            .extend(checks.into_iter().map(|check| (name.clone(), check)));
        self.exempted.push(name);
    }

    /// A Pod that is denied is not changed as well.
    pub(super) fn drop_changes_if_denied(&mut self) {
        if self.is_denied() {
            self.findings.retain(|finding| !finding.effect.is_change());
            self.patch.clear();
        }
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
