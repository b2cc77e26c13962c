//! The leader writes each policy's status when it changes, and an Event for each change of state.

mod events;
mod namespace_counts;
mod plan;
mod rivals;
mod standby;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
    runtime::events::{Event, Recorder},
};
use podusher_api::AdmissionPolicyStatus;
use podusher_client::describe;
use podusher_engine::Pipeline;
use podusher_webhook::{Health, Members, Registered};
use serde_json::{Value, json};
use tokio::{
    sync::watch::Receiver,
    time::{sleep, timeout},
};

use self::{namespace_counts::NamespaceCounts, plan::Situation};
use crate::state::{
    audit::Audit,
    entries::EntryPlan,
    namespaces::{EmergencyStop, NamespaceCache},
    networks::NetworkWatch,
    policies::{self, PolicyReceiver},
    standby::StandbyState,
    statuses::{RawPolicy, Statuses, StoredStatus},
};

/// Bounds the writes of one round, so that the next can put something more urgent first.
const WRITES_PER_ROUND: usize = 100;
const CONCURRENT_WRITES: usize = 4;
const WRITE_TIME: Duration = Duration::from_secs(30);
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// Exemptions expire, and counts change, without a word on any channel.
const MAX_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub struct StatusWriter {
    pub client: Client,
    pub recorder: Recorder,
    pub audit_is_off: bool,
    pub health: Health,
    pub members: Receiver<Members>,
    pub registered: Receiver<Registered>,
    pub policies: PolicyReceiver,
    pub statuses: Statuses,
    pub namespaces: NamespaceCache,
    pub stop: Receiver<EmergencyStop>,
    pub network_watch: Receiver<NetworkWatch>,
    pub unguarded: Receiver<Option<Vec<&'static Pipeline>>>,
    pub entry_plan: Receiver<Option<Arc<EntryPlan>>>,
    pub standby: Receiver<StandbyState>,
    pub audit: Receiver<Option<Arc<Audit>>>,
}

struct Write {
    name: String,
    stored: StoredStatus,
    status: AdmissionPolicyStatus,
}

impl StatusWriter {
    pub async fn run(mut self) {
        let (mut counts, mut rivals) = (NamespaceCounts::default(), rivals::Rivals::default());
        loop {
            let mut has_backlog = false;
            if self.health.leads() && self.health.freshness().is_ok() {
                let writes = self.due_writes(&mut counts, &mut rivals);
                has_backlog = writes.len() == WRITES_PER_ROUND;
                self.write_all(writes).await;
            }
            sleep(MIN_INTERVAL).await;
            if !has_backlog {
                self.wait_for_change().await;
            }
        }
    }

    async fn wait_for_change(&mut self) {
        tokio::select! {
            Ok(()) = self.members.changed() => {}
            Ok(()) = self.registered.changed() => {}
            Ok(()) = self.policies.changed() => {}
            Ok(()) = self.stop.changed() => {}
            () = sleep(MAX_INTERVAL) => {}
        }
    }

    fn situation(&self) -> Situation {
        // A borrow is a read lock that lasts to the end of its statement, so each has a statement of its own.
        // A second borrow of one channel would wait behind a sender that waits for the first.
        let members = self.members.borrow().clone();
        let entry_plan = self.entry_plan.borrow().clone().unwrap_or_default();
        let registered = self.registered.borrow().clone();
        let stop = *self.stop.borrow();
        let standby = self.standby.borrow().clone();
        let network_watch = *self.network_watch.borrow();
        let unguarded = self.unguarded.borrow().clone();
        let audit = self.audit.borrow().clone();
        Situation {
            replica_revisions: members.serving.values().copied().collect(),
            lowest_level: members.lowest_level,
            registered,
            stop,
            is_widened: entry_plan.is_widened,
            standby_plan: entry_plan.standby.clone(),
            standby,
            rivals: BTreeMap::new(),
            network_watch,
            unguarded,
            audit,
            audit_is_off: self.audit_is_off,
            certificate_expiry: self.health.certificate_expiry(),
            now: Timestamp::now(),
        }
    }

    /// The statuses that differ from what is stored, changed conditions first.
    fn due_writes(&self, counts: &mut NamespaceCounts, rivals: &mut rivals::Rivals) -> Vec<Write> {
        let mut situation = self.situation();
        let loaded = policies::current(&self.policies);
        counts.refresh(&self.namespaces, &loaded, Instant::now());
        let served = situation.standby_plan.as_ref().map(|plan| plan.work.policies.clone());
        rivals.refresh(&self.namespaces, &loaded, served.unwrap_or_default());
        situation.rivals.clone_from(&rivals.by_policy);
        let mut writes = Vec::new();
        for (name, policy) in &loaded.by_name {
            let Some(stored) = self.statuses.of(policy) else {
                continue;
            };
            let status = plan::status(policy, counts.of(name), &stored.status, &situation);
            if status != stored.status {
                writes.push(Write {
                    name: name.clone(),
                    stored,
                    status,
                });
            }
        }
        writes.sort_by_key(|write| write.status.conditions == write.stored.status.conditions);
        writes.truncate(WRITES_PER_ROUND);
        writes
    }

    async fn write_all(&self, writes: Vec<Write>) {
        let mut attempts = Vec::new();
        for write in writes {
            // The clock of each starts only with its turn.
            attempts.push(async move { timeout(WRITE_TIME, self.write(write)).await });
        }
        let outcomes: Vec<_> = stream::iter(attempts)
            .buffer_unordered(CONCURRENT_WRITES)
            .collect()
            .await;
        for outcome in outcomes {
            let cause = match outcome {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => describe(&error),
                Err(_) => "no answer in time".to_owned(),
            };
            tracing::warn!(cause, "cannot write a status");
            return sleep(RETRY_INTERVAL).await;
        }
    }

    async fn write(&self, write: Write) -> kube::Result<()> {
        if !self.health.leads() {
            return Ok(());
        }
        let api = Api::<RawPolicy>::all(self.client.clone());
        let params = PatchParams {
            field_manager: Some("podusher".into()),
            ..PatchParams::default()
        };
        match api
            .patch_status(&write.name, &params, &Patch::Merge(write.patch()))
            .await
        {
            Ok(written) => self.statuses.update(&written),
            // The policy has changed or gone, and the watch will tell.
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => return Ok(()),
            Err(error) => return Err(error),
        }
        for change in events::changes(&write.stored.status, &write.status) {
            let event = Event {
                type_: change.kind,
                reason: change.reason,
                note: Some(change.note),
                // The recorder folds Events with one action into one, and would keep only the first note.
                action: format!("Generation{}", write.stored.generation),
                secondary: None,
            };
            self.recorder.publish(&event, &write.policy_reference()).await?;
        }
        Ok(())
    }
}

impl Write {
    /// A merge patch removes a field only when it says null. The resource version makes it compare and swap.
    fn patch(&self) -> Value {
        let mut status = json!(self.status);
        if let (Value::Object(new), Value::Object(old)) = (&mut status, json!(self.stored.status)) {
            for (field, _) in old {
                new.entry(field).or_insert(Value::Null);
            }
        }
        json!({"metadata": {"resourceVersion": self.stored.revision.to_string()}, "status": status})
    }

    fn policy_reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(RawPolicy::api_version(&()).into()),
            kind: Some(RawPolicy::kind(&()).into()),
            name: Some(self.name.clone()),
            uid: Some(self.stored.uid.clone()),
            ..ObjectReference::default()
        }
    }
}
