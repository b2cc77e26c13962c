//! Finds few calls that cover many.
//!
//! The webhook matches policies itself, so a call only says when to ask. Too wide a call costs latency and, if it
//! fails closed, blocks bystanders while we are down. Too narrow a call lets Pods past.

use podusher_engine::Selector;

use super::call::{Call, NoRoom, WORKING_CALLS};
use crate::state::entries::MAX_BYTES;

/// Calls for exactly the requests of those that were added. None covers another, or joins exactly with one.
///
/// They stay few, so adding one takes the same time however many came before. Add the widest first.
#[derive(Default)]
pub(super) struct Cover(Vec<Call>);

impl Cover {
    pub(super) fn covers(&self, call: &Call) -> bool {
        self.0.iter().any(|known| known.covers(call))
    }

    pub(super) fn add(&mut self, mut call: Call) -> Result<(), NoRoom> {
        if call.namespaces.selects_nothing() || call.pods.selects_nothing() {
            return Ok(());
        }
        // A union may in turn cover, or join with, another of the calls.
        while !self.covers(&call) {
            self.0.retain(|known| !call.covers(known));
            let Some(position) = self.0.iter().position(|known| known.joins_exactly(&call)) else {
                if self.0.len() == WORKING_CALLS || !call.demand.is_cheap() {
                    return Err(NoRoom);
                }
                self.0.push(call);
                break;
            };
            let mut union = self.0.remove(position);
            union.widen(&call);
            call = union;
        }
        Ok(())
    }

    pub(super) fn into_calls(self) -> Vec<Call> {
        self.0
    }
}

/// One call that covers them all, and perhaps more. It always fits. `None` if they select nothing.
pub(super) fn widen_into_one(calls: impl IntoIterator<Item = Call>) -> Option<Call> {
    let mut calls = calls
        .into_iter()
        .filter(|call| !call.namespaces.selects_nothing() && !call.pods.selects_nothing());
    let mut wide = calls.next()?;
    for call in calls {
        wide.widen(&call);
        wide.demand.simplify_if_too_large();
    }
    wide.demand.simplify_if_too_large();
    if wide.size() > MAX_BYTES {
        wide.namespaces = Selector::default();
        wide.pods = Selector::default();
    }
    Some(wide)
}

/// One selector of namespaces that covers them all, and perhaps more. `None` if they select nothing.
pub(super) fn cover_with_one<'a>(selectors: impl IntoIterator<Item = &'a Selector>) -> Option<Selector> {
    let everything = Call::default();
    let calls = selectors
        .into_iter()
        .map(|selector| everything.in_namespaces(selector.clone()));
    Some(widen_into_one(calls)?.namespaces)
}
