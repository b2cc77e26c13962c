//! Follows Multus' networks, for as long as a policy uses them.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use arc_swap::ArcSwap;
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource, ResourceExt,
    core::{ObjectMeta, PartialObjectMeta},
    runtime::watcher::{Config, Event},
};
use podusher_engine::Network;
use podusher_webhook::watch::{self, Failure};
use tokio::sync::watch::Sender;

use crate::{
    cache::{Cache, Kept},
    operator::Operator,
};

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

/// Why networks cannot be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NoCrd,
    Forbidden,
}

#[derive(Default)]
pub struct Networks {
    pub cache: Cache<(String, String), Network>,
    /// The annotations that the cache keeps. It cannot answer a policy that reads another.
    pub keys: ArcSwap<BTreeSet<String>>,
    /// `None` until the watch has been tried.
    pub state: Sender<Option<Result<(), Obstacle>>>,
}

impl Networks {
    pub async fn follow(operator: Arc<Operator>) {
        let Operator {
            host,
            policies,
            networks,
            ..
        } = &*operator;
        let mut changed = policies.changed.subscribe();
        loop {
            let keys = Arc::new(policies.loaded().network_keys.clone());
            networks.cache.clear();
            networks.keys.store(keys.clone());
            networks.state.send_replace(None);
            tokio::select! {
                () = networks.watch(Api::all(host.client.clone()), &keys), if !keys.is_empty() => {}
                () = async { while changed.changed().await.is_ok() && policies.loaded().network_keys == *keys {} } => {}
            }
        }
    }

    async fn watch(&self, api: Api<PartialObjectMeta<Definition>>, keys: &BTreeSet<String>) {
        let mut events = watch::events(api, Config::default());
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::InitDone) => drop(self.state.send_replace(Some(Ok(())))),
                Err(Failure { code: Some(404), .. }) => drop(self.state.send_replace(Some(Err(Obstacle::NoCrd)))),
                Err(Failure { code: Some(403), .. }) => drop(self.state.send_replace(Some(Err(Obstacle::Forbidden)))),
                _ => {}
            }
            self.cache
                .apply(event, std::time::Instant::now(), |object| keep(object, keys));
        }
    }
}

fn keep(object: &PartialObjectMeta<Definition>, keys: &BTreeSet<String>) -> Kept<(String, String), Network> {
    const NETWORK_BYTES: usize = 256;
    let annotations = || {
        keys.iter()
            .filter_map(|key| Some((key.as_str(), object.annotations().get(key)?.as_str())))
    };
    Kept {
        key: (object.namespace().unwrap_or_default(), object.name_any()),
        object: Network::new(annotations()),
        bytes: NETWORK_BYTES + annotations().map(|(key, value)| key.len() + value.len()).sum::<usize>(),
    }
}
