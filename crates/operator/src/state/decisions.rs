//! This replica's recent decisions.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use podusher_engine::Finding;

/// How many denials are kept, would-be ones included, and as many other decisions, so that routine does not push denials out.
const KEPT: usize = 250;
const MAX_FINDINGS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
    Policy,
    Early,
    Workload,
    /// For claims, and the sources of variables.
    Referred,
}

impl Webhook {
    pub const ALL: [Self; 6] = [
        Self::Mutate,
        Self::Validate,
        Self::Policy,
        Self::Early,
        Self::Workload,
        Self::Referred,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Policy => "policy",
            Self::Early => "early",
            Self::Workload => "workload",
            Self::Referred => "referred",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Changed,
    Denied,
    /// Answered with an HTTP error.
    Error,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Allowed, Self::Changed, Self::Denied, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Changed => "changed",
            Self::Denied => "denied",
            Self::Error => "error",
        }
    }
}

pub struct RecentDecision {
    pub time: Timestamp,
    pub webhook: Webhook,
    pub verdict: Verdict,
    pub namespace: String,
    /// The Pod's name or, while it has none, its `generateName`. For any other object, its kind and name.
    pub pod: String,
    /// The workload that it belongs to.
    pub owner: String,
    pub user: String,
    pub dry_run: bool,
    pub findings: Vec<Finding>,
    /// Each `policy/exemption` that the Pod needed.
    pub exempted: Vec<String>,
}

impl RecentDecision {
    /// Whether a policy found something, or let the Pod off.
    pub fn concerns(&self, policy: &str) -> bool {
        let is_its_exemption = |pair: &String| pair.split_once('/').is_some_and(|(own, _)| own == policy);
        self.findings.iter().any(|finding| *finding.policy == *policy) || self.exempted.iter().any(is_its_exemption)
    }
}

#[derive(Default)]
struct Queues {
    denials: VecDeque<Arc<RecentDecision>>,
    others: VecDeque<Arc<RecentDecision>>,
}

#[derive(Clone, Default)]
pub struct Decisions(Arc<Mutex<Queues>>);

impl Decisions {
    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, mut record: RecentDecision) {
        record.findings.sort_by_key(|finding| !finding.would_deny());
        record.exempted.truncate(MAX_FINDINGS);
        record.findings.truncate(MAX_FINDINGS);
        record.findings.shrink_to(MAX_FINDINGS);
        for finding in &mut record.findings {
            finding.shed_evidence();
        }
        let mut queues = self.lock();
        let queue = if record.verdict == Verdict::Denied {
            &mut queues.denials
        } else if record.findings.first().is_some_and(Finding::would_deny) {
            // These Pods are admitted, so one workload can have hundreds. Its latest stands for them all.
            queues.denials.retain(|kept| {
                kept.verdict == Verdict::Denied || (&kept.namespace, &kept.owner) != (&record.namespace, &record.owner)
            });
            &mut queues.denials
        } else {
            &mut queues.others
        };
        queue.truncate(KEPT - 1);
        queue.push_front(Arc::new(record));
    }

    pub fn newest_first(&self) -> Vec<Arc<RecentDecision>> {
        let queues = self.lock();
        let mut all: Vec<_> = queues.others.iter().chain(&queues.denials).cloned().collect();
        all.sort_by_key(|record| Reverse(record.time));
        all
    }
}

#[cfg(test)]
mod tests {
    use podusher_engine::{
        FactKey, Policy, Protected, Snapshot,
        evaluate::{Attempt, Effort, Facts, Review, validate},
    };
    use serde_json::json;

    use super::*;

    fn would_be_denial() -> Vec<Finding> {
        let policy = Policy::compile("p", &json!({"mode": "Audit", "features": {"podSecurity": {}}}));
        let pod = json!({"metadata": {"namespace": "a"}, "spec": {"hostIPC": true}});
        let mut facts = Facts::default();
        facts.assume(FactKey::Namespace("a".into()), None);
        facts.assume(FactKey::Exemptions("a".into()), None);
        let review = Review::of_existing(&pod, Timestamp::UNIX_EPOCH);
        match validate(
            &Snapshot::new([policy.into()], Protected::default()),
            &review.knowing(&facts),
            Effort::Full,
        ) {
            Attempt::Decided(decision) => decision.findings,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_short_jobs_would_be_denial_outlasts_harmless_pods_and_a_large_workload() {
        let decisions = Decisions::default();
        let push = |owner: &str, findings: &[Finding]| {
            decisions.push(RecentDecision {
                time: Timestamp::UNIX_EPOCH,
                webhook: Webhook::Validate,
                verdict: Verdict::Allowed,
                namespace: "a".into(),
                pod: String::new(),
                owner: owner.into(),
                user: String::new(),
                dry_run: false,
                findings: findings.to_vec(),
                exempted: Vec::new(),
            });
        };
        let findings = would_be_denial();
        push("Job/short", &findings);
        for _ in 0..2 * KEPT {
            push("Deployment/large", &findings);
            push("Pod/harmless", &[]);
        }
        let mut kept = decisions.newest_first();
        kept.retain(|record| !record.findings.is_empty());
        assert_eq!(
            kept.iter().map(|record| &record.owner).collect::<Vec<_>>(),
            ["Deployment/large", "Job/short"]
        );
    }
}
