//! What an audit has found: exact counts, and a bounded number of violations.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use podusher_engine::{
    Exemption, Exemptions, Finding,
    evaluate::{Coverage, Examination, Verdict},
};
use serde_json::Value;

use super::{
    policies::{Loaded, LoadedPolicy, SnapshotNumber},
    violations::{Violation, Violations},
};

pub struct Audit {
    /// When it began.
    pub time: Timestamp,
    pub counts: BTreeMap<String, Counts>,
    pub violations: Violations,
    pub unexamined: Option<Unexamined>,
    /// The `Exemption` objects as they were when it began.
    exemptions: Arc<Exemptions>,
    /// How many Pods need each of those.
    needed: BTreeMap<String, i64>,
}

/// One policy's counts of Pods.
#[derive(Default)]
pub struct Counts {
    /// Tells which generation of the policy was audited.
    since: SnapshotNumber,
    pub pods: i64,
    pub violations: i64,
    /// The violations that would be refused. The others would be changed.
    pub denied: i64,
    /// How many Pods have a verdict that depends on who created them.
    pub uncertain: i64,
    /// Claims and their templates that would be refused. They are no violations, which are Pods.
    pub denied_claims: i64,
    /// By the policy's own exemptions. One that depends on the requester has no count.
    pub exempt: BTreeMap<String, i64>,
}

/// The Pods that were too large to examine.
pub struct Unexamined {
    pub count: u64,
    pub first: String,
}

impl Counts {
    fn zero(loaded: &LoadedPolicy) -> Self {
        let mut counts = Self {
            since: loaded.since,
            ..Self::default()
        };
        for exemption in loaded.policy.exemptions() {
            if !exemption.depends_on_requester() {
                counts.exempt.insert(exemption.name().to_owned(), 0);
            }
        }
        counts
    }
}

impl Audit {
    pub fn new(loaded: &Loaded, exemptions: Arc<Exemptions>, time: Timestamp) -> Self {
        let mut counts = BTreeMap::new();
        for (name, policy) in &loaded.by_name {
            counts.insert(name.clone(), Counts::zero(policy));
        }
        Self {
            time,
            counts,
            violations: Violations::default(),
            unexamined: None,
            exemptions,
            needed: BTreeMap::new(),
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

    /// Counts a claim once for each policy among its denials.
    pub fn add_denied_claim(&mut self, denials: &[Finding]) {
        for of_one_policy in denials.chunk_by(|a, b| a.policy == b.policy) {
            if let Some(counts) = self.counts.get_mut(&*of_one_policy[0].policy) {
                counts.denied_claims += 1;
            }
        }
    }

    /// Counts a Pod under a policy that matches it.
    pub fn add(&mut self, pod: &Value, examination: &Examination<'_>) {
        let Some(counts) = self.counts.get_mut(examination.policy.name()) else {
            return;
        };
        counts.pods += 1;
        for (exemption, coverage) in &examination.exemptions {
            if *coverage == Coverage::Covers && exemption.policy().is_none() {
                *counts.exempt.entry(exemption.name().to_owned()).or_default() += 1;
            }
        }
        for object in examination
            .needed_exemptions
            .iter()
            .filter(|needed| needed.policy().is_some())
        {
            *self.needed.entry(object.name().to_owned()).or_default() += 1;
        }
        counts.uncertain += i64::from(examination.is_uncertain());
        let Some(verdict) = examination.verdict() else { return };
        counts.violations += 1;
        if verdict == Verdict::Denied {
            counts.denied += 1;
        }
        self.violations.add(Violation::new(pod, examination, verdict));
    }

    /// The counts of this very generation of a policy, if that was the one audited.
    pub fn counts_of(&self, loaded: &LoadedPolicy) -> Option<&Counts> {
        let counts = self.counts.get(loaded.policy.name())?;
        (counts.since == loaded.since).then_some(counts)
    }

    /// How many Pods need an object, if this very generation of it was audited, and of its policy.
    pub fn pods_needing(&self, object: &Arc<Exemption>, loaded: &Loaded) -> Option<i64> {
        let audited = self.exemptions.in_namespace(object.namespace());
        let is_current =
            audited.iter().any(|own| Arc::ptr_eq(own, object)) && self.is_current(object.policy()?, loaded);
        is_current.then(|| self.needed.get(object.name()).copied().unwrap_or_default())
    }

    /// Whether it audited the generation of a policy that is now loaded.
    pub fn is_current(&self, policy: &str, loaded: &Loaded) -> bool {
        loaded
            .by_name
            .get(policy)
            .is_some_and(|policy| self.counts_of(policy).is_some())
    }

    /// Whether a policy has been added or changed since it began.
    pub fn is_behind(&self, loaded: &Loaded) -> bool {
        loaded.by_name.keys().any(|name| !self.is_current(name, loaded))
    }

    /// Whether some violations were counted and not kept.
    pub fn is_truncated(&self) -> bool {
        let counted: i64 = self.counts.values().map(|counts| counts.violations).sum();
        usize::try_from(counted).is_ok_and(|counted| counted > self.violations.count())
    }

    /// Whether some of those were denials.
    pub fn has_dropped_denials(&self) -> bool {
        let counted: i64 = self.counts.values().map(|counts| counts.denied).sum();
        let kept = self.violations.iter().filter(|kept| kept.verdict == Verdict::Denied);
        usize::try_from(counted).is_ok_and(|counted| counted > kept.count())
    }
}
