//! What an examination shows, whoever created the Pod. Nothing records who that was.

use super::examine::{Coverage, Examination, Verdict};
use crate::model::finding::Finding;

impl Examination<'_> {
    /// The verdict by those findings alone that would stand for any creator. `None` if there are none.
    pub fn certain_verdict(&self) -> Option<Verdict> {
        let mut verdict = None;
        for finding in &self.findings {
            if !finding.is_violation() || self.depends_on_creator(finding) {
                continue;
            }
            if finding.would_deny() {
                return Some(Verdict::Denied);
            }
            verdict = Some(Verdict::Changed);
        }
        verdict
    }

    /// Whether some finding would be another if it were known who creates the Pod.
    pub fn is_uncertain(&self) -> bool {
        let reads_requester =
            |finding: &Finding| finding.effect.is_error() && self.policy.parts.reads_requester_for(&finding.feature);
        self.unless_exemption().is_some() || self.findings.iter().any(reads_requester)
    }

    fn depends_on_creator(&self, finding: &Finding) -> bool {
        let parts = &self.policy.parts;
        for (exemption, coverage) in &self.exemptions {
            if *coverage == Coverage::DependsOnCreator && exemption.lifts_source_of(finding) {
                return true;
            }
        }
        parts.reads_requester_for(&finding.feature)
    }
}
