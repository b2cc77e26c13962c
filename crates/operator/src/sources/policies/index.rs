//! Applies the events of the watch to the set of compiled policies. A list takes effect only once it is whole.

use std::sync::Arc;

use kube::{ResourceExt, runtime::watcher::Event};
use podusher_engine::{Policy, Problem, Protected};

use super::superseded::Superseded;
use crate::state::{
    policies::{Loaded, LoadedPolicy, PoliciesByName, Revision, SnapshotNumber},
    room::Room,
    statuses::RawPolicy,
};

#[derive(Default)]
struct Listing {
    policies: PoliciesByName,
    revision: Revision,
}

#[derive(Default)]
pub(super) struct Index {
    current: PoliciesByName,
    /// The highest revision that `current` reflects. `None` before the first list.
    revision: Option<Revision>,
    listing: Listing,
    superseded: Superseded,
    last_snapshot: SnapshotNumber,
    has_changed: bool,
}

impl Index {
    pub(super) fn revision(&self) -> Option<Revision> {
        self.revision
    }

    /// Whether the list that is under way has brought this policy.
    pub(super) fn is_in_list(&self, name: &str) -> bool {
        self.listing.policies.contains_key(name)
    }

    pub(super) fn apply(&mut self, event: Event<RawPolicy>) {
        match event {
            Event::Init => self.listing = Listing::default(),
            Event::InitApply(raw) => {
                self.listing.revision = self.listing.revision.max(raw.revision());
                // A list does not tell when a spec changed, and the policy may long be in force.
                let policy = self.load(&raw, Revision::default());
                insert_within_room(&mut self.listing.policies, policy, self.last_snapshot.next());
            }
            Event::InitDone => self.finish_list(),
            Event::Apply(raw) => {
                self.revision = self.revision.max(Some(raw.revision()));
                let policy = self.load(&raw, raw.revision());
                if self.is_new(&policy) {
                    self.has_changed = true;
                    insert_within_room(&mut self.current, policy, self.last_snapshot.next());
                }
            }
            Event::Delete(raw) => {
                tracing::info!(policy = raw.name_any(), "unloaded");
                self.has_changed |= self.current.remove(&raw.name_any()).is_some();
            }
        }
    }

    /// A new snapshot, if any spec has changed since the last.
    pub(super) fn take_changes(&mut self, protected: &Protected) -> Option<Loaded> {
        if !self.has_changed {
            return None;
        }
        self.has_changed = false;
        self.last_snapshot = self.last_snapshot.next();
        Some(Loaded::new(self.last_snapshot, self.current.clone(), protected.clone()))
    }

    fn is_new(&self, policy: &LoadedPolicy) -> bool {
        policy.since > self.last_snapshot
    }

    fn finish_list(&mut self) {
        let Listing { policies, revision } = std::mem::take(&mut self.listing);
        let is_first = self.revision.is_none();
        let has_new_policy = policies.values().any(|policy| self.is_new(policy));
        self.has_changed |= is_first || has_new_policy || policies.len() != self.current.len();
        self.current = policies;
        self.revision = Some(revision);
    }

    /// Compiles a policy, unless this generation is loaded already. `changed_at` is when that generation began.
    fn load(&mut self, raw: &RawPolicy, changed_at: Revision) -> Arc<LoadedPolicy> {
        let name = raw.name_any();
        let uid = raw.uid().unwrap_or_default();
        let generation = raw.metadata.generation.unwrap_or_default();
        let known = self.current.get(&name).filter(|known| known.uid == uid).cloned();
        // After etcd is restored, the same generation may hold another spec.
        if let Some(known) = &known
            && known.generation == generation
            && known.revision <= raw.revision()
        {
            return known.clone();
        }
        let policy = Arc::new(Policy::compile(&name, &raw.spec));
        let loaded = LoadedPolicy {
            policy,
            began: changed_at,
            earlier: self.superseded.follow(known.as_deref()),
            uid,
            created: raw.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            generation,
            revision: raw.revision(),
            since: self.last_snapshot.next(),
            findings: known.map(|known| known.findings.clone()).unwrap_or_default(),
        };
        log(&loaded);
        Arc::new(loaded)
    }
}

/// Adds a policy, and then turns away whichever no longer fit.
fn insert_within_room(policies: &mut PoliciesByName, loaded: Arc<LoadedPolicy>, next_snapshot: SnapshotNumber) {
    let room = Room::of(&loaded.policy);
    let fits = room.has_space_for(&loaded.policy, policies);
    policies.insert(loaded.policy.name().to_owned(), loaded);
    if fits {
        return;
    }
    for name in room.overflow(policies) {
        let mut turned_away = LoadedPolicy::clone(&policies[&name]);
        turned_away.policy = Arc::new(room.turn_away(&turned_away.policy));
        turned_away.since = next_snapshot;
        log(&turned_away);
        policies.insert(name, Arc::new(turned_away));
    }
}

