//! Pods for which the API server must call, and how two such sets relate.

use podusher_engine::Selector;

use super::demand::Demand;
use crate::state::entries::MAX_ENTRIES;

/// The most text that the selectors and conditions of one kind of entry may take. Past it, they widen.
pub(super) const MAX_BYTES: usize = 64 << 10;

/// It becomes one entry. The default is for everything, and fails open.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) fails_closed: bool,
    pub(super) namespaces: Selector,
    pub(super) pods: Selector,
    pub(super) demand: Demand,
}

impl Call {
    pub(super) fn in_namespaces(&self, namespaces: Selector) -> Self {
        Self {
            namespaces,
            ..self.clone()
        }
    }

    /// Whether this is made for every Pod that `other` is, and is at least as strict.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.namespaces.covers(&other.namespaces) && self.serves(other)
    }

    /// The same, within the namespaces that both select.
    pub(super) fn serves(&self, other: &Self) -> bool {
        self.fails_closed >= other.fails_closed && self.pods.covers(&other.pods) && self.demand.covers(&other.demand)
    }

    /// One call for just the Pods of both. It can be written only if the two differ in one respect.
    pub(super) fn exact_union(&self, other: &Self) -> Option<Self> {
        if self.fails_closed != other.fails_closed {
            return None;
        }
        match (self.namespaces == other.namespaces, self.pods == other.pods) {
            (true, true) => Some(self.clone().widened(other)),
            (false, true) if self.demand == other.demand => {
                Some(self.in_namespaces(self.namespaces.exact_union(&other.namespaces)?))
            }
            (true, false) if self.demand == other.demand => Some(Self {
                pods: self.pods.exact_union(&other.pods)?,
                ..self.clone()
            }),
            _ => None,
        }
    }

    /// One call for the Pods of both, and perhaps for others.
    pub(super) fn widened(self, other: &Self) -> Self {
        Self {
            fails_closed: self.fails_closed,
            namespaces: self.namespaces.widened(&other.namespaces),
            pods: self.pods.widened(&other.pods),
            demand: self.demand.union(&other.demand),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.namespaces.size() + self.pods.size() + self.demand.size()
    }
}

/// Whether they can be the entries of one kind.
pub(super) fn fit(calls: &[Call]) -> bool {
    calls.len() <= MAX_ENTRIES
        && calls.iter().map(Call::size).sum::<usize>() <= MAX_BYTES
        && calls.iter().all(|call| call.demand.is_cheap())
}

/// Puts the strict and the wide first, since they cover the most. The order of the policies then plays no part.
pub(super) fn sort(calls: &mut [Call]) {
    calls.sort_by_cached_key(|call| (!call.fails_closed, call.size(), call.clone()));
}
