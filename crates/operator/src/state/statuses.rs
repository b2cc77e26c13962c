//! Policies as the API server stores them, and their statuses, which change without their specs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::{Resource, ResourceExt, core::ObjectMeta};
use podusher_api::{AdmissionPolicy, AdmissionPolicyStatus, Condition};
use serde::Deserialize;
use serde_json::Value;

use super::policies::{LoadedPolicy, Revision};

/// A policy as stored. Its spec stays JSON, so that a malformed one cannot break the watch.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = AdmissionPolicy)]
pub struct RawPolicy {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

impl RawPolicy {
    pub fn revision(&self) -> Revision {
        Revision::of(self.metadata.resource_version.as_deref())
    }

    fn stored_status(&self) -> StoredStatus {
        StoredStatus {
            uid: self.uid().unwrap_or_default(),
            generation: self.metadata.generation.unwrap_or_default(),
            revision: self.revision(),
            status: AdmissionPolicyStatus::deserialize(&self.status).unwrap_or_default(),
        }
    }
}

#[derive(Clone)]
pub struct StoredStatus {
    pub uid: String,
    pub generation: i64,
    pub revision: Revision,
    pub status: AdmissionPolicyStatus,
}

pub fn condition<'a>(status: &'a AdmissionPolicyStatus, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.kind == kind)
}

pub fn is_ready(status: &AdmissionPolicyStatus, generation: i64) -> bool {
    let Some(ready) = condition(status, "Ready") else {
        return false;
    };
    ready.status == "True" && ready.observed_generation == generation
}

/// The latest known status of each policy, by name. The watch and the status controller's own writes both feed it.
#[derive(Clone, Default)]
pub struct Statuses(Arc<Mutex<BTreeMap<String, StoredStatus>>>);

impl Statuses {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, StoredStatus>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The status of this very generation. The watch may already have brought a later one.
    pub fn of(&self, loaded: &LoadedPolicy) -> Option<StoredStatus> {
        let statuses = self.lock();
        let stored = statuses.get(loaded.policy.name())?;
        let is_same = stored.uid == loaded.uid && stored.generation == loaded.generation;
        is_same.then(|| stored.clone())
    }

    pub fn is_ready(&self, loaded: &LoadedPolicy) -> bool {
        let statuses = self.lock();
        let Some(stored) = statuses.get(loaded.policy.name()) else {
            return false;
        };
        stored.uid == loaded.uid && is_ready(&stored.status, loaded.generation)
    }

    /// Notes a status, unless a later one is known: our own writes are seen twice.
    pub fn update(&self, raw: &RawPolicy) {
        let mut statuses = self.lock();
        if statuses
            .get(&raw.name_any())
            .is_none_or(|known| known.revision < raw.revision())
        {
            statuses.insert(raw.name_any(), raw.stored_status());
        }
    }

    /// Notes a status from a list. That is believed over what is known, since etcd may have been restored.
    pub fn overwrite(&self, raw: &RawPolicy) {
        self.lock().insert(raw.name_any(), raw.stored_status());
    }

    pub fn remove(&self, name: &str) {
        self.lock().remove(name);
    }

    pub fn retain(&self, exists: impl Fn(&str) -> bool) {
        self.lock().retain(|name, _| exists(name));
    }
}
