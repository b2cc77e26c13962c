//! Every policy at one moment.

use std::{cmp::Reverse, sync::Arc};

use crate::{Policy, Protected};

/// An immutable set of policies, in the order in which they apply.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub(crate) policies: Vec<Arc<Policy>>,
    pub(crate) protected: Protected,
}

impl Snapshot {
    /// Orders policies by priority, highest first, and then by name.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>, protected: Protected) -> Self {
        let mut policies: Vec<_> = policies.into_iter().collect();
        policies.sort_by(|a, b| (Reverse(a.priority), &a.name).cmp(&(Reverse(b.priority), &b.name)));
        Self { policies, protected }
    }

    /// The policies, in order.
    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    /// The namespaces that no policy touches.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }
}
