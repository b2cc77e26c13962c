//! The webhook entries that the policies need.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use podusher_engine::Standby;
use podusher_webhook::EntrySet;

#[derive(Debug, Default, PartialEq)]
pub struct EntryPlan {
    /// Their paths ask for no revision yet.
    pub entries: EntrySet,
    /// Whether they cover more than the policies match.
    pub is_widened: bool,
    /// What the policies ask of the standby, whether or not the API server allows one.
    pub standby: Option<Arc<StandbyPlan>>,
}

#[derive(Debug, PartialEq)]
pub struct StandbyPlan {
    pub work: Standby,
    pub namespace_selector: LabelSelector,
    /// A match condition, if globs protect any namespace.
    pub not_protected: Option<String>,
}

/// The most entries of one kind. Past it, they widen.
pub const MAX_ENTRIES: usize = 16;

/// How long an outage holds up `kubectl apply` of a workload, which is then admitted.
pub const WORKLOAD_TIMEOUT: Duration = Duration::from_secs(2);
