//! Follows the `Exemption` objects. Where they cannot be read there are none, which only makes policies stricter.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{Config, Event},
};
use podusher_engine::{Exemption, Exemptions};
use podusher_webhook::watch::{self, Failure};
use serde::Deserialize;
use serde_json::json;

use crate::state::{
    cache::MAX_OUTAGE,
    exemptions::{ExemptionStore, RawExemption, StoredExemption},
    policies::Revision,
};

/// Events that have already arrived join one index, up to this many.
const MAX_BATCH: usize = 1024;

pub async fn follow(client: Client, store: ExemptionStore) {
    let mut events = watch::events(Api::<RawExemption>::all(client), Config::default());
    let mut follower = Follower::new(store);
    while let Some(first) = events.next().await {
        let arrived = std::iter::from_fn(|| events.next().now_or_never().flatten());
        for event in std::iter::once(first).chain(arrived).take(MAX_BATCH) {
            follower.apply(event, Instant::now());
        }
        follower.publish();
    }
}

struct Follower {
    store: ExemptionStore,
    /// The names that the list under way has shown.
    listed: Option<BTreeSet<String>>,
    broken_since: Option<Instant>,
    has_changes: bool,
}

impl Follower {
    fn new(store: ExemptionStore) -> Self {
        Self {
            store,
            listed: None,
            broken_since: None,
            has_changes: true,
        }
    }

    fn apply(&mut self, event: Result<Event<RawExemption>, Failure>, now: Instant) {
        match event {
            Ok(Event::Init) => self.listed = Some(BTreeSet::new()),
            Ok(Event::InitApply(raw)) => {
                self.listed.get_or_insert_default().insert(raw.name_any());
                self.keep(&raw);
            }
            Ok(Event::InitDone) => {
                self.broken_since = None;
                let listed = self.listed.take().unwrap_or_default();
                self.retain(|name| listed.contains(name));
            }
            Ok(Event::Apply(raw)) => self.keep(&raw),
            Ok(Event::Delete(raw)) => self.has_changes |= self.store.by_name().remove(&raw.name_any()).is_some(),
            Err(failure) => {
                // A deletion that was missed must not grant for ever.
                let is_too_old = now - *self.broken_since.get_or_insert(now) >= MAX_OUTAGE;
                if is_too_old || matches!(failure.code, Some(403 | 404)) {
                    self.listed = None;
                    self.retain(|_| false);
                }
            }
        }
    }

    fn retain(&mut self, is_kept: impl Fn(&String) -> bool) {
        let mut by_name = self.store.by_name();
        let before = by_name.len();
        by_name.retain(|name, _| is_kept(name));
        self.has_changes |= by_name.len() != before;
    }

    fn keep(&mut self, raw: &RawExemption) {
        let uid = raw.uid().unwrap_or_default();
        let generation = raw.metadata.generation.unwrap_or_default();
        let mut by_name = self.store.by_name();
        let compiled = match by_name.get(&raw.name_any()) {
            Some(known) if known.uid == uid && known.generation == generation => known.compiled.clone(),
            _ => {
                self.has_changes = true;
                Arc::new(Exemption::of_object(&json!(raw), Timestamp::now()))
            }
        };
        let stored = StoredExemption {
            compiled,
            uid,
            generation,
            revision: Revision::of(raw.metadata.resource_version.as_deref()),
            status: Deserialize::deserialize(&raw.status).unwrap_or_default(),
        };
        by_name.insert(raw.name_any(), stored);
    }

    fn publish(&mut self) {
        if self.has_changes && self.listed.is_none() {
            self.has_changes = false;
            let index = Exemptions::new(self.store.by_name().values().map(|stored| stored.compiled.clone()));
            self.store.index.send_replace(Some(Arc::new(index)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(name: &str) -> RawExemption {
        let spec = json!({"policy": "p", "namespace": "team-a", "from": ["*"]});
        serde_json::from_value(json!({"metadata": {"name": name, "uid": name, "generation": 1}, "spec": spec})).unwrap()
    }

    fn failure(code: u16) -> Result<Event<RawExemption>, Failure> {
        Err(Failure {
            code: Some(code),
            message: String::new(),
        })
    }

    #[test]
    fn only_what_a_finished_and_recent_list_has_shown_counts() {
        let store = ExemptionStore::default();
        let mut follower = Follower::new(store.clone());
        let start = Instant::now();
        let mut count_after = |event, now| {
            follower.apply(event, now);
            follower.publish();
            store.index.borrow().as_ref().map(|index| index.iter().count())
        };
        assert_eq!(count_after(Ok(Event::Init), start), None);
        assert_eq!(count_after(failure(500), start), None);
        assert_eq!(count_after(Ok(Event::InitApply(raw("a"))), start), None);
        assert_eq!(count_after(Ok(Event::InitDone), start), Some(1));
        assert_eq!(count_after(Ok(Event::Apply(raw("b"))), start), Some(2));
        assert_eq!(count_after(failure(500), start), Some(2));
        assert_eq!(count_after(Ok(Event::Init), start), Some(2));
        assert_eq!(count_after(Ok(Event::InitApply(raw("b"))), start), Some(2));
        assert_eq!(count_after(Ok(Event::InitDone), start), Some(1));
        assert_eq!(count_after(failure(500), start), Some(1));
        assert_eq!(count_after(failure(500), start + MAX_OUTAGE), Some(0));
    }

    #[test]
    fn a_cluster_without_the_crd_or_the_right_has_none() {
        for code in [403, 404] {
            let store = ExemptionStore::default();
            let mut follower = Follower::new(store.clone());
            for event in [Ok(Event::Init), failure(code)] {
                follower.apply(event, Instant::now());
            }
            follower.publish();
            assert_eq!(store.index.borrow().as_ref().unwrap().iter().count(), 0);
        }
    }
}
