//! Supplies the engine with facts: from a watch where there is one, and on any miss from the API server.
//! Those about images come from their registries.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use kube::Client;
use podusher_client::describe;
use podusher_engine::{
    Fact, FactKey, ImageQuestion, Missing, Namespace, Network, PresetLookup, Presets,
    evaluate::{FactSource, Facts, Purpose},
    items, text,
};
use podusher_registry::{Registries, Urgency};
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use crate::state::{exemptions::ExemptionStore, namespaces::NamespaceCache, networks::NetworkCache, policies::Loaded};

/// Live GETs under way. Those for `Warn` and `Audit` policies count apart, so that they hold up no answer.
const MAX_LOOKUPS: usize = 16;
const MAX_ADVICE_LOOKUPS: usize = 4;
const MAX_LOOKUPS_PER_POD: usize = 4;
/// How long a Pod waits for what only such a policy reads.
const ADVICE_TIME: Duration = Duration::from_secs(1);
const MAX_PRESET_LOOKUPS: usize = 16;
const PRESET_TIME: Duration = Duration::from_millis(600);

#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error("{}", describe(.0))]
    Api(kube::Error),
    #[error("the API server did not answer in time")]
    TimedOut,
}

#[derive(Clone)]
pub struct FactSupplier {
    client: Client,
    namespaces: NamespaceCache,
    networks: NetworkCache,
    exemptions: ExemptionStore,
    registries: Arc<Registries>,
    /// The urgency of the look-ups on which an answer depends.
    urgency: Urgency,
    lookups: Arc<Semaphore>,
    advice_lookups: Arc<Semaphore>,
}

/// The supply of facts for one Pod.
pub struct Supply<'a> {
    supplier: &'a FactSupplier,
    loaded: &'a Loaded,
    deadline: Instant,
}

impl FactSupplier {
    pub fn new(
        client: Client,
        namespaces: NamespaceCache,
        networks: NetworkCache,
        exemptions: ExemptionStore,
        registries: Arc<Registries>,
    ) -> Self {
        Self {
            client,
            namespaces,
            networks,
            exemptions,
            registries,
            urgency: Urgency::Admission,
            lookups: Arc::new(Semaphore::new(MAX_LOOKUPS)),
            advice_lookups: Arc::new(Semaphore::new(MAX_ADVICE_LOOKUPS)),
        }
    }

    /// One that leaves most of each registry's turns to admission.
    pub fn for_audit(&self) -> Self {
        Self {
            urgency: Urgency::Background,
            ..self.clone()
        }
    }

    /// A fact that cannot be had by the deadline is supplied as a lookup that failed.
    pub fn until<'a>(&'a self, deadline: Instant, loaded: &'a Loaded) -> Supply<'a> {
        Supply {
            supplier: self,
            loaded,
            deadline,
        }
    }

    /// Reads an object, or else posts a question.
    async fn ask(&self, path: &str, question: Option<&Value>, purpose: Purpose) -> Result<Option<Value>, LookupError> {
        let turns = match purpose {
            Purpose::Answer => &self.lookups,
            Purpose::Advice => &self.advice_lookups,
        };
        let _turn = turns.acquire().await;
        let answer = match question {
            Some(question) => podusher_client::post(&self.client, path, question).await.map(Some),
            None => podusher_client::get(&self.client, path).await,
        };
        answer.map_err(LookupError::Api)
    }
}

