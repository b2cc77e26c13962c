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
use futures::{FutureExt, StreamExt};
use kube::{
    Api, Resource, ResourceExt,
    core::ObjectMeta,
    runtime::watcher::{Config, Event},
};
use podusher_api::{AdmissionPolicy, AdmissionPolicyStatus, Mode};
use podusher_engine::{Effect, Finding, Network, Policy, Problem, Protected, Snapshot};
use podusher_webhook::watch;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch::Sender;

use crate::{cache::MAX_OUTAGE, operator::Operator};

/// The memory of all enforcing policies, and of all others. Apart, so that the others cannot crowd the first out.
const ENFORCED_BYTES: usize = 64 << 20;
const UNENFORCED_BYTES: usize = 32 << 20;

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
    fn stored(&self) -> Stored {
        Stored {
            uid: self.uid().unwrap_or_default(),
            generation: self.metadata.generation.unwrap_or_default(),
            revision: self.revision(),
            status: AdmissionPolicyStatus::deserialize(&self.status).unwrap_or_default(),
        }
    }

    fn revision(&self) -> u64 {
        self.metadata
            .resource_version
            .as_deref()
            .and_then(|version| version.parse().ok())
            .unwrap_or_default()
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
    /// The resource version that [`Loaded`] has reached.
    revision: Sender<u64>,
}

impl Policies {
    pub fn loaded(&self) -> Arc<Loaded> {
        self.loaded.load_full()
    }

    pub fn stored(&self) -> MutexGuard<'_, BTreeMap<String, Stored>> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_ready(&self, name: &str, loaded: &Loaded) -> bool {
        let (stored, compiled) = (self.stored(), loaded.by_name.get(name));
        stored.get(name).zip(compiled).is_some_and(|(stored, compiled)| {
            stored.uid == compiled.uid && crate::status::is_ready(&stored.status, compiled.generation)
        })
    }

    /// Whether the policies have been loaded up to a revision, now or within `patience`.
    pub async fn reaches(&self, revision: u64, patience: Duration) -> bool {
        if *self.revision.borrow() >= revision {
            return true;
        }
        let mut reached = self.revision.subscribe();
        tokio::time::timeout(patience, reached.wait_for(|reached| *reached >= revision))
            .await
            .is_ok()
    }

    /// Notes a policy's status, unless a later one is known: our own writes are seen twice.
    pub fn remember(&self, raw: &RawPolicy) {
        let mut stored = self.stored();
        if stored
            .get(&raw.name_any())
            .is_none_or(|known| known.revision < raw.revision())
        {
            stored.insert(raw.name_any(), raw.stored());
        }
    }

    pub async fn follow(operator: Arc<Operator>, protected: Protected) {
        let Operator { host, policies, .. } = &*operator;
        let mut events = watch::events(Api::<RawPolicy>::all(host.client.clone()), Config::default());
        let (mut index, mut broken_since) = (Index::default(), None::<Instant>);
        while let Some(first) = events.next().await {
            // What has already arrived joins the same snapshot. Each is compiled as it comes, since a spec can be large.
            let arrived = std::iter::from_fn(|| events.next().now_or_never().flatten());
            for event in std::iter::once(first).chain(arrived.take(31)) {
                match &event {
                    Ok(Event::Init) => {}
                    // A revision goes backwards when etcd is restored, so a list is believed over what is known.
                    Ok(Event::InitApply(raw)) => drop(policies.stored().insert(raw.name_any(), raw.stored())),
                    Ok(Event::Apply(raw)) => policies.remember(raw),
                    Ok(Event::Delete(raw)) => drop(policies.stored().remove(&raw.name_any())),
                    Ok(Event::InitDone) => {
                        policies.stored().retain(|name, _| index.listing.contains_key(name));
                        broken_since = None;
                    }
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
            policies.revision.send_replace(index.revision.unwrap_or_default());
            host.set_loaded(
                index
                    .revision
                    .filter(|_| broken_since.is_none_or(|since| since.elapsed() < MAX_OUTAGE)),
            );
        }
    }
}

/// A policy as it is, if it fits in memory beside the `others`, and else as one that does not compile.
pub fn fit(policy: Policy, others: &BTreeMap<String, Arc<Compiled>>) -> Policy {
    let is_enforced = |policy: &Policy| policy.mode() == Mode::Enforce;
    let (kind, room) = if is_enforced(&policy) {
        ("enforced", ENFORCED_BYTES)
    } else {
        ("not enforced", UNENFORCED_BYTES)
    };
    let mut bytes = policy.bytes();
    for other in others.values().map(|compiled| &*compiled.policy) {
        if other.name() != policy.name() && is_enforced(other) == is_enforced(&policy) {
            bytes += other.bytes();
        }
    }
    if bytes <= room {
        return policy;
    }
    policy.abandon(&format!(
        "the policies that are {kind} would together take over {} MiB; delete or shrink some, and create this one again",
        room >> 20
    ))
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
                self.listing.insert(raw.name_any(), self.compile(&raw, &self.listing));
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut self.listing);
                let is_known = |compiled: &Arc<Compiled>| compiled.version <= self.version;
                let is_same =
                    self.revision.is_some() && listed.len() == self.current.len() && listed.values().all(is_known);
                self.changed |= !is_same;
                self.current = listed;
                self.revision = Some(self.listing_revision);
            }
            Event::Apply(raw) => {
                let compiled = self.compile(&raw, &self.current);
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

    fn compile(&self, raw: &RawPolicy, others: &BTreeMap<String, Arc<Compiled>>) -> Arc<Compiled> {
        let (name, uid) = (raw.name_any(), raw.uid().unwrap_or_default());
        let generation = raw.metadata.generation.unwrap_or_default();
        let known = self.current.get(&name).filter(|known| known.uid == uid);
        // A revision goes backwards when etcd is restored.
        if let Some(same) = known.filter(|known| known.generation == generation && known.revision <= raw.revision()) {
            return same.clone();
        }
        let policy = fit(Policy::compile(&name, &raw.spec), others);
        match policy.problems() {
            [] => tracing::info!(policy = name, generation, "loaded"),
            problems => {
                tracing::warn!(
                    policy = name,
                    generation,
                    cause = Problem::summary(problems),
                    "does not compile"
                )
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
            let snapshot = Snapshot::new(
                self.current.values().map(|compiled| compiled.policy.clone()),
                protected.clone(),
            );
            let networks = snapshot.policies().iter().filter_map(|policy| policy.networks());
            let keys = networks.flat_map(|networks| {
                networks
                    .resource_name_keys
                    .iter()
                    .map(String::as_str)
                    .chain([Network::NODE_SELECTOR])
            });
            let network_keys = keys.map(str::to_owned).collect();
            Loaded {
                version: self.version,
                snapshot,
                by_name: self.current.clone(),
                network_keys,
            }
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
        assert_eq!(index.revision, Some(5));
        assert_eq!(names_after(&mut index, [Event::InitDone]).unwrap(), "b");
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
    }

    #[test]
    fn a_status_write_moves_the_revision_and_compiles_nothing() {
        let mut index = Index::default();
        names_after(
            &mut index,
            [Event::Init, Event::InitApply(raw("a", 1, 5)), Event::InitDone],
        );
        assert_eq!(names_after(&mut index, [Event::Apply(raw("a", 1, 6))]), None);
        assert_eq!((index.revision, index.current["a"].revision), (Some(6), 5));
        assert_eq!(names_after(&mut index, [Event::Apply(raw("a", 2, 7))]).unwrap(), "a");
    }
}
