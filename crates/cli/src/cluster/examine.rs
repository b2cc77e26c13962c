//! Examines existing Pods as the audit does, and puts the results into words.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use podusher_client::RUNNING_PODS;
use podusher_engine::{
    Effect, Finding, Missing, Policy, Snapshot,
    evaluate::{
        Attempt, Coverage, Effort, Examination, FactSource, Facts, Purpose, Review, Verdict, as_authored, decide,
        examine, examine_matching,
    },
    items, text,
};
use serde_json::Value;

use super::{Cluster, error::explain, protected::protected_namespaces};
use crate::output;

type Examine = for<'a> fn(&'a Snapshot, &Review<'_>) -> Attempt<Vec<Examination<'a>>>;

/// The cluster's policies, and the facts that have been looked up for them so far.
pub struct Examiner<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) snapshot: Snapshot,
    pub(super) facts: Facts,
}

impl<'a> Examiner<'a> {
    /// Each of `drafts` takes the place of a stored policy of its name.
    pub async fn new(cluster: &'a Cluster, drafts: &[Arc<Policy>]) -> Result<Self> {
        let mut policies = Vec::new();
        for stored in cluster.policies().await?.unwrap_or_default() {
            if drafts.iter().all(|draft| draft.name() != stored.name()) {
                policies.push(Arc::new(stored.compile()));
            }
        }
        policies.extend_from_slice(drafts);
        let snapshot = Snapshot::new(policies, protected_namespaces(cluster).await?);
        Ok(Self {
            cluster,
            snapshot,
            facts: Facts::default(),
        })
    }

    pub fn policies(&self) -> &[Arc<Policy>] {
        self.snapshot.policies()
    }

    /// Examines each unfinished Pod, of one namespace or of all, under the policies that match it. Returns how many there were.
    pub async fn examine_all(
        &mut self,
        namespace: Option<&str>,
        mut each: impl FnMut(&Value, &PolicyResult<'_>) -> Result<()>,
    ) -> Result<usize> {
        let mut pods = self
            .cluster
            .stream(&self.cluster.narrowed::<Pod>(namespace), RUNNING_PODS);
        let mut count = 0;
        let outcome = async {
            while let Some(pod) = pods.next::<Value>().await? {
                let pod = as_authored(pod);
                for result in self.examine_by(examine_matching, &pod).await {
                    each(&pod, &result)?;
                }
                count += 1;
                output::progress_of(count, "Pods checked");
            }
            Ok(count)
        };
        let outcome = outcome.await;
        // Before an error is printed too.
        output::progress("");
        outcome
    }

    /// A result for each policy. The Pod has been through [`as_authored`].
    pub async fn examine(&mut self, pod: &Value) -> Vec<PolicyResult<'_>> {
        self.examine_by(examine, pod).await
    }

    async fn examine_by(&mut self, examine: Examine, pod: &Value) -> Vec<PolicyResult<'_>> {
        let review = Review::of_existing(pod, jiff::Timestamp::now());
        let snapshot = &self.snapshot;
        let evaluation = |facts: &Facts, _| examine(snapshot, &review.knowing(facts));
        let examinations = decide(evaluation, Effort::Full, &mut self.cluster, &mut self.facts).await;
        examinations.into_iter().map(PolicyResult).collect()
    }
}

impl FactSource for &Cluster {
    /// A lookup that fails is a fact too: the policies that need it report the cause.
    async fn supply(&mut self, missing: Missing, _: Purpose, facts: &mut Facts) {
        for key in missing.0 {
            match podusher_client::get(&self.client, &key.path()).await {
                Ok(object) => facts.assume(key, object.as_ref()),
                Err(error) => facts.record(key, Err(explain(&error.into()))),
            }
        }
    }
}

/// What one policy would do if the Pod were created as it is now.
pub struct PolicyResult<'a>(Examination<'a>);

impl PolicyResult<'_> {
    pub fn policy(&self) -> &Policy {
        self.0.policy
    }

    /// `None` if the Pod is no violation.
    pub fn violation(&self) -> Option<Verdict> {
        self.0.verdict()
    }

    /// The violation that it is whoever created it.
    pub fn certain_violation(&self) -> Option<Verdict> {
        self.0.certain_verdict()
    }

    /// The exemptions without which it would be one.
    pub fn needed_exemptions(&self) -> &[&str] {
        &self.0.needed_exemptions
    }

    pub fn has_error(&self) -> bool {
        self.has(Effect::is_error)
    }

    pub fn verdict(&self) -> &'static str {
        if self.0.mismatch.is_some() {
            "does not match"
        } else if self.has(|effect| effect == Effect::Deny) {
            "would deny it"
        } else if self.has(Effect::is_change) {
            "would change it"
        } else if self.has_error() {
            "could not be evaluated"
        } else {
            "matches, and is met"
        }
    }

    /// Why the policy does not match.
    pub fn mismatch(&self) -> Option<String> {
        self.0.mismatch.as_ref().map(ToString::to_string)
    }

    pub fn findings(&self) -> Vec<String> {
        self.0.findings.iter().map(Finding::describe).collect()
    }

    /// A line for each of the policy's exemptions.
    pub fn exemptions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, coverage) in &self.0.exemptions {
            let state = match coverage {
                Coverage::Covers if self.0.needed_exemptions.contains(name) => "covers it, and is needed",
                Coverage::Covers => "covers it",
                Coverage::DependsOnCreator => "may cover it, depending on who created it",
                Coverage::Expired => "has expired",
                Coverage::Unrelated => "does not cover it",
            };
            lines.push(format!("exemption {name} {state}"));
        }
        lines
    }

    /// An exemption by user or group that may have covered whoever created the Pod.
    pub fn unless_exemption(&self) -> Option<&str> {
        self.0.unless_exemption()
    }

    fn has(&self, wanted: fn(Effect) -> bool) -> bool {
        self.0.findings.iter().any(|finding| wanted(finding.effect))
    }
}

/// The workload that a Pod belongs to, as far as the Pod itself tells.
pub fn owner_name(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    let mut owners = items(&metadata["ownerReferences"]).iter();
    let Some(owner) = owners.find(|owner| owner["controller"] == true) else {
        return format!("Pod/{}", text(&metadata["name"]));
    };
    let (kind, name) = (text(&owner["kind"]), text(&owner["name"]));
    let hash = format!("-{}", text(&metadata["labels"]["pod-template-hash"]));
    match name.strip_suffix(&hash) {
        Some(deployment) if kind == "ReplicaSet" => format!("Deployment/{deployment}"),
        _ => format!("{kind}/{name}"),
    }
}
