//! Multus' networks, for as long as a policy uses them.

use std::{collections::BTreeSet, sync::Arc};

use podusher_engine::Network;
use tokio::sync::watch::Sender;

use super::cache::Cache;

#[derive(Clone, Default)]
pub struct NetworkCache {
    /// By namespace and name.
    pub objects: Cache<(String, String), Network>,
    /// The annotations that are kept of each. The cache cannot answer a policy that reads another.
    pub annotations: Sender<Arc<BTreeSet<String>>>,
}

/// How the watch of networks fares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NetworkWatch {
    #[default]
    NotTried,
    Watching,
    CrdMissing,
    Forbidden,
}
