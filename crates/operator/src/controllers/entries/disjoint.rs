//! Cuts calls apart by their namespaces, so that a Pod under several policies is sent once.

use super::call::{Call, fit, sort};

/// Calls for just the same Pods, as strictly. One that cannot be cut without passing the cap stays as it is.
pub(super) fn separate(mut calls: Vec<Call>) -> Vec<Call> {
    sort(&mut calls);
    let mut separated = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        let still_to_come = &calls[position + 1..];
        match with_call(&separated, call) {
            Some(all) if fit(&[all.as_slice(), still_to_come].concat()) => separated = all,
            _ => separated.push(call.clone()),
        }
    }
    separated
}

/// Adds a call, and gives each namespace that it shares with a known one to just one of them where that can be.
fn with_call(known: &[Call], call: &Call) -> Option<Vec<Call>> {
    let mut all = Vec::new();
    // Where nothing serves the call yet.
    let mut rest = vec![call.clone()];
    for other in known {
        let Some(shared) = other.namespaces.intersection(&call.namespaces) else {
            all.push(other.clone());
            continue;
        };
        if other.serves(call) {
            all.push(other.clone());
            rest = outside(&rest, other);
        } else if call.serves(other) {
            all.extend(outside(std::slice::from_ref(other), call));
        } else if let Some(both) = other
            .in_namespaces(shared.clone())
            .exact_union(&call.in_namespaces(shared))
        {
            all.extend(outside(std::slice::from_ref(other), call));
            all.push(both);
            rest = outside(&rest, other);
        } else {
            all.push(other.clone());
        }
        if !fit(&rest) {
            return None;
        }
    }
    all.append(&mut rest);
    Some(all)
}

/// What is left of `calls` outside the namespaces of `other`.
fn outside(calls: &[Call], other: &Call) -> Vec<Call> {
    let mut pieces = Vec::new();
    for call in calls {
        for namespaces in call.namespaces.without(&other.namespaces) {
            pieces.push(call.in_namespaces(namespaces));
        }
    }
    pieces
}
