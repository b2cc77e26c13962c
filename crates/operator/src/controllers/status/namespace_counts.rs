//! How many namespaces each policy matches. That is policies times namespaces, so it is not redone lightly.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use podusher_engine::{Namespace, Policy};

use crate::state::{
    namespaces::NamespaceCache,
    policies::{Loaded, SnapshotNumber},
};

/// Each count that changes is a write, so the more policies there are, the longer changes of namespaces gather.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
const INTERVAL_PER_POLICY: Duration = Duration::from_millis(30);

struct Count {
    /// Tells which generation of the policy was counted for.
    since: SnapshotNumber,
    namespaces: i64,
}

struct Recount {
    cache_changes: u64,
    time: Instant,
}

#[derive(Default)]
pub(super) struct NamespaceCounts {
    by_policy: BTreeMap<String, Count>,
    last_recount: Option<Recount>,
}

impl NamespaceCounts {
    pub(super) fn of(&self, policy: &str) -> Option<i64> {
        Some(self.by_policy.get(policy)?.namespaces)
    }

    pub(super) fn refresh(&mut self, cache: &NamespaceCache, loaded: &Loaded, now: Instant) {
        let cache = cache.read();
        if !cache.is_complete() {
            return;
        }
        if self.is_recount_due(cache.changes, loaded.by_name.len(), now) {
            self.by_policy.clear();
            self.last_recount = Some(Recount {
                cache_changes: cache.changes,
                time: now,
            });
        }
        self.by_policy.retain(|name, count| {
            loaded
                .by_name
                .get(name)
                .is_some_and(|policy| policy.since == count.since)
        });
        if self.by_policy.len() == loaded.by_name.len() {
            return;
        }
        let mut unprotected = Vec::new();
        for (name, namespace) in cache.objects() {
            if !loaded.snapshot.protected().contains(name) {
                unprotected.push(namespace.clone());
            }
        }
        // Reviews read the cache too, and would queue behind a writer that waits for us.
        drop(cache);
        for (name, policy) in &loaded.by_name {
            if !self.by_policy.contains_key(name) {
                let namespaces = count_matches(&policy.policy, &unprotected);
                self.by_policy.insert(
                    name.clone(),
                    Count {
                        since: policy.since,
                        namespaces,
                    },
                );
            }
        }
    }

    fn is_recount_due(&self, cache_changes: u64, policies: usize, now: Instant) -> bool {
        let Some(last) = &self.last_recount else { return true };
        let interval = MIN_INTERVAL + INTERVAL_PER_POLICY * u32::try_from(policies).unwrap_or(u32::MAX);
        last.cache_changes != cache_changes && now - last.time > interval
    }
}

fn count_matches(policy: &Policy, namespaces: &[Arc<Namespace>]) -> i64 {
    let Some((selector, _)) = policy.selectors() else {
        return 0;
    };
    let mut count = 0;
    for namespace in namespaces {
        if selector.matches(|key| namespace.label(key)) {
            count += 1;
        }
    }
    count
}
