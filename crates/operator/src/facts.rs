//! Supplies the engine with facts: from a watch where there is one, and on any miss by a live GET.

use futures::{StreamExt, stream};
use podusher_client::describe;
use podusher_engine::{Fact, FactKey, Facts, Missing};
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use crate::{operator::Operator, policies::Loaded};

/// Live GETs under way, in all and for one Pod.
const MAX_LOOKUPS: usize = 16;
const MAX_LOOKUPS_PER_POD: usize = 4;

pub struct Sources {
    lookups: Semaphore,
}

impl Default for Sources {
    fn default() -> Self {
        Self {
            lookups: Semaphore::new(MAX_LOOKUPS),
        }
    }
}

impl Operator {
    /// Adds a fact if a watch has it, and says whether it did.
    pub fn recall(&self, loaded: &Loaded, key: &FactKey, facts: &mut Facts) -> bool {
        match key {
            FactKey::Namespace(name) => {
                let cached = self.namespaces.cache.read().get(name, std::time::Instant::now());
                cached
                    .map(|namespace| facts.namespaces.insert(name.clone(), Fact::Found(namespace)))
                    .is_some()
            }
            FactKey::Network(namespace, name) if loaded.network_keys.is_subset(&self.networks.keys.load()) => {
                let key = (namespace.clone(), name.clone());
                let cached = self.networks.cache.read().get(&key, std::time::Instant::now());
                cached
                    .map(|network| facts.networks.insert(key, Fact::Found(network)))
                    .is_some()
            }
            FactKey::Network(..) | FactKey::Node(_) => false,
        }
    }

    /// Adds every missing fact. One that cannot be had by the deadline is marked as failed.
    pub async fn supply(&self, loaded: &Loaded, missing: Missing, facts: &mut Facts, deadline: Instant) {
        let unknown: Vec<_> = missing
            .0
            .into_iter()
            .filter(|key| !self.recall(loaded, key, facts))
            .collect();
        let lookup = async |key: FactKey| {
            let found = timeout_at(deadline, self.get(&key)).await;
            (
                key,
                found.unwrap_or_else(|_| Err("the API server did not answer in time".into())),
            )
        };
        let lookups: Vec<_> = unknown.into_iter().map(lookup).collect();
        let mut lookups = stream::iter(lookups).buffer_unordered(MAX_LOOKUPS_PER_POD);
        while let Some((key, mut found)) = lookups.next().await {
            // One Pod can name over a hundred networks, each with many annotations.
            if let (FactKey::Network(..), Ok(Some(network))) = (&key, &mut found)
                && let Some(annotations) = network["metadata"]["annotations"].as_object_mut()
            {
                annotations.retain(|key, _| loaded.network_keys.contains(key));
            }
            facts.insert(key, found.as_ref().map(Option::as_ref).map_err(Clone::clone));
        }
    }

    async fn get(&self, key: &FactKey) -> Result<Option<Value>, String> {
        let _turn = self.sources.lookups.acquire().await;
        podusher_client::get(&self.host.client, &key.path())
            .await
            .map_err(|error| describe(&error))
    }
}
