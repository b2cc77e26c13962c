//! When to register entries, and which [revision](crate::state::routes) they ask for.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use podusher_webhook::{EntrySet, Version};

use crate::state::{
    entries::{EntryPlan, Kind},
    policies::{Loaded, LoadedPolicy, Revision, SnapshotNumber},
    routes,
};

/// Raising the revision is a write of both configurations, so it waits for a burst of changes to end. The more
/// policies there are, the longer a lull must last to count as that end.
const LULL_PER_POLICY: Duration = Duration::from_millis(10);
const MAX_LULL: Duration = Duration::from_secs(1);
const MAX_GATHERING: Duration = Duration::from_secs(10);

/// Whether this replica leads, and has seen every policy that was stored when it took the lead.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lead {
    #[default]
    NotYet,
    /// It had by this snapshot.
    CaughtUp(SnapshotNumber),
}

#[derive(Debug, PartialEq)]
pub(super) enum Wanted {
    /// We do not know, or it is not for us to say. What is registered stays.
    Nothing,
    Paused(Arc<EntryPlan>),
    Covering(Arc<EntryPlan>, Version),
}

impl Wanted {
    fn entries(&self) -> Option<EntrySet> {
        let (plan, version) = match self {
            Self::Nothing => return None,
            Self::Paused(plan) => (plan, Version::NONE),
            Self::Covering(plan, version) => (plan, *version),
        };
        let mut entries = EntrySet {
            version,
            urgent: matches!(self, Self::Paused(_)),
            ..EntrySet::default()
        };
        for (kind, entry) in plan.entries.iter().filter(|(kind, _)| kind.since() <= version.level) {
            let mut entry = entry.clone();
            if !matches!(kind, Kind::Workloads | Kind::Policies) {
                entry.path = routes::with_revision(&entry.path, Revision(version.revision));
            }
            match kind {
                Kind::Early => entries.early.push(entry),
                Kind::Mutation | Kind::NewImages => entries.mutating.push(entry),
                _ => entries.validating.push(entry),
            }
        }
        Some(entries)
    }

    fn only_raises_revision_of(&self, before: &Self) -> bool {
        let (Self::Covering(plan, version), Self::Covering(old_plan, old_version)) = (self, before) else {
            return false;
        };
        version.revision > old_version.revision && version.level == old_version.level && plan == old_plan
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Rest,
    /// Ask again soon.
    Gather,
    Register(Option<EntrySet>),
}

pub(super) struct Schedule {
    registered: Wanted,
    registered_at: Instant,
    /// When the latest burst of changes will count as over.
    burst_ends: Instant,
    snapshot: SnapshotNumber,
}

impl Schedule {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            registered: Wanted::Nothing,
            registered_at: now,
            burst_ends: now,
            snapshot: SnapshotNumber::default(),
        }
    }

    pub(super) fn note_snapshot(&mut self, loaded: &Loaded, now: Instant) {
        if self.snapshot != loaded.number {
            self.snapshot = loaded.number;
            self.note_change(loaded.by_name.len(), now);
        }
    }

    fn note_change(&mut self, policies: usize, now: Instant) {
        let lull = LULL_PER_POLICY.saturating_mul(u32::try_from(policies).unwrap_or(u32::MAX));
        self.burst_ends = now + lull.min(MAX_LULL);
    }

    pub(super) fn step(&mut self, wanted: Wanted, now: Instant) -> Step {
        if wanted == self.registered {
            return Step::Rest;
        }
        let may_wait = now < self.burst_ends && now - self.registered_at < MAX_GATHERING;
        if may_wait && wanted.only_raises_revision_of(&self.registered) {
            return Step::Gather;
        }
        self.registered = wanted;
        self.registered_at = now;
        Step::Register(self.registered.entries())
    }
}

/// The revision that the entries should ask for.
///
/// It waits for the slowest of the `peers`, so that no healthy replica has to refuse. But it never falls below that of
/// a policy which is `Ready`, whoever turns up late.
pub(super) fn required_revision(
    loaded: &Loaded,
    peers: &BTreeMap<String, u64>,
    is_ready: impl Fn(&LoadedPolicy) -> bool,
) -> Revision {
    let slowest = Revision(peers.values().copied().min().unwrap_or(u64::MAX));
    let mut required = Revision::default();
    for policy in loaded.by_name.values() {
        if policy.revision <= slowest || is_ready(policy) {
            required = required.max(policy.revision);
        }
    }
    required
}

#[cfg(test)]
mod tests {
    use podusher_webhook::Entry;
    use serde_json::json;

    use super::*;

    fn covering(path: &str, revision: u64, level: u32) -> Wanted {
        let entry = |path: &str| Entry {
            path: path.into(),
            ..Entry::default()
        };
        let plan = EntryPlan {
            entries: vec![
                (Kind::Early, entry("/early")),
                (Kind::TenantUpdates, entry(path)),
                (Kind::Policies, entry("/policy")),
            ],
            ..EntryPlan::default()
        };
        Wanted::Covering(plan.into(), Version { revision, level })
    }

    #[test]
    fn the_revision_waits_for_peers_but_does_not_fall_back_for_them() {
        let policy = |revision| Arc::new(LoadedPolicy::example(&json!({}), revision));
        let mut loaded = Loaded::default();
        loaded.by_name = [("a".into(), policy(10)), ("b".into(), policy(20))].into();
        let peer = |revision| BTreeMap::from([("peer".into(), revision)]);
        assert_eq!(
            [5, 15, 25].map(|revision| required_revision(&loaded, &peer(revision), |_| false).0),
            [0, 10, 20]
        );
        assert_eq!(
            required_revision(&loaded, &peer(5), |policy| policy.revision.0 == 20).0,
            20
        );
        assert_eq!(required_revision(&loaded, &BTreeMap::new(), |_| false).0, 20);
    }

    #[test]
    fn only_entries_for_pods_ask_for_a_revision_and_a_kind_waits_for_every_replica() {
        let paths = |level| {
            let entries = covering("/validate", 7, level).entries().unwrap();
            entries.iter().map(|entry| entry.path.clone()).collect::<Vec<_>>()
        };
        assert_eq!(paths(2), ["/early/revision-7", "/validate/revision-7", "/policy"]);
        assert_eq!(paths(1), ["/early/revision-7", "/policy"]);
    }

    #[test]
    fn a_burst_delays_a_higher_revision_for_a_while_and_nothing_else() {
        let start = Instant::now();
        let mut schedule = Schedule::new(start);
        let mut after_change = |second, wanted| {
            let now = start + Duration::from_secs(second);
            schedule.note_change(100, now);
            schedule.step(wanted, now)
        };
        assert_eq!(after_change(0, Wanted::Nothing), Step::Rest);
        assert!(matches!(after_change(0, covering("/a", 1, 2)), Step::Register(Some(_))));
        assert_eq!(after_change(1, covering("/a", 1, 2)), Step::Rest);
        assert_eq!(after_change(9, covering("/a", 2, 2)), Step::Gather);
        assert!(matches!(
            after_change(10, covering("/a", 3, 2)),
            Step::Register(Some(_))
        ));
        assert!(matches!(
            after_change(11, covering("/b", 4, 2)),
            Step::Register(Some(_))
        ));
        assert!(matches!(
            after_change(12, covering("/b", 5, 1)),
            Step::Register(Some(_))
        ));
        assert_eq!(after_change(13, Wanted::Nothing), Step::Register(None));
    }
}
