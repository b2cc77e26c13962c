//! Follows the policies, and publishes a new [`Loaded`] whenever a spec changes.

mod index;
mod superseded;

use std::{sync::Arc, time::Instant};

use futures::{FutureExt, StreamExt};
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{Config, Event},
};
use podusher_engine::Protected;
use podusher_webhook::watch::{self, send_if_changed};
use tokio::sync::watch::Sender;

use self::index::Index;
use crate::state::{
    cache::MAX_OUTAGE,
    policies::{Loaded, Revision},
    statuses::{RawPolicy, Statuses},
};

/// Events that have already arrived join one snapshot, up to this many.
const MAX_BATCH: usize = 32;

pub struct PolicySource {
    pub client: Client,
    pub policies: Sender<Option<Arc<Loaded>>>,
    pub revision: Sender<Revision>,
    /// How far the watch has come, for the Lease and the probes. `None` while the policies are unknown or too old to serve by.
    pub servable_revision: Sender<Option<u64>>,
    pub statuses: Statuses,
}

impl PolicySource {
    pub async fn run(self, protected: Protected) {
        let mut events = watch::events(Api::<RawPolicy>::all(self.client.clone()), Config::default());
        let mut index = Index::default();
        let mut broken_since = None;
        while let Some(first) = events.next().await {
            // Each is compiled as it comes, and not collected first, since a spec can be large.
            let arrived = std::iter::from_fn(|| events.next().now_or_never().flatten());
            for event in std::iter::once(first).chain(arrived).take(MAX_BATCH) {
                let Ok(event) = event else {
                    broken_since.get_or_insert_with(Instant::now);
                    continue;
                };
                if matches!(event, Event::InitDone) {
                    broken_since = None;
                }
                self.note_status(&event, &index);
                index.apply(event);
            }
            let is_too_old = broken_since.is_some_and(|since| since.elapsed() >= MAX_OUTAGE);
            self.publish(&mut index, &protected, is_too_old);
        }
    }

    fn note_status(&self, event: &Event<RawPolicy>, index: &Index) {
        match event {
            Event::Init => {}
            Event::InitApply(raw) => self.statuses.overwrite(raw),
            Event::InitDone => self.statuses.retain(|name| index.is_in_list(name)),
            Event::Apply(raw) => self.statuses.update(raw),
            Event::Delete(raw) => self.statuses.remove(&raw.name_any()),
        }
    }

    /// The policies go first: a review that sees a revision must find them there.
    fn publish(&self, index: &mut Index, protected: &Protected, is_too_old: bool) {
        if let Some(loaded) = index.take_changes(protected) {
            self.policies.send_replace(Some(Arc::new(loaded)));
        }
        let Some(revision) = index.revision() else { return };
        send_if_changed(&self.revision, revision);
        send_if_changed(
            &self.servable_revision,
            if is_too_old { None } else { Some(revision.0) },
        );
    }
}
