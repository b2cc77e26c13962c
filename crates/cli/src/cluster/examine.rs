//! Examines existing Pods as the audit does, and puts the results into words.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use anyhow::{Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use podusher_client::RUNNING_PODS;
use podusher_engine::{
    Effect, Exemption, Exemptions, Fact, FactKey, Finding, Namespace, Policy, PresetLookup, Presets, Snapshot,
    Template,
    evaluate::{Coverage, Examination, Origin, Progress, Review, Verdict, as_authored, examine, examine_matching},
    items,
};
use serde_json::Value;

use super::{Cluster, protected::protected_namespaces, world::World};
use crate::output;

/// The cluster's policies, and what has been looked up for them so far.
pub struct Examiner<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) world: World<'a>,
    /// The cluster without the drafts, if the two are to be compared.
    today: Option<World<'a>>,
    presets: Presets,
    presets_read: BTreeSet<PresetLookup>,
}

/// What is not applied yet. Each takes the place of a stored object of its name.
#[derive(Default)]
pub struct Drafts {
    pub policies: Vec<Arc<Policy>>,
    pub exemptions: Vec<Arc<Exemption>>,
    /// Whether each forecast is also to say what becomes of its Pod without them.
    pub are_compared: bool,
}

/// What the policies that match a Pod would do to it.
pub struct Forecast<'a> {
    pub results: Vec<PolicyResult<'a>>,
    /// What becomes of it without the drafts, if that was asked for.
    pub today: Option<Fate>,
}

/// What the enforcing policies together do to a Pod.
#[derive(PartialEq)]
pub enum Fate {
    Admitted,
    Changed(BTreeSet<String>),
    Denied,
}

impl Fate {
    pub fn of(results: &[PolicyResult<'_>]) -> Self {
        let enforced = results.iter().filter(|result| result.policy().is_enforced());
        let mut changes = BTreeSet::new();
        for finding in enforced.flat_map(|result| &result.0.findings) {
            if finding.would_deny() {
                return Self::Denied;
            }
            changes.extend(finding.effect.is_change().then(|| finding.describe()));
        }
        if changes.is_empty() {
            Self::Admitted
        } else {
            Self::Changed(changes)
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Admitted => "admitted as it is",
            Self::Changed(_) => "changed",
            Self::Denied => "denied",
        }
    }
}

impl<'a> Examiner<'a> {
    pub async fn new(cluster: &'a Cluster, drafts: &Drafts) -> Result<Self> {
        let stored = cluster.policies().await?.unwrap_or_default();
        let mut policies: Vec<_> = stored.iter().map(|policy| Arc::new(policy.compile())).collect();
        let mut exemptions = match cluster.exemptions().await {
            Err(kube::Error::Api(status)) if status.code == 403 => {
                if stored.iter().any(|policy| policy.spec.get("grants").is_some()) {
                    bail!("{}", status.message);
                }
                // Without grants, none can count.
                Vec::new()
            }
            listed => listed?,
        };
        let protected = protected_namespaces(cluster).await?;
        let mut today = None;
        if drafts.are_compared {
            today = Some(World::new(
                cluster,
                Snapshot::new(policies.clone(), protected.clone()),
                &exemptions,
            ));
        }
        policies.retain(|policy| drafts.policies.iter().all(|draft| draft.name() != policy.name()));
        policies.extend_from_slice(&drafts.policies);
        let drafted: BTreeSet<_> = drafts.exemptions.iter().map(|draft| draft.name()).collect();
        exemptions.retain(|exemption| !drafted.contains(exemption.name()));
        exemptions.extend_from_slice(&drafts.exemptions);
        Ok(Self {
            cluster,
            world: World::new(cluster, Snapshot::new(policies, protected), &exemptions),
            today,
            presets: Presets::default(),
            presets_read: BTreeSet::new(),
        })
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.world.snapshot
    }

    pub fn exemptions(&self) -> &Exemptions {
        self.world.exemptions()
    }

    /// Takes an object, such as a Namespace, for the cluster's. Says whether it is of such a kind.
    pub fn assume(&mut self, object: &Value) -> bool {
        let key = FactKey::of(object);
        key.map(|key| self.world.facts.assume(key, Some(object))).is_some()
    }

    pub fn policies(&self) -> &[Arc<Policy>] {
        self.world.snapshot.policies()
    }

    pub fn is_protected(&self, namespace: &str) -> bool {
        self.world.snapshot.protected().contains(namespace)
    }

    /// `None` if the cluster has no such namespace.
    pub async fn namespace(&mut self, name: &str) -> Result<Option<Arc<Namespace>>> {
        let key = FactKey::Namespace(name.to_owned());
        if self.world.facts.get(&key).is_none() {
            let object = self.cluster.get_json(&key.path()).await?;
            self.world.facts.assume(key.clone(), object.as_ref());
        }
        Ok(match self.world.facts.get(&key) {
            Some(Fact::Namespace(namespace)) => Some(namespace.clone()),
            _ => None,
        })
    }

