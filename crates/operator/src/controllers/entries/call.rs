//! Requests for which the API server must call, and how two such sets relate.

use podusher_engine::Selector;

use super::demand::Demand;
use crate::state::entries::MAX_BYTES;

/// It becomes one entry. The default is for everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) namespaces: Selector,
    pub(super) pods: Selector,
    pub(super) demand: Demand,
}

impl Call {
    pub(super) fn in_namespaces(&self, namespaces: Selector) -> Self {
        Self {
            namespaces,
            pods: self.pods.clone(),
            demand: self.demand.clone(),
        }
    }

    /// Whether this is made for every request that `other` is.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.namespaces.covers(&other.namespaces) && self.serves(other)
    }

    /// Whether this is made for every request that `other` is, within the namespaces that both select.
    pub(super) fn serves(&self, other: &Self) -> bool {
        self.pods.covers(&other.pods) && self.demand.covers(&other.demand)
    }

    /// Whether [widening](Self::widen) this by `other` adds nothing else. That is so if they differ in one respect.
    pub(super) fn joins_exactly(&self, other: &Self) -> bool {
        match (self.namespaces == other.namespaces, self.pods == other.pods) {
            (true, true) => true,
            (false, true) => self.namespaces.joins_exactly(&other.namespaces) && self.demand == other.demand,
            (true, false) => self.pods.joins_exactly(&other.pods) && self.demand == other.demand,
            (false, false) => false,
        }
    }

    /// Has it made for the requests of `other` too, and perhaps for more.
    pub(super) fn widen(&mut self, other: &Self) {
        self.namespaces.widen(&other.namespaces);
        self.pods.widen(&other.pods);
        self.demand.add(&other.demand);
    }

    /// About how much text its selectors and conditions take.
    pub(super) fn size(&self) -> usize {
        self.namespaces.size() + self.pods.size() + self.demand.size()
    }

    /// Calls for what is left of this outside some namespaces. They are weighed before they are built.
    pub(super) fn outside(&self, namespaces: &Selector) -> Result<Vec<Self>, NoRoom> {
        // Failing one term can take two pieces to say.
        let most_pieces = 2 * namespaces.count_keys();
        if most_pieces * (self.size() + namespaces.size()) > WORKING_BYTES {
            return Err(NoRoom);
        }
        let pieces = self.namespaces.without(namespaces).into_iter();
        Ok(pieces.map(|piece| self.in_namespaces(piece)).collect())
    }
}

/// Calls may pass the caps for a while, since they can still join. Past these, work on them stops.
pub(super) const WORKING_CALLS: usize = 64;
pub(super) const WORKING_BYTES: usize = 16 * MAX_BYTES;

/// Some calls are too many, too large or too costly.
#[derive(Debug)]
pub(super) struct NoRoom;

pub(super) fn size(calls: &[Call]) -> usize {
    calls.iter().map(Call::size).sum()
}

/// Whether they can be the entries of one kind, of which there may be `room`.
pub(super) fn fit(calls: &[Call], room: usize) -> bool {
    calls.len() <= room && size(calls) <= MAX_BYTES && calls.iter().all(|call| call.demand.is_cheap())
}
