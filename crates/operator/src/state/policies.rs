//! The compiled policies. A change of any spec makes a whole new [`Loaded`], so a review sees one moment throughout.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, OnceLock, Weak},
};

use jiff::Timestamp;
use podusher_engine::{Effect, Finding, Policy, Protected, Snapshot};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::watch::Receiver;

/// A `resourceVersion` of policies. It means the same to every replica, and falls only when etcd is restored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);

impl Revision {
    pub fn of(resource_version: Option<&str>) -> Self {
        Self(resource_version.unwrap_or_default().parse().unwrap_or_default())
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Counts this replica's snapshots. It never falls, and means nothing to another replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SnapshotNumber(u64);

impl SnapshotNumber {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// What a policy has done on this replica.
#[derive(Default)]
pub struct FindingCounts {
    by_effect: [Counter; Effect::ALL.len()],
    /// Pods and workloads that it has refused.
    pub denials: Counter,
    /// Workloads that it has warned of.
    pub workload_warnings: Counter,
}

impl FindingCounts {
    pub fn of(&self, effect: Effect) -> u64 {
        self.by_effect[effect as usize].get()
    }
}

/// One generation of one policy.
#[derive(Clone)]
pub struct LoadedPolicy {
    pub policy: Arc<Policy>,
    pub uid: String,
    pub created: Timestamp,
    pub generation: i64,
    /// A replica whose watch has reached this has this generation.
    pub revision: Revision,
    /// The revision that began this generation. Zero if it came by a list, which does not tell.
    pub began: Revision,
    /// What went before it, the latest last.
    pub earlier: Vec<Generation>,
    /// The first snapshot that held it.
    pub since: SnapshotNumber,
    /// Shared by all its generations.
    pub findings: Arc<FindingCounts>,
}

/// A generation of a policy that has been superseded.
#[derive(Clone)]
pub struct Generation {
    pub began: Revision,
    /// `None` for the time before the policy was created. The source of policies keeps only the most recent alive.
    pub policy: Option<Weak<Policy>>,
}

impl LoadedPolicy {
    /// What to judge a Pod by, if the mutating webhook was called by the entries of `revision`. `None` if the policy did
    /// not exist then.
    fn as_of(&self, revision: Revision) -> Option<Arc<Policy>> {
        let mut earlier = self.earlier.iter();
        match earlier.rfind(|generation| generation.began <= revision) {
            Some(generation) if self.began > revision && self.policy.needs().mutates() => Some(
                generation
                    .policy
                    .as_ref()?
                    .upgrade()
                    .unwrap_or_else(|| self.policy.clone()),
            ),
            _ => Some(self.policy.clone()),
        }
    }
}

pub type PoliciesByName = BTreeMap<String, Arc<LoadedPolicy>>;

/// Every policy at one moment.
#[derive(Default)]
pub struct Loaded {
    pub number: SnapshotNumber,
    pub snapshot: Snapshot,
    pub by_name: PoliciesByName,
    /// The annotations of networks that policies read.
    pub network_annotations: BTreeSet<String>,
    enforced: OnceLock<Snapshot>,
}

/// `None` until the policies have been listed.
pub type PolicyReceiver = Receiver<Option<Arc<Loaded>>>;

/// The policies of this moment, for a reader to whom none and not yet listed are the same.
pub fn current(policies: &PolicyReceiver) -> Arc<Loaded> {
    policies.borrow().clone().unwrap_or_default()
}

impl Loaded {
    pub fn new(number: SnapshotNumber, by_name: PoliciesByName, protected: Protected) -> Self {
        let snapshot = Snapshot::new(by_name.values().map(|loaded| loaded.policy.clone()), protected);
        let mut network_annotations = BTreeSet::new();
        for policy in snapshot.policies() {
            network_annotations.extend(policy.needs().network_annotations.iter().cloned());
        }
        Self {
            number,
            snapshot,
            by_name,
            network_annotations,
            enforced: OnceLock::new(),
        }
    }

    /// Just the policies that are enforced.
    pub fn enforced(&self) -> &Snapshot {
        self.enforced.get_or_init(|| {
            let enforced = self.snapshot.policies().iter().filter(|policy| policy.is_enforced());
            Snapshot::new(enforced.cloned(), self.snapshot.protected().clone())
        })
    }

    /// The policies as they were when the entries of `revision` were planned, if any that changes Pods is newer.
    pub fn as_of(&self, revision: Revision) -> Option<Snapshot> {
        let is_newer = |loaded: &Arc<LoadedPolicy>| loaded.began > revision && loaded.policy.needs().mutates();
        if !self.by_name.values().any(is_newer) {
            return None;
        }
        let policies = self.by_name.values().filter_map(|loaded| loaded.as_of(revision));
        Some(Snapshot::new(policies, self.snapshot.protected().clone()))
    }

    /// Counts what was found in one review of a Pod.
    pub fn count(&self, findings: &[Finding]) {
        for finding in findings {
            if let Some(loaded) = self.by_name.get(&*finding.policy) {
                loaded.findings.by_effect[finding.effect as usize].inc();
            }
        }
        let denials = findings.iter().filter(|finding| finding.denies());
        self.count_once(denials, |counts| &counts.denials);
    }

    /// Adds one for each policy among `findings`, however many it has.
    pub fn count_once<'a>(&self, findings: impl Iterator<Item = &'a Finding>, counter: fn(&FindingCounts) -> &Counter) {
        let names: BTreeSet<&str> = findings.map(|finding| &*finding.policy).collect();
        for loaded in names.into_iter().filter_map(|name| self.by_name.get(name)) {
            counter(&loaded.findings).inc();
        }
    }

    /// The path of a Pod's field that need not be parsed. It takes half of the time, and hardly any rule reads it.
    pub fn unread_field(&self) -> &'static [&'static str] {
        if self.snapshot.reads_managed_fields() {
            &[]
        } else {
            &["metadata", "managedFields"]
        }
    }
}

/// Names the keys of a policy that this version does not know, if there are any.
pub fn not_understood(policy: &Policy) -> Option<String> {
    if policy.unknown_keys().is_empty() {
        return None;
    }
    Some(format!(
        "This version of Podusher does not know {}. The rest is in force, but for a rule or an exemption with such a \
         key. Upgrade Podusher, or take that out.",
        policy.unknown_keys().join(", ")
    ))
}

/// Names what a policy uses that some live replica does not know, if there is any.
pub fn too_new(policy: &Policy, lowest_level: Option<u32>) -> Option<String> {
    let novelties = policy.novelties_to(lowest_level?);
    if novelties.is_empty() {
        return None;
    }
    let names: Vec<_> = novelties.iter().map(ToString::to_string).collect();
    Some(format!(
        "A replica of the former release is alive, and does not know {}. Finish the upgrade, or take that out.",
        names.join(", ")
    ))
}

#[cfg(test)]
impl LoadedPolicy {
    /// The second generation of a policy named `p`.
    pub fn example(spec: &serde_json::Value, revision: u64) -> Self {
        Self {
            policy: Policy::compile("p", spec).into(),
            uid: String::new(),
            created: Timestamp::UNIX_EPOCH,
            generation: 2,
            revision: Revision(revision),
            began: Revision::default(),
            earlier: Vec::new(),
            since: SnapshotNumber::default(),
            findings: Arc::default(),
        }
    }
}
