//! `import --check`: what the result would do to the Pods at hand, if it were enforced.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use podusher_engine::{Finding, Policy, Protected, Snapshot, text};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Drafts, Examiner},
    input::{self, Remarks},
    offline::Admission,
    options::Global,
};

pub struct Checked {
    pods: usize,
    by_policy: BTreeMap<String, Tally>,
}

#[derive(Default)]
struct Tally {
    failed: usize,
    denied: usize,
    first_failure: Option<String>,
    first_denial: Option<String>,
}

pub async fn in_cluster(global: &Global, manifests: &[Value]) -> Result<Checked> {
    let cluster = Cluster::connect(global).await?;
    let drafts = Drafts {
        policies: enforced(manifests),
        ..Drafts::default()
    };
    let mut checked = Checked::new(&drafts.policies);
    let mut examiner = Examiner::new(&cluster, &drafts).await?;
    // `-n` says where the other tool is installed, so it does not narrow this.
    let examined = examiner.examine_all(None, |pod, forecast| {
        let title = format!(
            "Pod {}/{}",
            text(&pod["metadata"]["namespace"]),
            text(&pod["metadata"]["name"])
        );
        for result in &forecast.results {
            checked.add(&title, result.policy(), result.raw_findings());
        }
        Ok(())
    });
    checked.pods = examined.await?;
    Ok(checked)
}

pub fn in_files(global: &Global, manifests: &[Value], files: &[PathBuf]) -> Result<Checked> {
    let namespace = global.namespace.as_deref().unwrap_or("default");
    let policies = enforced(manifests);
    let mut checked = Checked::new(&policies);
    let mut admission = Admission::new(Snapshot::new(policies, Protected::default()));
    let mut remarks = Remarks::default();
    let mut objects = input::read(files)?;
    objects.retain(|object| remarks.keep_error(admission.add_if_fact(object, namespace)) == Some(false));
    let submissions = input::submissions(&objects, namespace, |_, _| false, &mut remarks);
    for submission in submissions.iter().filter(|submission| submission.template.is_some()) {
        let tried = admission.submit(submission, global.user.as_deref(), &global.groups)?;
        for examination in admission.examine(&tried.request, &tried.sent) {
            checked.add(&submission.heading, examination.policy, &examination.findings);
        }
        checked.pods += 1;
    }
    remarks.print_problems();
    ensure!(
        remarks.errors.is_empty(),
        "some of the files to check could not be read"
    );
    ensure!(checked.pods > 0, "there is no Pod or workload in the files to check");
    Ok(checked)
}

fn enforced(manifests: &[Value]) -> Vec<Arc<Policy>> {
    let mut policies = Vec::new();
    for manifest in manifests {
        let mut spec = manifest["spec"].clone();
        spec["mode"] = "Enforce".into();
        policies.push(Policy::compile(text(&manifest["metadata"]["name"]), &spec).into());
    }
    policies
}

impl Checked {
    fn new(policies: &[Arc<Policy>]) -> Self {
        let by_policy = policies
            .iter()
            .map(|policy| (policy.name().to_owned(), Tally::default()))
            .collect();
        Self { pods: 0, by_policy }
    }

    fn add(&mut self, pod: &str, policy: &Policy, findings: &[Finding]) {
        // The cluster may have policies of its own.
        let Some(tally) = self.by_policy.get_mut(policy.name()) else {
            return;
        };
        if let Some(error) = findings.iter().find(|finding| finding.effect.is_error()) {
            tally.failed += 1;
            tally
                .first_failure
                .get_or_insert_with(|| format!("would fail for {pod}: {}", error.describe()));
        } else if let Some(denial) = findings.iter().find(|finding| finding.would_deny()) {
            tally.denied += 1;
            tally
                .first_denial
                .get_or_insert_with(|| format!("would deny {pod}: {}", denial.describe()));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.by_policy.values().any(|tally| tally.failed + tally.denied > 0)
    }

    /// A line for each policy's first failure, and for its first denial.
    pub fn examples(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, tally) in &self.by_policy {
            for example in tally.first_failure.iter().chain(&tally.first_denial) {
                lines.push(format!("{name} {example}"));
            }
        }
        lines
    }

    pub fn result_of(&self, policy: &str) -> String {
        let Tally { failed, denied, .. } = self.by_policy[policy];
        match (failed, denied) {
            (0, 0) => format!("admits all {}", self.pods),
            (0, _) => format!("denies {denied} of {}", self.pods),
            _ => format!("fails for {failed} and denies {denied} of {}", self.pods),
        }
    }
}
