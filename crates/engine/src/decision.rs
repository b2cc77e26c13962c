//! The result of an evaluation.

use json_patch::PatchOperation;

use crate::Finding;

/// The most findings that one message spells out.
const MAX_LISTED: usize = 100;

/// What the policies make of a request.
#[derive(Debug, Default)]
pub struct Decision {
    /// Everything that was found, in the order of evaluation.
    pub findings: Vec<Finding>,
    /// The changes to the Pod. A denied Pod has none.
    pub patch: Vec<PatchOperation>,
    /// Whether [`Facts::hurry`](crate::Facts::hurry) cut the rules short. Then it is no decision: ask again without.
    pub unfinished: bool,
}

impl Decision {
    /// Whether the Pod is refused.
    pub fn is_denied(&self) -> bool {
        self.findings.iter().any(Finding::denies)
    }

    /// Why the Pod is refused, if it is: every violation, one to a line.
    pub fn denial(&self) -> Option<String> {
        match self.listed(Finding::denies).as_slice() {
            [] => None,
            [only] => Some(only.clone()),
            many => Some(format!("the Pod breaks several requirements:\n- {}", many.join("\n- "))),
        }
    }

    /// The warnings for the client.
    pub fn warnings(&self) -> Vec<String> {
        self.listed(Finding::warns)
    }

    /// Renders some of the findings, and counts those past a limit.
    pub fn listed(&self, keep: impl Fn(&Finding) -> bool) -> Vec<String> {
        let mut kept: Vec<_> = self.findings.iter().filter(|finding| keep(finding)).collect();
        if kept.len() > MAX_LISTED {
            // What is said of a whole policy, such as a limit that the Pod is over, must not be what is left out.
            kept.sort_by_key(|finding| !finding.feature.is_empty());
        }
        let mut kept = kept.into_iter();
        let mut lines: Vec<_> = kept.by_ref().take(MAX_LISTED).map(Finding::to_string).collect();
        match kept.count() {
            0 => {}
            more => lines.push(format!("and {more} more")),
        }
        lines
    }
}