    /// Examines each unfinished Pod, of one namespace or of all. Returns how many there were.
    pub async fn examine_all(
        &mut self,
        namespace: Option<&str>,
        mut each: impl FnMut(&Value, &Forecast<'_>) -> Result<()>,
    ) -> Result<usize> {
        let mut pods = self
            .cluster
            .stream(&self.cluster.narrowed::<Pod>(namespace), RUNNING_PODS);
        let mut count = 0;
        let outcome = async {
            while let Some(pod) = pods.next::<Value>().await? {
                let pod = as_authored(pod);
                each(
                    &pod,
                    &self
                        .forecast_admitted(&Review::of_existing(&pod, Timestamp::now()))
                        .await,
                )?;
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
        let review = Review::of_existing(pod, Timestamp::now());
        let examinations = self
            .world
            .evaluate(|snapshot, facts| examine(snapshot, &review.knowing(facts)))
            .await;
        examinations.into_iter().map(PolicyResult).collect()
    }

    /// Forecasts for a Pod that has been through the webhooks.
    pub async fn forecast_admitted(&mut self, review: &Review<'_>) -> Forecast<'_> {
        self.forecast(review, false).await
    }

    /// Forecasts for the Pod that `origin` would make of a template.
    pub async fn forecast_template(
        &mut self,
        template: &Template<'_>,
        namespace: &str,
        origin: &Origin,
    ) -> Result<Forecast<'_>> {
        if self.world.snapshot.has_expressions() {
            self.read_presets(template, namespace).await?;
        }
        let written = template.to_pod(namespace);
        let mut pod = written.clone();
        self.presets.fill(&mut pod, namespace);
        let mut review = Review::creation(namespace, origin, &pod, Timestamp::now());
        review.partial_template = template.is_partial().then_some(Cow::Owned(written));
        Ok(self.forecast(&review, true).await)
    }

    async fn read_presets(&mut self, template: &Template<'_>, namespace: &str) -> Result<()> {
        for lookup in template.preset_lookups(namespace) {
            if self.presets_read.contains(&lookup) {
                continue;
            }
            if let Some(found) = self.cluster.get_json(&lookup.path).await? {
                let objects = found.get("items").map_or(std::slice::from_ref(&found), items);
                objects
                    .iter()
                    .for_each(|object| self.presets.add(lookup.kind, namespace, object));
            }
            self.presets_read.insert(lookup);
        }
        Ok(())
    }

    async fn forecast(&mut self, review: &Review<'_>, is_manifest: bool) -> Forecast<'_> {
        let progress = if is_manifest {
            Progress::Manifest(&self.presets)
        } else {
            Progress::Admitted
        };
        let mut all = Vec::new();
        for world in self.today.iter_mut().chain([&mut self.world]) {
            let examinations = world
                .evaluate(|snapshot, facts| examine_matching(snapshot, &review.knowing(facts), progress))
                .await;
            all.push(examinations.into_iter().map(PolicyResult).collect::<Vec<_>>());
        }
        Forecast {
            results: all.pop().unwrap_or_default(),
            today: all.pop().as_deref().map(Fate::of),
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
    pub fn needed_exemptions(&self) -> &[Arc<Exemption>] {
        &self.0.needed_exemptions
    }

    /// Whether what it finds depends on who creates the Pod.
    pub fn is_uncertain(&self) -> bool {
        self.0.is_uncertain()
    }

    pub fn has_error(&self) -> bool {
        self.has(Effect::is_error)
    }

    pub fn verdict(&self) -> &'static str {
        if self.0.mismatch.is_some() {
            "does not match"
        } else if self.violation() == Some(Verdict::Denied) {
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

    pub fn raw_findings(&self) -> &[Finding] {
        &self.0.findings
    }

    pub fn findings(&self) -> Vec<String> {
        self.0.findings.iter().map(Finding::describe).collect()
    }

    /// A line for each of the policy's own exemptions, and for each object that can count.
    pub fn exemptions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (exemption, coverage) in &self.0.exemptions {
            let is_needed = self
                .0
                .needed_exemptions
                .iter()
                .any(|needed| Arc::ptr_eq(needed, exemption));
            let state = match coverage {
                Coverage::Covers if is_needed => "covers it, and is needed",
                Coverage::Covers => "covers it",
                Coverage::DependsOnCreator => "may cover it, depending on who created it",
                Coverage::Expired => "has expired",
                Coverage::Unrelated => "does not cover it",
            };
            lines.push(format!("exemption {} {state}", exemption.name()));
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
