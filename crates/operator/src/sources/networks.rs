//! Follows Multus' networks, for as long as a policy uses them.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc, time::Instant};

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::{ObjectMeta, PartialObjectMeta},
    runtime::watcher::{Config, Event},
};
use podusher_engine::Network;
use podusher_webhook::watch::{self, Failure};
use tokio::sync::watch::Sender;

use crate::state::{
    cache::Kept,
    networks::{NetworkCache, NetworkWatch},
    policies::{self, PolicyReceiver},
};

/// What a network takes in memory, besides its annotations.
const NETWORK_BYTES: usize = 256;

/// A NetworkAttachmentDefinition. Only its metadata is ever read.
#[derive(Clone, Debug)]
struct Definition(ObjectMeta);

impl Resource for Definition {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "NetworkAttachmentDefinition".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "k8s.cni.cncf.io".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "network-attachment-definitions".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0
    }
}

pub struct NetworkSource {
    pub client: Client,
    pub policies: PolicyReceiver,
    pub cache: NetworkCache,
    pub watch: Sender<NetworkWatch>,
}

impl NetworkSource {
    /// Starts over whenever the policies read other annotations, since only those are kept.
    pub async fn run(self) {
        loop {
            let annotations = Arc::new(policies::current(&self.policies).network_annotations.clone());
            self.cache.objects.clear();
            self.cache.annotations.send_replace(annotations.clone());
            self.watch.send_replace(NetworkWatch::NotTried);
            tokio::select! {
                () = self.follow(&annotations), if !annotations.is_empty() => {}
                () = self.until_policies_read_other_than(&annotations) => {}
            }
        }
    }

    async fn until_policies_read_other_than(&self, annotations: &BTreeSet<String>) {
        let mut changes = self.policies.clone();
        while policies::current(&changes).network_annotations == *annotations {
            if changes.changed().await.is_err() {
                // The process is ending.
                std::future::pending::<()>().await;
            }
        }
    }

    async fn follow(&self, annotations: &BTreeSet<String>) {
        let api = Api::<PartialObjectMeta<Definition>>::all(self.client.clone());
        let mut events = watch::events(api, Config::default());
        while let Some(event) = events.next().await {
            let outcome = match event {
                Ok(Event::InitDone) => Some(NetworkWatch::Watching),
                Err(Failure { code: Some(404), .. }) => Some(NetworkWatch::CrdMissing),
                Err(Failure { code: Some(403), .. }) => Some(NetworkWatch::Forbidden),
                _ => None,
            };
            if let Some(outcome) = outcome {
                self.watch.send_replace(outcome);
            }
            self.cache
                .objects
                .apply(event, Instant::now(), |network| keep(network, annotations));
        }
    }
}

fn keep(network: &PartialObjectMeta<Definition>, wanted: &BTreeSet<String>) -> Kept<(String, String), Network> {
    let mut annotations = Vec::new();
    let mut bytes = NETWORK_BYTES;
    for key in wanted {
        if let Some(value) = network.annotations().get(key) {
            annotations.push((key.as_str(), value.as_str()));
            bytes += key.len() + value.len();
        }
    }
    Kept {
        key: (network.namespace().unwrap_or_default(), network.name_any()),
        object: Network::new(annotations.into_iter()),
        bytes,
    }
}
