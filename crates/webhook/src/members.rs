//! What the Lease tells of the replicas.

use std::collections::BTreeMap;

/// The live replicas, as this one sees them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Members {
    /// The replica that holds the Lease.
    pub leader: Option<String>,
    /// The replicas that serve, and the revision that each has loaded.
    pub serving: BTreeMap<String, u64>,
    /// The lowest [level](crate::Replica::level), with replicas that are about to serve. `None` until it is known.
    pub lowest_level: Option<u32>,
    pub(crate) tokens: TokenSupport,
}

/// What the replicas can do with tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TokenSupport {
    /// Whether one that reads none may be serving, or about to.
    pub(crate) registers_bare: bool,
    /// Whether one that reads none has been alive within the last minute.
    pub(crate) answers_bare: bool,
    /// The oldest `resourceVersion` of the Secret that one of those that serve has read.
    pub(crate) slowest_secret: u64,
}
