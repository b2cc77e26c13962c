//! Follows the namespaces, and the emergency stop on our own.

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1;
use kube::{
    Api, ResourceExt,
    runtime::watcher::{Config, Event},
};
use podusher_api::PAUSED_ANNOTATION;
use podusher_engine::Namespace;
use podusher_webhook::watch;
use tokio::sync::watch::Sender;

use crate::{
    cache::{Cache, Kept},
    operator::Operator,
};

#[derive(Default)]
pub struct Namespaces {
    pub cache: Cache<String, Namespace>,
    /// Whether the emergency stop is on. `None` until that is known.
    pub paused: Sender<Option<bool>>,
}

impl Namespaces {
    pub async fn follow(operator: Arc<Operator>) {
        let Operator { host, namespaces, .. } = &*operator;
        let mut events = watch::events(Api::<v1::Namespace>::all(host.client.clone()), Config::default());
        while let Some(event) = events.next().await {
            if let Ok(Event::InitApply(object) | Event::Apply(object)) = &event
                && object.name_any() == host.namespace
            {
                let paused = object
                    .annotations()
                    .get(PAUSED_ANNOTATION)
                    .is_some_and(|value| value.eq_ignore_ascii_case("true"));
                namespaces.paused.send_if_modified(|known| {
                    if known.unwrap_or_default() != paused {
                        tracing::warn!(paused, "the emergency stop has changed");
                    }
                    known.replace(paused) != Some(paused)
                });
            }
            namespaces.cache.apply(event, std::time::Instant::now(), keep);
        }
    }
}

fn keep(object: &v1::Namespace) -> Kept<String, Namespace> {
    const ENTRY_BYTES: usize = 64;
    let entries = object.labels().iter().chain(object.annotations());
    let bytes = 4 * ENTRY_BYTES
        + entries
            .map(|(key, value)| ENTRY_BYTES + key.len() + value.len())
            .sum::<usize>();
    Kept {
        key: object.name_any(),
        object: Namespace::new(&serde_json::json!(object)),
        bytes,
    }
}
