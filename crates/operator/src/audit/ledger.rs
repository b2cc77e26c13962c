//! What an audit has found: exact counts, and a bounded number of violations.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_engine::{Examination, Standing, printable};
use serde_json::Value;

use crate::policies::Loaded;

const MAX_VIOLATIONS: usize = 5000;
const MAX_VIOLATIONS_PER_POLICY: i64 = 1000;
const MAX_TEXT: usize = 1000;

pub struct Ledger {
    pub time: Timestamp,
    pub counts: BTreeMap<String, Counts>,
    pub violations: Vec<Violation>,
    /// How many Pods were too large to examine, and the first of them.
    pub unexamined: Option<(u64, String)>,
}

/// One policy's counts of Pods.
#[derive(Default)]
pub struct Counts {
    /// The version of the policy that was audited.
    pub version: u64,
    pub pods: i64,
    pub violations: i64,
    /// Violations that an exemption by requester might lift.
    pub uncertain: i64,
    /// By exemption. One that depends on the requester has no count.
    pub exempt: BTreeMap<String, i64>,
}

/// A Pod that one policy would change or refuse.
#[derive(Clone)]
pub struct Violation {
    pub policy: String,
    pub namespace: String,
    pub pod: String,
    pub uid: String,
    pub message: String,
    pub doubt: Option<String>,
}

impl Ledger {
    pub(super) fn new(loaded: &Loaded, time: Timestamp) -> Self {
        let counts = loaded.by_name.iter().map(|(name, compiled)| {
            let countable = compiled
                .policy
                .exemptions()
                .filter(|exemption| exemption.users.is_none() && exemption.groups.is_none());
            let exempt = countable.map(|exemption| (exemption.name.clone(), 0)).collect();
            (
                name.clone(),
                Counts {
                    version: compiled.version,
                    exempt,
                    ..Counts::default()
                },
            )
        });
        Self {
            time,
            counts: counts.collect(),
            violations: Vec::new(),
            unexamined: None,
        }
    }

    pub(super) fn pass_over(&mut self, namespace: &str, pod: &str) {
        self.unexamined
            .get_or_insert_with(|| (0, format!("{namespace}/{pod}")))
            .0 += 1;
    }

    pub(super) fn enter(&mut self, pod: &Value, examination: &Examination<'_>) {
        let Some(counts) = self.counts.get_mut(examination.policy.name()) else {
            return;
        };
        counts.pods += 1;
        for (name, _) in examination
            .exemptions
            .iter()
            .filter(|(_, standing)| *standing == Standing::Covers)
        {
            *counts.exempt.entry((*name).to_owned()).or_default() += 1;
        }
        if !examination.is_violation() {
            return;
        }
        counts.violations += 1;
        counts.uncertain += i64::from(examination.doubt().is_some());
        if counts.violations <= MAX_VIOLATIONS_PER_POLICY && self.violations.len() < MAX_VIOLATIONS {
            let field = |name: &str| pod["metadata"][name].as_str().unwrap_or_default().to_owned();
            let messages: Vec<_> = examination
                .findings
                .iter()
                .take(20)
                .map(podusher_engine::Finding::describe)
                .collect();
            self.violations.push(Violation {
                policy: examination.policy.name().into(),
                namespace: field("namespace"),
                pod: field("name"),
                uid: field("uid"),
                message: printable(&messages.join(". "), MAX_TEXT),
                doubt: examination.doubt().map(str::to_owned),
            });
        }
    }

    /// Whether it audited the generation of a policy that is now loaded.
    pub fn is_current(&self, policy: &str, loaded: &Loaded) -> bool {
        self.counts
            .get(policy)
            .zip(loaded.by_name.get(policy))
            .is_some_and(|(counts, compiled)| counts.version == compiled.version)
    }

    /// Whether some violations were counted and not kept.
    pub fn is_truncated(&self) -> bool {
        usize::try_from(self.counts.values().map(|counts| counts.violations).sum::<i64>())
            .is_ok_and(|all| all > self.violations.len())
    }
}
