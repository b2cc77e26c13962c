//! A standby lets ordinary Pods through for its own policy. Another policy in the same namespace may still block them.

use std::collections::{BTreeMap, BTreeSet};

use podusher_engine::Policy;

use crate::state::{
    namespaces::NamespaceCache,
    policies::{Loaded, SnapshotNumber},
};

/// A policy without a standby, and a namespace in which an outage under it refuses ordinary Pods.
#[derive(Clone)]
pub(super) struct Rival {
    pub(super) policy: String,
    pub(super) namespace: String,
}

#[derive(Default)]
pub(super) struct Rivals {
    /// The first rival of each policy that the standby serves.
    pub(super) by_policy: BTreeMap<String, Rival>,
    found_for: Inputs,
}

/// All that the rivals depend on. They are found anew only when this changes.
#[derive(Default, PartialEq)]
struct Inputs {
    snapshot: SnapshotNumber,
    namespace_changes: u64,
    /// The policies that the standby serves.
    served: BTreeSet<String>,
}

impl Rivals {
    pub(super) fn refresh(&mut self, cache: &NamespaceCache, loaded: &Loaded, served: BTreeSet<String>) {
        let cache = cache.read();
        let inputs = Inputs {
            snapshot: loaded.number,
            namespace_changes: cache.changes,
            served,
        };
        if inputs == self.found_for || (inputs.served.is_empty() && self.by_policy.is_empty()) {
            return;
        }
        let namespaces: Vec<_> = cache
            .objects()
            .map(|(name, namespace)| (name.clone(), namespace.clone()))
            .collect();
        // Reviews read the cache too, and would queue behind a writer that waits for us.
        drop(cache);
        let policies = loaded.snapshot.policies().iter().map(AsRef::as_ref);
        let (standing_by, mut others): (Vec<&Policy>, Vec<&Policy>) =
            policies.partition(|policy| inputs.served.contains(policy.name()));
        others.retain(|policy| policy.fails_closed() && policy.outage_blocks_ordinary_pods());
        self.by_policy.clear();
        for (name, namespace) in namespaces
            .iter()
            .filter(|(name, _)| !loaded.snapshot.protected().contains(name))
        {
            let Some(other) = others.iter().find(|other| other.outage_reaches(namespace)) else {
                continue;
            };
            for policy in standing_by.iter().filter(|policy| policy.outage_reaches(namespace)) {
                self.by_policy.entry(policy.name().to_owned()).or_insert_with(|| Rival {
                    policy: other.name().to_owned(),
                    namespace: name.clone(),
                });
            }
        }
        self.found_for = inputs;
    }
}
