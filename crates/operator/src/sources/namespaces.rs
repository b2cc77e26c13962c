//! Follows the namespaces, and the emergency stop on our own.

use std::time::Instant;

use futures::StreamExt;
use k8s_openapi::api::core::v1;
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{Config, Event},
};
use podusher_api::PAUSED_ANNOTATION;
use podusher_engine::Namespace;
use podusher_webhook::watch::{self, send_if_changed};
use tokio::sync::watch::Sender;

use crate::state::{
    cache::Kept,
    namespaces::{EmergencyStop, NamespaceCache},
};

/// What a label or an annotation takes in memory, besides its text.
const ENTRY_BYTES: usize = 64;
const NAMESPACE_BYTES: usize = 256;

pub struct NamespaceSource {
    pub client: Client,
    pub own_namespace: String,
    pub cache: NamespaceCache,
    pub stop: Sender<EmergencyStop>,
}

impl NamespaceSource {
    pub async fn run(self) {
        let mut events = watch::events(Api::<v1::Namespace>::all(self.client.clone()), Config::default());
        while let Some(event) = events.next().await {
            if let Ok(Event::InitApply(namespace) | Event::Apply(namespace)) = &event
                && namespace.name_any() == self.own_namespace
            {
                self.read_emergency_stop(namespace);
            }
            self.cache.apply(event, Instant::now(), keep);
        }
    }

    fn read_emergency_stop(&self, own: &v1::Namespace) {
        let annotation = own.annotations().get(PAUSED_ANNOTATION);
        let paused = annotation.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let was_paused = *self.stop.borrow() == EmergencyStop::On;
        if paused != was_paused {
            tracing::warn!(paused, "the emergency stop has changed");
        }
        send_if_changed(&self.stop, if paused { EmergencyStop::On } else { EmergencyStop::Off });
    }
}

fn keep(namespace: &v1::Namespace) -> Kept<String, Namespace> {
    let mut bytes = NAMESPACE_BYTES;
    for (key, value) in namespace.labels().iter().chain(namespace.annotations()) {
        bytes += ENTRY_BYTES + key.len() + value.len();
    }
    Kept {
        key: namespace.name_any(),
        object: Namespace::new(&serde_json::json!(namespace)),
        bytes,
    }
}
