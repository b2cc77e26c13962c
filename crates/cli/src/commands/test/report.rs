//! What `test` prints.

use std::collections::BTreeSet;

use anyhow::Result;
use json_patch::PatchOperation;
use podusher_engine::{Finding, Template, evaluate::Admitted};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{
    input::{Remarks, Submission},
    offline::{Doubt, Verdict},
    output::{self, Colour, Diff, Exit, Outcome},
};

/// As many as the lists of text have.
const MAX_DETAILS: usize = 100;

pub struct Report {
    pub outcomes: Vec<Tested>,
    pub assumptions: BTreeSet<String>,
    pub remarks: Remarks,
    pub only_denials: bool,
    pub fails_strictly: bool,
}

/// What happens to one Pod, or to those of one template.
#[derive(Serialize)]
pub struct Tested {
    object: String,
    /// The template's path. Empty for a Pod.
    template: String,
    source: String,
    /// `None` if a Namespace that is not in the input could have the Pod denied.
    #[serde(serialize_with = "serialize_verdict")]
    verdict: Option<Verdict>,
    /// How such a Namespace could change the verdict.
    doubt: Option<String>,
    denial: Option<String>,
    warnings: Vec<String>,
    findings: Vec<String>,
    /// Each finding with its parts, for programs.
    details: Vec<Detail>,
    /// Each `policy/exemption` that the Pod needed.
    exempted: Vec<String>,
    patch: Vec<PatchOperation>,
    /// The Pod as it would be stored. It is kept only for output as data.
    pod: Option<Value>,
    /// What text output shows in its place.
    #[serde(skip)]
    diff: Diff,
    #[serde(skip)]
    heading: String,
}

#[derive(Serialize)]
struct Detail {
    policy: String,
    /// The feature or rule.
    feature: String,
    /// The id by which exemptions and records name it.
    check: String,
    /// The path of the container, or else of the template.
    path: String,
    effect: &'static str,
    message: String,
}

impl Outcome for Report {
    fn exit(&self) -> Exit {
        if self.fails_strictly || !self.remarks.errors.is_empty() || self.count(None) > 0 {
            Exit::Error
        } else if self.count(Some(Verdict::Denied)) > 0 {
            Exit::Failure
        } else {
            Exit::Success
        }
    }

    fn closing_notes(&self) -> Vec<&str> {
        let mut notes = Vec::new();
        if self.count(None) > 0 {
            notes.push(
                "error: cannot tell what becomes of a Pod without its Namespace; add that to the files, for instance from \
                 `kubectl get namespace NAME -o yaml`",
            );
        }
        if self.fails_strictly {
            notes.push("error: something was skipped, assumed or warned of, and --strict allows none of that");
        }
        notes
    }

    /// Converts one outcome at a time, so that the Pods are never all held twice.
    fn into_data(self) -> Value {
        let mut data = json!(self.remarks);
        data["assumptions"] = json!(self.assumptions);
        data["results"] = self.outcomes.into_iter().map(|outcome| json!(outcome)).collect();
        data
    }

    fn print(&self) -> Result<()> {
        for outcome in &self.outcomes {
            if !self.only_denials || matches!(outcome.verdict, Some(Verdict::Denied) | None) {
                outcome.print();
            }
        }
        for assumption in &self.assumptions {
            output::coloured(Colour::Yellow, &format!("Assumed that {assumption}."));
        }
        self.remarks.print_omissions();
        if !self.outcomes.is_empty() {
            let unknown = match self.count(None) {
                0 => String::new(),
                count => format!(", {count} unknown"),
            };
            output::line(&format!(
                "{} admitted as written, {} changed, {} denied{unknown}{}",
                self.count(Some(Verdict::Admitted)),
                self.count(Some(Verdict::Changed)),
                self.count(Some(Verdict::Denied)),
                self.remarks.tally()
            ));
        }
        Ok(())
    }
}

impl Report {
    /// Whether something was skipped, assumed or warned of.
    pub fn has_caveats(&self) -> bool {
        !(self.assumptions.is_empty() && self.remarks.skipped.is_empty() && self.remarks.warnings.is_empty())
    }

    fn count(&self, verdict: Option<Verdict>) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.verdict == verdict)
            .count()
    }
}

impl Detail {
    fn new(finding: &Finding, template: Option<&Template<'_>>) -> Self {
        Self {
            policy: finding.policy.to_string(),
            feature: finding.feature.to_string(),
            check: finding.check_id(),
            path: template
                .map(|template| template.path_of(finding.container.as_deref()))
                .unwrap_or_default(),
            effect: finding.effect.name(),
            message: finding.describe(),
        }
    }
}

impl Tested {
    pub fn new(submission: &Submission<'_>, admitted: Admitted, doubt: Option<Doubt>) -> Self {
        let template = submission.template.as_ref();
        let Admitted { decision, pod, .. } = admitted;
        let denial = decision.denial();
        let (verdict, doubt) = match doubt {
            Some(Doubt::MayBeDenied(reason)) => (None, Some(reason)),
            Some(Doubt::MayBeAdmitted(reason)) => (Some(Verdict::Denied), Some(reason)),
            None => (Some(Verdict::of(&decision)), None),
        };
        let findings = decision.findings.iter().take(MAX_DETAILS);
        Self {
            object: submission.title.clone(),
            template: template.map_or("", Template::path).to_owned(),
            source: submission.object.place.clone(),
            verdict,
            doubt,
            denial,
            warnings: decision.warnings(),
            findings: decision.listed(|_| true),
            details: findings.map(|finding| Detail::new(finding, template)).collect(),
            pod: matches!(verdict, Some(Verdict::Admitted | Verdict::Changed))
                .then_some(pod)
                .filter(Value::is_object),
            patch: if verdict == Some(Verdict::Changed) {
                decision.patch
            } else {
                Vec::new()
            },
            exempted: decision.exempted,
            diff: Diff::default(),
            heading: submission.heading.clone(),
        }
    }

    /// A diff takes far less memory than its Pod.
    pub fn replace_pod_with_diff(&mut self, before: Option<&Value>) {
        if let (Some(before), Some(after)) = (before, self.pod.take()) {
            self.diff = Diff::between(before, &after);
        }
    }

    fn print(&self) {
        let (colour, verdict) = match self.verdict {
            None => (Colour::Yellow, "cannot tell"),
            Some(denied @ Verdict::Denied) => (Colour::Red, denied.name()),
            Some(verdict) => (Colour::Green, verdict.name()),
        };
        output::coloured(colour, &format!("{}: {verdict} ({})", self.heading, self.source));
        for finding in &self.findings {
            output::line(&format!("  {finding}"));
        }
        for exemption in &self.exempted {
            output::line(&format!("  it needs the exemption {exemption}"));
        }
        if let Some(doubt) = &self.doubt {
            output::line(&format!("  {}", output::single_line(doubt)));
        }
        self.diff.print();
    }
}

#[expect(
    clippy::ref_option,
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes the field so"
)]
fn serialize_verdict<S: Serializer>(verdict: &Option<Verdict>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(verdict.map_or("unknown", Verdict::name))
}
