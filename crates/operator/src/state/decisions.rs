//! This replica's recent decisions.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use podusher_engine::{Effect, Finding};

/// How many denials are kept, and as many other decisions, so that routine does not push denials out.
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

pub struct Record {
    pub time: Timestamp,
    pub webhook: Webhook,
    pub verdict: Verdict,
    pub namespace: String,
    /// The Pod's name or, while it has none, its `generateName`. For any other object, its kind and name.
    pub pod: String,
    pub user: String,
    pub dry_run: bool,
    pub findings: Vec<Finding>,
    /// Each `policy/exemption` that the Pod needed.
    pub exempted: Vec<String>,
}

impl Record {
    /// Whether a policy found something, or let the Pod off.
    pub fn concerns(&self, policy: &str) -> bool {
        let is_its_exemption = |pair: &String| pair.split_once('/').is_some_and(|(own, _)| own == policy);
        self.findings.iter().any(|finding| *finding.policy == *policy) || self.exempted.iter().any(is_its_exemption)
    }
}

#[derive(Default)]
struct Queues {
    denials: VecDeque<Arc<Record>>,
    others: VecDeque<Arc<Record>>,
}

#[derive(Clone, Default)]
pub struct Decisions(Arc<Mutex<Queues>>);

impl Decisions {
    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, mut record: Record) {
        record.findings.sort_by_key(|finding| finding.effect != Effect::Deny);
        record.exempted.truncate(MAX_FINDINGS);
        record.findings.truncate(MAX_FINDINGS);
        record.findings.shrink_to(MAX_FINDINGS);
        for finding in &mut record.findings {
            finding.shed_evidence();
        }
        let mut queues = self.lock();
        let queue = if record.verdict == Verdict::Denied {
            &mut queues.denials
        } else {
            &mut queues.others
        };
        queue.truncate(KEPT - 1);
        queue.push_front(Arc::new(record));
    }

    pub fn newest_first(&self) -> Vec<Arc<Record>> {
        let queues = self.lock();
        let mut all: Vec<_> = queues.others.iter().chain(&queues.denials).cloned().collect();
        all.sort_by_key(|record| Reverse(record.time));
        all
    }
}
