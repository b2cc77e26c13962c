//! The webhook entries that the policies need.

use std::time::Duration;

use podusher_webhook::EntrySet;

#[derive(Debug, Default, PartialEq)]
pub struct EntryPlan {
    /// Their paths ask for no revision yet.
    pub entries: EntrySet,
    /// Whether they cover more than the policies match.
    pub is_widened: bool,
}

/// The most entries of one kind. Past it, they widen.
pub const MAX_ENTRIES: usize = 16;

/// How long an outage holds up `kubectl apply` of a workload, which is then admitted.
pub const WORKLOAD_TIMEOUT: Duration = Duration::from_secs(2);
