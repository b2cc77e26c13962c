//! Supplies the engine with facts: from a watch where there is one, and on any miss by a live GET.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
};

use futures::{StreamExt, stream};
use kube::runtime::watcher::Event;
use podusher_client::describe;
use podusher_engine::{Fact, FactKey, Facts, Missing};
use podusher_webhook::watch::Failure;
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use crate::{operator::Operator, policies::Loaded};

/// Live GETs under way, in all and for one Pod.
const MAX_LOOKUPS: usize = 16;
const MAX_LOOKUPS_PER_POD: usize = 4;

/// What a watch has shown of each object. While the watch is broken it is empty, and so never stale.
pub struct Cache<K, T>(RwLock<Contents<K, T>>);

pub struct Contents<K, T> {
    pub objects: BTreeMap<K, Arc<T>>,
    /// Whether every object is there.
    pub complete: bool,
    /// Counts the changes.
    pub version: u64,
}

impl<K, T> Default for Cache<K, T> {
    fn default() -> Self {
        Self(RwLock::new(Contents { objects: BTreeMap::new(), complete: false, version: 0 }))
    }
}

impl<K: Ord, T: PartialEq> Cache<K, T> {
    pub fn read(&self) -> RwLockReadGuard<'_, Contents<K, T>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        self.apply(Ok(Event::<std::convert::Infallible>::Init), |never| match *never {}, |never| match *never {});
    }

    pub fn apply<O>(&self, event: Result<Event<O>, Failure>, key: impl Fn(&O) -> K, keep: impl Fn(&O) -> T) {
        let mut contents = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match event {
            Ok(Event::Init) | Err(_) => (contents.objects, contents.complete) = (BTreeMap::new(), false),
            Ok(Event::InitDone) => contents.complete = true,
            Ok(Event::Delete(object)) => drop(contents.objects.remove(&key(&object))),
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                let kept = Arc::new(keep(&object));
                if contents.objects.insert(key(&object), kept.clone()).is_some_and(|known| known == kept) {
                    return;
                }
            }
        }
        contents.version += 1;
    }
}

pub struct Sources {
    lookups: Semaphore,
}

impl Default for Sources {
    fn default() -> Self {
        Self { lookups: Semaphore::new(MAX_LOOKUPS) }
    }
}

impl Operator {
    /// Adds a fact if a watch has it, and says whether it did.
    pub fn recall(&self, loaded: &Loaded, key: &FactKey, facts: &mut Facts) -> bool {
        match key {
            FactKey::Namespace(name) => {
                let cached = self.namespaces.cache.read().objects.get(name).cloned();
                cached.map(|namespace| facts.namespaces.insert(name.clone(), Fact::Found(namespace))).is_some()
            }
            FactKey::Network(namespace, name) if loaded.network_keys.is_subset(&self.networks.keys.load()) => {
                let key = (namespace.clone(), name.clone());
                let cached = self.networks.cache.read().objects.get(&key).cloned();
                cached.map(|network| facts.networks.insert(key, Fact::Found(network))).is_some()
            }
            FactKey::Network(..) | FactKey::Node(_) => false,
        }
    }

    /// Adds every missing fact. One that cannot be had by the deadline is marked as failed.
    pub async fn supply(&self, loaded: &Loaded, missing: Missing, facts: &mut Facts, deadline: Instant) {
        let unknown: Vec<_> = missing.0.into_iter().filter(|key| !self.recall(loaded, key, facts)).collect();
        let lookup = async |key: FactKey| {
            let found = timeout_at(deadline, self.get(&key)).await;
            (key, found.unwrap_or_else(|_| Err("the API server did not answer in time".into())))
        };
        let lookups: Vec<_> = unknown.into_iter().map(lookup).collect();
        let mut lookups = stream::iter(lookups).buffer_unordered(MAX_LOOKUPS_PER_POD);
        while let Some((key, found)) = lookups.next().await {
            facts.insert(key, found.as_ref().map(Option::as_ref).map_err(Clone::clone));
        }
    }

    async fn get(&self, key: &FactKey) -> Result<Option<Value>, String> {
        let _turn = self.sources.lookups.acquire().await;
        podusher_client::get(&self.host.client, &key.path()).await.map_err(|error| describe(&error))
    }
}
