//! The leader writes each Exemption's status, and tells its namespace before it expires.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
    runtime::events::{Event, EventType, Recorder},
};
use podusher_api::{ExemptionObjectStatus, ExemptionState};
use podusher_client::describe;
use podusher_engine::{Exemptions, printable};
use podusher_webhook::Health;
use serde_json::json;
use tokio::{
    sync::watch::Receiver,
    time::{sleep, timeout},
};

use crate::state::{
    audit::Audit,
    exemptions::{ExemptionStore, RawExemption, StoredExemption},
    policies::{self, Loaded, PolicyReceiver},
};

/// How long before an expiry the namespace is told.
const NOTICE: SignedDuration = SignedDuration::from_hours(72);
/// Bounds the writes of one round, so that the next can put a change of state first.
const WRITES_PER_ROUND: usize = 200;
const CONCURRENT_WRITES: usize = 4;
const WRITE_TIME: Duration = Duration::from_secs(30);
/// Long enough for the watch to show what was written.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
/// Somebody else may have written a status, of which no channel tells.
const MAX_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
const MAX_MESSAGE: usize = 1024;

pub struct ExemptionWriter {
    pub client: Client,
    pub recorder: Recorder,
    pub health: Health,
    pub policies: PolicyReceiver,
    pub exemptions: ExemptionStore,
    pub audit: Receiver<Option<Arc<Audit>>>,
}

impl ExemptionWriter {
    pub async fn run(mut self) {
        let mut changes = self.exemptions.index.subscribe();
        loop {
            sleep(MIN_INTERVAL).await;
            if !self.health.leads() || self.health.freshness().is_err() {
                continue;
            }
            let now = Timestamp::now();
            let writes = self.due_writes(now);
            if !writes.is_empty() {
                self.write_all(writes).await;
                continue;
            }
            let rest = time_to_next_change(&self.exemptions.current(), now);
            tokio::select! {
                Ok(()) = changes.changed() => {}
                Ok(()) = self.policies.changed() => {}
                Ok(()) = self.audit.changed() => {}
                () = sleep(rest) => {}
            }
        }
    }

    fn due_writes(&self, now: Timestamp) -> Vec<(StoredExemption, ExemptionObjectStatus)> {
        let (loaded, objects) = (policies::current(&self.policies), self.exemptions.current());
        let audit = self.audit.borrow().clone();
        let (mut writes, mut of_counts_alone) = (Vec::new(), Vec::new());
        for stored in self.exemptions.by_name().values() {
            let status = status(stored, &objects, &loaded, audit.as_deref(), now);
            let queue = if status.state == stored.status.state {
                &mut of_counts_alone
            } else {
                &mut writes
            };
            if status != stored.status && queue.len() < WRITES_PER_ROUND {
                queue.push((stored.clone(), status));
            }
        }
        writes.append(&mut of_counts_alone);
        writes.truncate(WRITES_PER_ROUND);
        writes
    }

    async fn write_all(&self, writes: Vec<(StoredExemption, ExemptionObjectStatus)>) {
        let mut attempts = Vec::new();
        for (stored, status) in writes {
            attempts.push(async move { timeout(WRITE_TIME, self.write(&stored, &status)).await });
        }
        let mut outcomes = stream::iter(attempts).buffer_unordered(CONCURRENT_WRITES);
        while let Some(outcome) = outcomes.next().await {
            let cause = match outcome {
                Ok(Ok(())) => continue,
                // It has changed or gone, and the watch will tell. Or its namespace is absent, and has nobody to be told.
                Ok(Err(kube::Error::Api(refusal))) if matches!(refusal.code, 404 | 409) => continue,
                Ok(Err(error)) => describe(&error),
                Err(_) => "no answer in time".to_owned(),
            };
            tracing::warn!(cause, "cannot write an Exemption's status or Event");
            return sleep(Duration::from_secs(2)).await;
        }
    }

    async fn write(&self, stored: &StoredExemption, status: &ExemptionObjectStatus) -> kube::Result<()> {
        if !self.health.leads() {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": stored.revision.to_string()}, "status": status});
        Api::<RawExemption>::all(self.client.clone())
            .patch_status(stored.compiled.name(), &PatchParams::default(), &Patch::Merge(patch))
            .await?;
        let was_announced =
            stored.status.expiry_announced.is_some() && stored.status.observed_generation == status.observed_generation;
        if status.expiry_announced.is_some() && !was_announced {
            self.announce_expiry(stored).await?;
        }
        Ok(())
    }

    /// The Event is about the Namespace, since one about a cluster-scoped object would land where tenants cannot read it.
    async fn announce_expiry(&self, stored: &StoredExemption) -> kube::Result<()> {
        let exemption = &stored.compiled;
        let event = Event {
            type_: EventType::Warning,
            reason: "ExemptionExpiring".into(),
            note: Some(format!(
                "The Exemption {} expires at {}. New Pods that need it will then be changed or refused.",
                exemption.name(),
                exemption.source.expires.unwrap_or_default(),
            )),
            action: format!("Generation{}", stored.generation),
            secondary: Some(ObjectReference {
                api_version: Some(RawExemption::api_version(&()).into()),
                kind: Some(RawExemption::kind(&()).into()),
                name: Some(exemption.name().into()),
                uid: Some(stored.uid.clone()),
                ..ObjectReference::default()
            }),
        };
        let namespace = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Namespace".into()),
            name: Some(exemption.namespace().into()),
            namespace: Some(exemption.namespace().into()),
            ..ObjectReference::default()
        };
        self.recorder.publish(&event, &namespace).await
    }
}

fn status(
    stored: &StoredExemption,
    objects: &Exemptions,
    loaded: &Loaded,
    audit: Option<&Audit>,
    now: Timestamp,
) -> ExemptionObjectStatus {
    let exemption = &stored.compiled;
    let (state, message) = objects.state_of(exemption, &loaded.snapshot, now);
    let mut status = ExemptionObjectStatus {
        observed_generation: Some(stored.generation),
        state: Some(state),
        message: message.map(|message| printable(&message, MAX_MESSAGE)),
        ..ExemptionObjectStatus::default()
    };
    if state == ExemptionState::InForce {
        // Until the next audit, the last count is the best there is.
        let counted = audit.and_then(|audit| audit.pods_needing(exemption, loaded));
        status.pods = counted.or(stored.status.pods);
        let expires = exemption.source.expires;
        if expires.is_some_and(|expires| expires.duration_since(now) <= NOTICE) {
            status.expiry_announced = Some(true);
        }
    }
    status
}

/// Until time alone changes a status.
fn time_to_next_change(objects: &Exemptions, now: Timestamp) -> Duration {
    let mut rest = MAX_INTERVAL;
    for expires in objects.iter().filter_map(|exemption| exemption.source.expires) {
        if expires > now {
            rest = rest.min(expires.duration_since(now));
        }
    }
    rest.unsigned_abs()
}
