//! Cuts calls apart by their namespaces, so that a Pod under several policies is sent once.

use std::slice;

use super::call::{Call, NoRoom, fit};

/// Calls for just the same requests, less some that the calls `elsewhere` already send. One that cannot be cut within
/// the `room` stays as it is.
pub(super) fn separate(mut calls: Vec<Call>, elsewhere: &[Call], room: usize) -> Vec<Call> {
    // The wide ones first, since they cover the most. The order of the policies then plays no part.
    calls.sort_by_cached_key(|call| (call.size(), call.clone()));
    let mut separated = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        let still_to_come = &calls[position + 1..];
        match with_call(&separated, call, elsewhere, room) {
            Ok(all) if fit(&[all.as_slice(), still_to_come].concat(), room) => separated = all,
            _ => separated.push(call.clone()),
        }
    }
    separated
}

/// Adds a call, and gives each namespace that it shares with a known one to just one of them where that can be.
fn with_call(known: &[Call], call: &Call, elsewhere: &[Call], room: usize) -> Result<Vec<Call>, NoRoom> {
    // Where nothing serves the call yet.
    let mut rest = vec![call.clone()];
    for other in elsewhere.iter().filter(|other| other.serves(call)) {
        rest = outside(&rest, other, room)?;
    }
    let mut all = Vec::new();
    for other in known {
        let Some(shared) = other.namespaces.intersection(&call.namespaces) else {
            all.push(other.clone());
            continue;
        };
        if other.serves(call) {
            all.push(other.clone());
            rest = outside(&rest, other, room)?;
        } else if call.serves(other) {
            all.extend(outside(slice::from_ref(other), call, room)?);
        } else {
            let (mut both, own) = (other.in_namespaces(shared.clone()), call.in_namespaces(shared));
            if both.joins_exactly(&own) {
                both.widen(&own);
                all.extend(outside(slice::from_ref(other), call, room)?);
                all.push(both);
                rest = outside(&rest, other, room)?;
            } else {
                all.push(other.clone());
            }
        }
    }
    all.append(&mut rest);
    Ok(all)
}

/// What is left of `calls` outside the namespaces of `other`.
fn outside(calls: &[Call], other: &Call, room: usize) -> Result<Vec<Call>, NoRoom> {
    let mut pieces = Vec::new();
    for call in calls {
        pieces.extend(call.outside(&other.namespaces)?);
        if !fit(&pieces, room) {
            return Err(NoRoom);
        }
    }
    Ok(pieces)
}
