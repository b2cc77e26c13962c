//! What `test` prints.

use std::{collections::BTreeSet, time::Duration};

use json_patch::PatchOperation;
use podusher_engine::evaluate::Decision;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::output::{self, Colour};

/// The shortest diff takes quadratic time to find. After this long, a Pod gets one that is correct but longer.
const DIFF_TIME: Duration = Duration::from_secs(1);
const DIFF_CONTEXT_LINES: usize = 2;

pub struct Report {
    pub outcomes: Vec<Outcome>,
    pub assumptions: BTreeSet<String>,
}

/// What happens to one Pod or workload.
#[derive(Serialize)]
pub struct Outcome {
    object: String,
    source: String,
    verdict: Verdict,
    denial: Option<String>,
    warnings: Vec<String>,
    findings: Vec<String>,
    patch: Vec<PatchOperation>,
    /// The Pod as it would be stored. It is kept only for output as data.
    pod: Option<Value>,
    /// What text output shows in its place.
    #[serde(skip)]
    diff: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Admitted,
    Changed,
    Denied,
}

impl Verdict {
    fn name(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Changed => "changed",
            Self::Denied => "denied",
        }
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Report {
    pub fn has_denial(&self) -> bool {
        self.count(Verdict::Denied) > 0
    }

    /// Converts one outcome at a time, so that the Pods are never all held twice.
    pub fn into_data(self) -> Value {
        let mut data = json!({"assumptions": self.assumptions});
        data["results"] = self.outcomes.into_iter().map(|outcome| json!(outcome)).collect();
        data
    }

    pub fn print(&self) {
        for outcome in &self.outcomes {
            outcome.print();
        }
        for assumption in &self.assumptions {
            output::coloured(Colour::Yellow, &format!("Assumed that {assumption}."));
        }
        output::line(&format!(
            "{} admitted as written, {} changed, {} denied",
            self.count(Verdict::Admitted),
            self.count(Verdict::Changed),
            self.count(Verdict::Denied)
        ));
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.verdict == verdict)
            .count()
    }
}

impl Outcome {
    pub fn new(object: String, source: String, decision: Decision, pod: Value) -> Self {
        let denial = decision.denial();
        let warnings = decision.warnings();
        let findings = decision.listed(|_| true);
        let (verdict, patch, pod) = if denial.is_some() {
            (Verdict::Denied, Vec::new(), None)
        } else if decision.patch.is_empty() {
            (Verdict::Admitted, Vec::new(), Some(pod))
        } else {
            (Verdict::Changed, decision.patch, Some(pod))
        };
        Self {
            object,
            source,
            verdict,
            denial,
            warnings,
            findings,
            patch,
            pod,
            diff: String::new(),
        }
    }

    /// A diff takes far less memory than its Pod.
    pub fn replace_pod_with_diff(&mut self, before: &Value) {
        let Some(after) = self.pod.take() else { return };
        if after == *before {
            return;
        }
        let before = podusher_yaml::to_string(before);
        let after = podusher_yaml::to_string(&after);
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
        self.diff = diff.unified_diff().context_radius(DIFF_CONTEXT_LINES).to_string();
    }

    fn print(&self) {
        let colour = if self.verdict == Verdict::Denied {
            Colour::Red
        } else {
            Colour::Green
        };
        output::coloured(
            colour,
            &format!("{}: {} ({})", self.object, self.verdict.name(), self.source),
        );
        for finding in &self.findings {
            output::line(&format!("  {finding}"));
        }
        for line in self.diff.lines() {
            let indented = format!("    {line}");
            match line.chars().next() {
                Some('+') => output::coloured(Colour::Green, &indented),
                Some('-') => output::coloured(Colour::Red, &indented),
                _ => output::line(&indented),
            };
        }
    }
}