fn log(loaded: &LoadedPolicy) {
    let (policy, generation) = (loaded.policy.name(), loaded.generation);
    match loaded.policy.problems() {
        [] => tracing::info!(policy, generation, "loaded"),
        problems => tracing::warn!(
            policy,
            generation,
            cause = Problem::summary(problems),
            "does not compile"
        ),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;

    fn raw(name: &str, generation: i64, revision: u64) -> RawPolicy {
        let metadata = json!({
            "name": name,
            "uid": name,
            "generation": generation,
            "resourceVersion": revision.to_string(),
            "creationTimestamp": Timestamp::UNIX_EPOCH + std::time::Duration::from_secs(revision),
        });
        serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
    }

    fn names_after(index: &mut Index, events: impl IntoIterator<Item = Event<RawPolicy>>) -> Option<String> {
        events.into_iter().for_each(|event| index.apply(event));
        index
            .take_changes(&Protected::default())
            .map(|loaded| loaded.by_name.into_keys().collect())
    }

    #[test]
    fn a_list_takes_effect_only_when_whole() {
        let mut index = Index::default();
        assert_eq!(
            names_after(&mut index, [Event::Init, Event::InitApply(raw("a", 1, 5))]),
            None
        );
        assert_eq!(index.revision, None);
        assert_eq!(names_after(&mut index, [Event::InitDone]).unwrap(), "a");
        assert_eq!(
            names_after(&mut index, [Event::Init, Event::InitApply(raw("b", 1, 9))]),
            None
        );
        assert_eq!(index.revision, Some(Revision(5)));
        assert_eq!(names_after(&mut index, [Event::InitDone]).unwrap(), "b");
    }

    #[test]
    fn entries_of_an_earlier_revision_get_the_generation_that_they_were_planned_for() {
        let mut index = Index::default();
        let mut load = |event: fn(RawPolicy) -> Event<RawPolicy>, generation: u8, mode: &str| {
            let mut policy = raw("a", generation.into(), u64::from(generation) * 10);
            policy.spec = json!({"mode": mode, "priority": generation, "features": {"securityContext": {}}});
            index.apply(event(policy));
            if !index.listing.policies.is_empty() {
                index.apply(Event::InitDone);
            }
            index.take_changes(&Protected::default()).unwrap()
        };
        let generations_at = |loaded: &Loaded, revision| {
            let snapshot = loaded.as_of(Revision(revision))?;
            Some(
                snapshot
                    .policies()
                    .iter()
                    .map(|policy| policy.priority())
                    .collect::<Vec<_>>(),
            )
        };

        // A policy that changes no Pod can miss no fix.
        assert_eq!(generations_at(&load(Event::Apply, 1, "Warn"), 5), None);
        load(Event::Apply, 2, "Enforce");
        let loaded = load(Event::Apply, 3, "Enforce");
        assert_eq!(generations_at(&loaded, 5), Some(vec![]));
        assert_eq!(generations_at(&loaded, 10), Some(vec![1]));
        assert_eq!(generations_at(&loaded, 25), Some(vec![2]));
        assert_eq!(generations_at(&loaded, 30), None);
        // A list does not tell when a spec changed.
        assert_eq!(generations_at(&load(Event::InitApply, 4, "Enforce"), 5), None);
    }

    #[test]
    fn a_list_of_what_is_already_loaded_is_no_change() {
        let mut index = Index::default();
        let list = |generation, revision| {
            [
                Event::Init,
                Event::InitApply(raw("a", generation, revision)),
                Event::InitDone,
            ]
        };
        assert_eq!(names_after(&mut index, list(1, 5)).unwrap(), "a");
        assert_eq!(names_after(&mut index, list(1, 6)), None);
        assert_eq!(names_after(&mut index, list(2, 7)).unwrap(), "a");
        assert_eq!(names_after(&mut index, [Event::Init, Event::InitDone]).unwrap(), "");
    }

    #[test]
    fn policies_past_the_memory_for_all_do_not_compile_and_crowd_out_no_enforcing_one() {
        let large = |number: u64, mode: &str| {
            let exemption =
                |name| json!({"name": format!("e{name}"), "from": ["*"], "users": vec!["u".repeat(500); 250]});
            let spec = json!({"mode": mode, "exemptions": (0..10).map(exemption).collect::<Value>()});
            Event::Apply(RawPolicy {
                spec,
                ..raw(&format!("p{number}"), 1, number)
            })
        };
        let mut index = Index::default();
        names_after(
            &mut index,
            (0..13)
                .map(|number| large(number, "Audit"))
                .chain([large(13, "Enforce")]),
        );
        let problems = |name: &str| Problem::summary(index.current[name].policy.problems());
        assert_eq!([problems("p0"), problems("p13")], ["", ""]);
        assert!(problems("p12").contains("not enforced would together take over 32 MiB"));

        let mut reversed = Index::default();
        names_after(&mut reversed, (0..13).rev().map(|number| large(number, "Audit")));
        for (name, loaded) in &reversed.current {
            assert_eq!(Problem::summary(loaded.policy.problems()), problems(name), "{name}");
        }
    }

    #[test]
    fn a_status_write_moves_the_revision_and_compiles_nothing() {
        let mut index = Index::default();
        names_after(
            &mut index,
            [Event::Init, Event::InitApply(raw("a", 1, 5)), Event::InitDone],
        );
        assert_eq!(names_after(&mut index, [Event::Apply(raw("a", 1, 6))]), None);
        assert_eq!(
            (index.revision, index.current["a"].revision),
            (Some(Revision(6)), Revision(5))
        );
        assert_eq!(names_after(&mut index, [Event::Apply(raw("a", 2, 7))]).unwrap(), "a");
    }
}
