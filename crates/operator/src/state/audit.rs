//! What an audit has found: exact counts, and a bounded number of violations.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_engine::{
    Finding,
    evaluate::{Coverage, Examination},
    printable, text,
};
use serde_json::Value;

use super::policies::{Loaded, LoadedPolicy, SnapshotNumber};

const MAX_VIOLATIONS: usize = 5000;
const MAX_VIOLATIONS_PER_POLICY: i64 = 1000;
const MAX_FINDINGS_IN_MESSAGE: usize = 20;
const MAX_MESSAGE: usize = 1000;

pub struct Audit {
    /// When it began.
    pub time: Timestamp,
    pub counts: BTreeMap<String, Counts>,
    pub violations: Vec<Violation>,
    pub unexamined: Option<Unexamined>,
}

/// One policy's counts of Pods.
#[derive(Default)]
pub struct Counts {
    /// Tells which generation of the policy was audited.
    since: SnapshotNumber,
    pub pods: i64,
    pub violations: i64,
    /// Violations that an exemption by requester might lift.
    pub uncertain: i64,
    /// By exemption. One that depends on the requester has no count.
    pub exempt: BTreeMap<String, i64>,
}

/// The Pods that were too large to examine.
pub struct Unexamined {
    pub count: u64,
    pub first: String,
}

/// A Pod that one policy would change or refuse.
#[derive(Clone)]
pub struct Violation {
    pub policy: String,
    pub namespace: String,
    pub pod: String,
    pub uid: String,
    pub message: String,
    /// An exemption that may have covered whoever created the Pod.
    pub unless_exemption: Option<String>,
}

impl Counts {
    fn zero(loaded: &LoadedPolicy) -> Self {
        let mut counts = Self {
            since: loaded.since,
            ..Self::default()
        };
        for exemption in loaded.policy.exemptions() {
            if exemption.users.is_none() && exemption.groups.is_none() {
                counts.exempt.insert(exemption.name.clone(), 0);
            }
        }
        counts
    }
}

impl Violation {
    fn new(pod: &Value, examination: &Examination<'_>) -> Self {
        let metadata = &pod["metadata"];
        let findings = examination.findings.iter().take(MAX_FINDINGS_IN_MESSAGE);
        let messages: Vec<_> = findings.map(Finding::describe).collect();
        Self {
            policy: examination.policy.name().into(),
            namespace: text(&metadata["namespace"]).into(),
            pod: text(&metadata["name"]).into(),
            uid: text(&metadata["uid"]).into(),
            message: printable(&messages.join(". "), MAX_MESSAGE),
            unless_exemption: examination.unless_exemption().map(str::to_owned),
        }
    }
}

impl Audit {
    pub fn new(loaded: &Loaded, time: Timestamp) -> Self {
        let mut counts = BTreeMap::new();
        for (name, policy) in &loaded.by_name {
            counts.insert(name.clone(), Counts::zero(policy));
        }
        Self {
            time,
            counts,
            violations: Vec::new(),
            unexamined: None,
        }
    }

    pub fn add_unexamined(&mut self, namespace: &str, pod: &str) {
        match &mut self.unexamined {
            Some(unexamined) => unexamined.count += 1,
            None => {
                self.unexamined = Some(Unexamined {
                    count: 1,
                    first: format!("{namespace}/{pod}"),
                })
            }
        }
    }

    /// Counts a Pod under a policy that matches it.
    pub fn add(&mut self, pod: &Value, examination: &Examination<'_>) {
        let Some(counts) = self.counts.get_mut(examination.policy.name()) else {
            return;
        };
        counts.pods += 1;
        for &(exemption, coverage) in &examination.exemptions {
            if coverage == Coverage::Covers {
                *counts.exempt.entry(exemption.to_owned()).or_default() += 1;
            }
        }
        if !examination.is_violation() {
            return;
        }
        counts.violations += 1;
        if examination.unless_exemption().is_some() {
            counts.uncertain += 1;
        }
        if counts.violations <= MAX_VIOLATIONS_PER_POLICY && self.violations.len() < MAX_VIOLATIONS {
            self.violations.push(Violation::new(pod, examination));
        }
    }

    /// The counts of this very generation of a policy, if that was the one audited.
    pub fn counts_of(&self, loaded: &LoadedPolicy) -> Option<&Counts> {
        let counts = self.counts.get(loaded.policy.name())?;
        (counts.since == loaded.since).then_some(counts)
    }

    /// Whether it audited the generation of a policy that is now loaded.
    pub fn is_current(&self, policy: &str, loaded: &Loaded) -> bool {
        loaded
            .by_name
            .get(policy)
            .is_some_and(|policy| self.counts_of(policy).is_some())
    }

    /// Whether some violations were counted and not kept.
    pub fn is_truncated(&self) -> bool {
        let counted: i64 = self.counts.values().map(|counts| counts.violations).sum();
        usize::try_from(counted).is_ok_and(|counted| counted > self.violations.len())
    }
}
