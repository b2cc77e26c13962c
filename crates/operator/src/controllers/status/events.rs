//! Which changes of a status deserve an Event.

use kube::runtime::events::EventType;
use podusher_api::{AdmissionPolicyStatus, Condition};

use super::plan::{ACCEPTED, AUDIT_INCOMPLETE, READY, STANDBY, TYPE_CHECKED, WIDENED};
use crate::state::statuses::condition;

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

pub(super) struct Change {
    pub(super) kind: EventType,
    pub(super) reason: String,
    pub(super) note: String,
}

pub(super) fn changes(old: &AdmissionPolicyStatus, new: &AdmissionPolicyStatus) -> Vec<Change> {
    let mut changes = Vec::new();
    for now in &new.conditions {
        if !is_routine(now) && !was_already_so(now, old) {
            changes.push(Change {
                kind: event_type(now),
                reason: now.reason.clone(),
                note: now.message[..now.message.floor_char_boundary(MAX_NOTE_BYTES)].to_owned(),
            });
        }
    }
    for exemption in &new.exemptions {
        let had_expired = old
            .exemptions
            .iter()
            .any(|known| known.name == exemption.name && known.expired);
        if exemption.expired && !had_expired {
            changes.push(Change {
                kind: EventType::Warning,
                reason: "ExemptionExpired".into(),
                note: format!("The exemption {} has expired.", exemption.name),
            });
        }
    }
    changes
}

/// A step that every policy passes through, or one that `Accepted` already tells of.
fn is_routine(condition: &Condition) -> bool {
    matches!(
        (condition.kind.as_str(), condition.reason.as_str()),
        (ACCEPTED, "Compiled") | (TYPE_CHECKED, "NoMistakes") | (READY, "Pending" | "Invalid") | (STANDBY, "Pending")
    )
}

fn was_already_so(now: &Condition, old: &AdmissionPolicyStatus) -> bool {
    let Some(before) = condition(old, &now.kind) else {
        return false;
    };
    before.reason == now.reason && before.observed_generation == now.observed_generation
}

fn event_type(condition: &Condition) -> EventType {
    let is_bad_when_true = [WIDENED, AUDIT_INCOMPLETE].contains(&condition.kind.as_str());
    if condition.status == "True" && !is_bad_when_true {
        EventType::Normal
    } else {
        EventType::Warning
    }
}
