//! Follows the policies, and swaps in a new immutable [`Loaded`] whenever a spec changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    core::ObjectMeta,
    runtime::watcher::{Config, Event},
};
use podusher_api::{AdmissionPolicy, AdmissionPolicyStatus};
use podusher_engine::{Effect, Finding, Network, Policy, Problem, Protected, Snapshot};
use podusher_webhook::watch;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch::Sender;

use crate::operator::Operator;

/// How long the watch may be broken before what it last showed is too old to serve.
const MAX_OUTAGE: Duration = Duration::from_mins(1);

/// A policy as stored. Its spec stays JSON, so that a malformed one cannot break the watch.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = AdmissionPolicy)]
pub struct RawPolicy {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl RawPolicy {
    fn revision(&self) -> u64 {
        self.metadata.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or_default()
    }
}

/// One generation of one policy.
pub struct Compiled {
    pub policy: Arc<Policy>,
    pub uid: String,
    pub generation: i64,
    /// A replica whose watch has reached this resource version has this generation.
    pub revision: u64,
    /// The first [`Loaded::version`] that held it.
    pub version: u64,
    /// Findings by [`Effect`], over all generations.
    pub findings: Arc<[AtomicU64; Effect::ALL.len()]>,
}

/// Every policy at one moment.
#[derive(Default)]
pub struct Loaded {
    /// Counts up. Zero means that nothing has been listed yet.
    pub version: u64,
    pub snapshot: Snapshot,
    pub by_name: BTreeMap<String, Arc<Compiled>>,
    /// The annotations of networks that policies read.
    pub network_keys: BTreeSet<String>,
}

impl Loaded {
    pub fn count(&self, finding: &Finding) {
        if let Some(compiled) = self.by_name.get(&*finding.policy) {
            compiled.findings[finding.effect as usize].fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// The part of a stored policy that changes without its spec.
#[derive(Clone)]
pub struct Stored {
    pub uid: String,
    pub generation: i64,
    pub revision: u64,
    pub status: AdmissionPolicyStatus,
}

#[derive(Default)]
pub struct Policies {
    loaded: ArcSwap<Loaded>,
    stored: Mutex<BTreeMap<String, Stored>>,
    /// Signals a new [`Loaded`].
    pub changed: Sender<()>,
}

impl Policies {
    pub fn loaded(&self) -> Arc<Loaded> {
        self.loaded.load_full()
    }

    pub fn stored(&self) -> MutexGuard<'_, BTreeMap<String, Stored>> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a policy's status, unless a later one is known: our own writes are seen twice.
    pub fn remember(&self, raw: &RawPolicy) {
        let (mut stored, revision) = (self.stored(), raw.revision());
        if stored.get(&raw.name_any()).is_none_or(|known| known.revision < revision) {
            let status = AdmissionPolicyStatus::deserialize(&raw.status).unwrap_or_default();
            let (uid, generation) = (raw.uid().unwrap_or_default(), raw.metadata.generation.unwrap_or_default());
            stored.insert(raw.name_any(), Stored { uid, generation, revision, status });
        }
    }

    pub async fn follow(operator: Arc<Operator>, protected: Protected) {
        let Operator { host, policies, .. } = &*operator;
        let mut batches = watch::events(Api::<RawPolicy>::all(host.client.clone()), Config::default()).ready_chunks(32);
        let (mut index, mut broken_since) = (Index::default(), None::<Instant>);
        while let Some(batch) = batches.next().await {
            for event in batch {
                match &event {
                    Ok(Event::Init) => policies.stored().clear(),
                    Ok(Event::InitApply(raw) | Event::Apply(raw)) => policies.remember(raw),
                    Ok(Event::Delete(raw)) => drop(policies.stored().remove(&raw.name_any())),
                    Ok(Event::InitDone) => broken_since = None,
                    Err(_) => broken_since = broken_since.or(Some(Instant::now())),
                }
                if let Ok(event) = event {
                    index.apply(event);
                }
            }
            if let Some(loaded) = index.take_changes(&protected) {
                policies.loaded.store(Arc::new(loaded));
                policies.changed.send_replace(());
            }
            host.set_loaded(index.revision.filter(|_| broken_since.is_none_or(|since| since.elapsed() < MAX_OUTAGE)));
        }
    }
}

/// Applies watch events. A list takes effect only once it is whole.
#[derive(Default)]
struct Index {
    current: BTreeMap<String, Arc<Compiled>>,
    listing: BTreeMap<String, Arc<Compiled>>,
    listing_revision: u64,
    /// The highest resource version that `current` reflects.
    revision: Option<u64>,
    version: u64,
    changed: bool,
}

impl Index {
    fn apply(&mut self, event: Event<RawPolicy>) {
        match event {
            Event::Init => (self.listing, self.listing_revision) = (BTreeMap::new(), 0),
            Event::InitApply(raw) => {
                self.listing_revision = self.listing_revision.max(raw.revision());
                self.listing.insert(raw.name_any(), self.compile(&raw));
            }
            Event::InitDone => {
                self.current = std::mem::take(&mut self.listing);
                (self.revision, self.changed) = (Some(self.listing_revision), true);
            }
            Event::Apply(raw) => {
                let compiled = self.compile(&raw);
                self.changed |= compiled.version > self.version;
                self.current.insert(raw.name_any(), compiled);
                self.revision = self.revision.max(Some(raw.revision()));
            }
            Event::Delete(raw) => {
                tracing::info!(policy = raw.name_any(), "unloaded");
                self.changed |= self.current.remove(&raw.name_any()).is_some();
            }
        }
    }

    fn compile(&self, raw: &RawPolicy) -> Arc<Compiled> {
        let (name, uid) = (raw.name_any(), raw.uid().unwrap_or_default());
        let generation = raw.metadata.generation.unwrap_or_default();
        let known = self.current.get(&name).filter(|known| known.uid == uid);
        // A revision goes backwards when etcd is restored.
        if let Some(same) = known.filter(|known| known.generation == generation && known.revision <= raw.revision()) {
            return same.clone();
        }
        let policy = Policy::compile(&name, &raw.spec);
        match policy.problems() {
            [] => tracing::info!(policy = name, generation, "loaded"),
            problems => {
                tracing::warn!(policy = name, generation, cause = Problem::summary(problems), "does not compile")
            }
        }
        let findings = known.map(|known| known.findings.clone()).unwrap_or_default();
        Arc::new(Compiled {
            policy: policy.into(),
            uid,
            generation,
            revision: raw.revision(),
            version: self.version + 1,
            findings,
        })
    }

    fn take_changes(&mut self, protected: &Protected) -> Option<Loaded> {
        std::mem::take(&mut self.changed).then(|| {
            self.version += 1;
            let snapshot =
                Snapshot::new(self.current.values().map(|compiled| compiled.policy.clone()), protected.clone());
            let networks = snapshot.policies().iter().filter_map(|policy| policy.networks());
            let keys = networks.flat_map(|networks| {
                networks.resource_name_keys.iter().map(String::as_str).chain([Network::NODE_SELECTOR])
            });
            let network_keys = keys.map(str::to_owned).collect();
            Loaded { version: self.version, snapshot, by_name: self.current.clone(), network_keys }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn raw(name: &str, generation: i64, revision: u64) -> RawPolicy {
        let metadata =
            json!({"name": name, "uid": name, "generation": generation, "resourceVersion": revision.to_string()});
        serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
    }

    fn names_after(index: &mut Index, events: impl IntoIterator<Item = Event<RawPolicy>>) -> Option<String> {
        events.into_iter().for_each(|event| index.apply(event));
        index.take_changes(&Protected::default()).map(|loaded| loaded.by_name.into_keys().collect())
    }

    #[test]
    fn a_list_takes_effect_only_when_whole() {
        let mut index = Index::default();
        assert_eq!(names_after(&mut index, [Event::Init, Event::InitApply(raw("a", 1, 5))]), None);
        assert_eq!(index.revision, None);
        assert_eq!(names_after(&mut index, [Event::InitDone]).unwrap(), "a");
        assert_eq!(names_after(&mut index, [Event::Init, Event::InitApply(raw("b", 1, 9))]), None);
        assert_eq!(index.revision, Some(5));
        assert_eq!(names_after(&mut index, [Event::InitDone]).unwrap(), "b");
    }

    #[test]
    fn a_status_write_moves_the_revision_and_compiles_nothing() {
        let mut index = Index::default();
        names_after(&mut index, [Event::Init, Event::InitApply(raw("a", 1, 5)), Event::InitDone]);
        assert_eq!(names_after(&mut index, [Event::Apply(raw("a", 1, 6))]), None);
        assert_eq!((index.revision, index.current["a"].revision), (Some(6), 5));
        assert_eq!(names_after(&mut index, [Event::Apply(raw("a", 2, 7))]).unwrap(), "a");
    }
}
