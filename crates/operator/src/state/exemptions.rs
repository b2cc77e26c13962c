//! The `Exemption` objects: what reviews read, and their statuses, which change without their specs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::{Resource, core::ObjectMeta};
use podusher_api::{self as api, ExemptionObjectStatus};
use podusher_engine::{Exemption, Exemptions};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch::Sender;

use super::policies::Revision;

/// An Exemption as stored. Its spec stays JSON, so that a malformed one cannot break the watch.
#[derive(Clone, Debug, Serialize, Deserialize, Resource)]
#[resource(inherit = api::Exemption)]
pub struct RawExemption {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

#[derive(Clone)]
pub struct StoredExemption {
    pub compiled: Arc<Exemption>,
    pub uid: String,
    /// It also rises when a deletion begins.
    pub generation: i64,
    pub revision: Revision,
    pub status: ExemptionObjectStatus,
}

#[derive(Clone, Default)]
pub struct ExemptionStore {
    /// `None` until the first list has ended. It changes only with a spec.
    pub index: Sender<Option<Arc<Exemptions>>>,
    by_name: Arc<Mutex<BTreeMap<String, StoredExemption>>>,
}

impl ExemptionStore {
    pub fn current(&self) -> Arc<Exemptions> {
        self.index.borrow().clone().unwrap_or_default()
    }

    pub fn by_name(&self) -> MutexGuard<'_, BTreeMap<String, StoredExemption>> {
        self.by_name.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