impl Supply<'_> {
    /// What every review in a namespace asks for, as far as the watches have it. Having it spares an attempt.
    pub fn first_facts(&self, namespace: &str) -> Facts {
        let mut facts = Facts::default();
        facts.consult(self.supplier.registries.clone());
        for key in [FactKey::Namespace, FactKey::Exemptions] {
            self.add_cached(&key(namespace.to_owned()), &mut facts);
        }
        facts
    }

    /// Adds a fact if a watch has it, and says whether it did.
    fn add_cached(&self, key: &FactKey, facts: &mut Facts) -> bool {
        let Some(fact) = self.cached(key) else {
            return false;
        };
        facts.insert(key.clone(), fact);
        true
    }

    fn cached(&self, key: &FactKey) -> Option<Fact> {
        let FactSupplier {
            namespaces, networks, ..
        } = self.supplier;
        let now = std::time::Instant::now();
        match key {
            FactKey::Namespace(name) => namespaces.read().get(name, now).map(Fact::Namespace),
            FactKey::Network(namespace, name) => {
                if !self
                    .loaded
                    .network_annotations
                    .is_subset(&networks.annotations.borrow())
                {
                    return None;
                }
                let network = networks.objects.read().get(&(namespace.clone(), name.clone()), now);
                network.map(Fact::Network)
            }
            FactKey::Exemptions(namespace) => Some(self.supplier.exemptions.current().fact(namespace)),
            FactKey::Node(_) | FactKey::Image(_) | FactKey::Right(..) => None,
        }
    }

    /// `None` if it is absent, or cannot be read in time.
    pub async fn namespace(mut self, name: &str) -> Option<Arc<Namespace>> {
        let (key, mut facts) = (FactKey::Namespace(name.to_owned()), Facts::default());
        self.supply(Missing([key.clone()].into()), Purpose::Advice, &mut facts)
            .await;
        match facts.get(&key)? {
            Fact::Namespace(namespace) => Some(namespace.clone()),
            _ => None,
        }
    }

    /// The presets for a workload's Pods. They are read live, since workloads are few and no answer waits long for them.
    pub async fn presets(&self, namespace: &str, lookups: BTreeSet<PresetLookup>) -> Presets {
        let mut presets = Presets::default();
        if lookups.len() > MAX_PRESET_LOOKUPS {
            presets.note_failed_lookup();
        }
        let deadline = self.deadline.min(Instant::now() + PRESET_TIME);
        let mut requests = Vec::new();
        for PresetLookup { kind, path, .. } in lookups.into_iter().take(MAX_PRESET_LOOKUPS) {
            requests.push(async move {
                let answer = timeout_at(deadline, self.supplier.ask(&path, None, Purpose::Advice)).await;
                (kind, answer.unwrap_or(Err(LookupError::TimedOut)))
            });
        }
        let mut answers = stream::iter(requests).buffer_unordered(MAX_LOOKUPS_PER_POD);
        while let Some((kind, answer)) = answers.next().await {
            match answer {
                Ok(Some(list)) if list["items"].is_array() => {
                    for object in items(&list["items"]) {
                        presets.add(kind, namespace, object);
                    }
                    if !text(&list["metadata"]["continue"]).is_empty() {
                        presets.note_failed_lookup();
                    }
                }
                Ok(Some(object)) => presets.add(kind, namespace, &object),
                Ok(None) => {}
                Err(error) => {
                    tracing::debug!(kind, cause = %error, "cannot read presets");
                    presets.note_failed_lookup();
                }
            }
        }
        presets
    }

    async fn ask_registry(&self, question: Box<ImageQuestion>, purpose: Purpose, deadline: Instant) -> (FactKey, Fact) {
        let urgency = match purpose {
            Purpose::Answer => self.supplier.urgency,
            Purpose::Advice => Urgency::Background,
        };
        let answer = timeout_at(deadline, self.supplier.registries.ask(&question, urgency)).await;
        let fact = answer.unwrap_or_else(|_| Fact::Failed("the registry has not answered yet, so try again".into()));
        (FactKey::Image(question), fact)
    }

    async fn look_up(
        &self,
        key: FactKey,
        purpose: Purpose,
        deadline: Instant,
    ) -> (FactKey, Result<Option<Value>, LookupError>) {
        let answer = timeout_at(
            deadline,
            self.supplier.ask(&key.path(), key.question().as_ref(), purpose),
        )
        .await;
        let mut found = answer.unwrap_or(Err(LookupError::TimedOut));
        // One Pod can name over a hundred networks, each with many annotations.
        if let (FactKey::Network(..), Ok(Some(network))) = (&key, &mut found)
            && let Some(annotations) = network["metadata"]["annotations"].as_object_mut()
        {
            annotations.retain(|key, _| key == Network::RESOURCE_NAME || self.loaded.network_annotations.contains(key));
        }
        (key, found)
    }
}

impl FactSource for Supply<'_> {
    async fn supply(&mut self, missing: Missing, purpose: Purpose, facts: &mut Facts) {
        let deadline = match purpose {
            Purpose::Answer => self.deadline,
            Purpose::Advice => self.deadline.min(Instant::now() + ADVICE_TIME),
        };
        let (mut lookups, mut images) = (Vec::new(), Vec::new());
        for key in missing.0 {
            if let FactKey::Image(question) = key {
                images.push(self.ask_registry(question, purpose, deadline));
            } else if !self.add_cached(&key, facts) {
                lookups.push(self.look_up(key, purpose, deadline));
            }
        }
        let objects = stream::iter(lookups).buffer_unordered(MAX_LOOKUPS_PER_POD);
        let (objects, images) = tokio::join!(objects.collect::<Vec<_>>(), join_all(images));
        for (key, fact) in images {
            facts.insert(key, fact);
        }
        for (key, found) in objects {
            facts.record(key, found.as_ref().map(Option::as_ref));
        }
    }
}
