//! What a policy's status should say, and which Events its changes deserve.

use std::sync::Arc;

use jiff::Timestamp;
use podusher_api::{AdmissionPolicyStatus, AuditStatus, Condition, ExemptionStatus, PAUSED_ANNOTATION};
use podusher_engine::{Policy, Problem, printable};
use podusher_webhook::{Crew, Registered};

use crate::{audit::Ledger, entries::MAX_CALLS, networks::Obstacle, policies::Compiled};

const NETWORKS: &str = "NetworksAvailable";
const AUDIT_INCOMPLETE: &str = "AuditIncomplete";
const PENDING: &str = "Pending";

/// What is the same for every policy.
#[derive(Default)]
pub struct Situation {
    pub crew: Crew,
    pub registered: Registered,
    pub paused: bool,
    pub widened: bool,
    pub audit: Option<Arc<Ledger>>,
    pub audit_is_off: bool,
    pub networks: Option<Result<(), Obstacle>>,
    pub certificate_expiry: Option<Timestamp>,
    pub now: Timestamp,
}

fn condition<'a>(status: &'a AdmissionPolicyStatus, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.kind == kind)
}

pub fn is_ready(status: &AdmissionPolicyStatus, generation: i64) -> bool {
    condition(status, "Ready").is_some_and(|ready| ready.status == "True" && ready.observed_generation == generation)
}

/// Names the keys of a policy that this version does not know, if there are any.
pub fn not_understood(policy: &Policy) -> Option<String> {
    let keys = Some(policy.unknown_keys()).filter(|keys| !keys.is_empty())?.join(", ");
    Some(format!(
        "This version of Podusher does not know {keys}. The rest is in force, but for a rule or an exemption with such a key. Upgrade Podusher, or take that out."
    ))
}

pub fn status(
    compiled: &Compiled,
    namespaces: Option<i64>,
    stored: &AdmissionPolicyStatus,
    situation: &Situation,
) -> AdmissionPolicyStatus {
    let Compiled { policy, generation, .. } = compiled;
    let state = |kind: &str, holds: bool, reason: &str, message: &str| {
        let status = if holds { "True" } else { "False" };
        let unchanged = condition(stored, kind).filter(|known| known.status == status);
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: printable(message, 2000),
            observed_generation: *generation,
            last_transition_time: unchanged
                .map_or_else(|| whole_second(situation.now), |known| known.last_transition_time),
        }
    };
    let live = situation.crew.serving.len();
    let loaded = situation
        .crew
        .serving
        .values()
        .filter(|revision| **revision >= compiled.revision)
        .count();
    let in_force = live > 0 && loaded == live && situation.registered.version >= Some(compiled.revision);
    let invalid = (!policy.problems().is_empty()).then(|| Problem::summary(policy.problems()));

    let accepted = match &invalid {
        Some(problems) => state("Accepted", false, "Invalid", problems),
        None => state("Accepted", true, "Compiled", "The policy compiles."),
    };
    let ready = match (&invalid, &situation.registered.failure) {
        _ if situation.paused => state(
            "Ready",
            false,
            "Paused",
            &format!("The operator's namespace has the annotation {PAUSED_ANNOTATION}."),
        ),
        (Some(_), _) if policy.selectors().is_none() => state(
            "Ready",
            false,
            "Invalid",
            "A selector is broken, so it matches nothing.",
        ),
        (Some(_), _) if policy.fails_closed() => state(
            "Ready",
            false,
            "Invalid",
            "It does not compile, so the Pods that it matches are refused.",
        ),
        (Some(_), _) => state("Ready", false, "Invalid", "It does not compile, so it has no effect."),
        (None, Some(failure)) => state("Ready", false, "RegistrationFailed", failure),
        (None, None) if let Some(message) = not_understood(policy) => state("Ready", false, "NotUnderstood", &message),
        // A new leader has yet to confirm what its predecessor saw.
        (None, None) if in_force || is_ready(stored, *generation) => {
            state("Ready", true, "InForce", "New Pods meet this generation.")
        }
        (None, None) => state(
            "Ready",
            false,
            PENDING,
            "Waiting for every replica and the API server to load it.",
        ),
    };
    let widened = situation.widened.then(|| {
        let message = format!("The policies' selectors do not fit in {MAX_CALLS} webhook entries, so the API server calls for more Pods than they match.");
        state("Widened", true, "TooManySelectors", &message)
    });
    let networks = policy.networks().and_then(|_| match situation.networks {
        None => condition(stored, NETWORKS).cloned(),
        Some(Ok(())) => Some(state(NETWORKS, true, "Watching", "Networks are being watched.")),
        Some(Err(Obstacle::NoCrd)) => Some(state(
            NETWORKS,
            false,
            "CRDMissing",
            "Multus' CRD is not installed, so no network exists.",
        )),
        Some(Err(Obstacle::Forbidden)) => Some(state(
            NETWORKS,
            false,
            "Forbidden",
            "The operator lacks the permission to read network-attachment-definitions.",
        )),
    });
    // Until a new leader has audited, its predecessor's counts stand.
    let earlier =
        Some(stored).filter(|stored| stored.observed_generation == Some(*generation) && !situation.audit_is_off);
    let counts = situation
        .audit
        .as_ref()
        .and_then(|ledger| ledger.counts.get(policy.name()).zip(Some(ledger.time)));
    let counts = counts.filter(|(counts, _)| counts.version == compiled.version);
    let audit = counts.map(|(counts, time)| AuditStatus {
        pods: counts.pods,
        violations: counts.violations,
        uncertain: counts.uncertain,
        time: whole_second(time),
    });
    let incomplete = match counts {
        None => earlier.and_then(|earlier| condition(earlier, AUDIT_INCOMPLETE).cloned()),
        Some(_) => situation
            .audit
            .as_ref()
            .and_then(|ledger| ledger.unexamined.as_ref())
            .map(|(count, first)| {
                let message =
                    format!("{count} Pods are too large to examine, and are not counted. The first is {first}.");
                state(AUDIT_INCOMPLETE, true, "PodsTooLarge", &message)
            }),
    };
    let earlier_audit = earlier.and_then(|earlier| earlier.audit.clone());
    let audit = audit.filter(|new| {
        earlier_audit.as_ref().is_none_or(|old| {
            *old != AuditStatus {
                time: old.time,
                ..new.clone()
            }
        })
    });
    let exempt = |name: &String| match counts {
        Some((counts, _)) => counts.exempt.get(name).copied(),
        None => earlier?.exemptions.iter().find(|known| known.name == *name)?.pods,
    };
    let exemptions = policy.exemptions().map(|exemption| ExemptionStatus {
        name: exemption.name.clone(),
        pods: exempt(&exemption.name),
        expired: exemption.expires.is_some_and(|expires| expires <= situation.now),
    });
    AdmissionPolicyStatus {
        observed_generation: Some(*generation),
        conditions: [Some(accepted), Some(ready), networks, widened, incomplete]
            .into_iter()
            .flatten()
            .collect(),
        features: Some(
            [policy.features(), policy.rules().take(1).map(|_| "rules").collect()]
                .concat()
                .join(","),
        )
        .filter(|features| !features.is_empty()),
        matched_namespaces: namespaces.or(stored.matched_namespaces),
        replicas: Some(format!("{loaded}/{live}")),
        certificate_expiry: situation.certificate_expiry.or(stored.certificate_expiry),
        audit: audit.or(earlier_audit),
        // Those of a policy that does not compile may repeat a name, which the schema forbids.
        exemptions: exemptions.filter(|_| invalid.is_none()).collect(),
    }
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// A change that deserves an Event.
#[derive(Debug, PartialEq)]
pub struct News {
    pub is_good: bool,
    pub reason: String,
    pub note: String,
}

pub fn news(old: &AdmissionPolicyStatus, new: &AdmissionPolicyStatus) -> Vec<News> {
    let is_new = |now: &&Condition| {
        let same =
            |known: &Condition| known.reason == now.reason && known.observed_generation == now.observed_generation;
        let routine = matches!(
            (now.kind.as_str(), now.reason.as_str()),
            ("Accepted", "Compiled") | ("Ready", PENDING | "Invalid")
        );
        !routine && !condition(old, &now.kind).is_some_and(same)
    };
    let conditions = new.conditions.iter().filter(is_new).map(|now| News {
        is_good: now.status == "True" && !["Widened", AUDIT_INCOMPLETE].contains(&now.kind.as_str()),
        reason: now.reason.clone(),
        // The API server refuses a note of over 1024 bytes.
        note: now.message[..now.message.floor_char_boundary(1024)].to_owned(),
    });
    let was_expired = |name: &str| old.exemptions.iter().any(|known| known.name == name && known.expired);
    let expiries = new
        .exemptions
        .iter()
        .filter(|now| now.expired && !was_expired(&now.name))
        .map(|now| News {
            is_good: false,
            reason: "ExemptionExpired".into(),
            note: format!("The exemption {} has expired.", now.name),
        });
    conditions.chain(expiries).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;

    fn compiled(spec: &Value) -> Compiled {
        let policy = Policy::compile("p", spec).into();
        Compiled {
            policy,
            uid: String::new(),
            generation: 2,
            revision: 10,
            version: 3,
            findings: Arc::default(),
        }
    }

    fn situation(revisions: &[u64], version: Option<u64>) -> Situation {
        let serving = revisions
            .iter()
            .enumerate()
            .map(|(name, revision)| (name.to_string(), *revision))
            .collect();
        Situation {
            crew: Crew { leader: None, serving },
            registered: Registered { version, failure: None },
            ..Situation::default()
        }
    }

    fn fresh(spec: &Value, situation: &Situation) -> AdmissionPolicyStatus {
        status(&compiled(spec), None, &AdmissionPolicyStatus::default(), situation)
    }

    #[test]
    fn ready_waits_for_every_replica_and_for_the_entries() {
        let ready = |revisions: &[u64], version| is_ready(&fresh(&json!({}), &situation(revisions, version)), 2);
        assert!(ready(&[10, 11], Some(10)));
        assert!(!ready(&[10, 9], Some(10)) && !ready(&[], Some(10)) && !ready(&[10], Some(9)) && !ready(&[10], None));
    }

    #[test]
    fn neither_time_nor_a_new_leader_changes_a_status() {
        let stored = fresh(&json!({}), &situation(&[10], Some(10)));
        let later = Situation {
            now: Timestamp::UNIX_EPOCH + Duration::from_secs(99),
            ..situation(&[10], None)
        };
        assert_eq!(status(&compiled(&json!({})), None, &stored, &later), stored);
        assert!(!is_ready(
            &status(
                &compiled(&json!({})),
                None,
                &stored,
                &Situation { paused: true, ..later }
            ),
            2
        ));
    }

    #[test]
    fn a_key_that_is_not_known_is_named_and_keeps_the_policy_from_being_ready() {
        let status = fresh(&json!({"features": {"novel": {}}}), &situation(&[10], Some(10)));
        let ready = condition(&status, "Ready").unwrap();
        assert_eq!((&*ready.status, &*ready.reason), ("False", "NotUnderstood"));
        assert!(ready.message.contains("spec.features.novel"));
    }

    #[test]
    fn each_change_of_state_is_one_event() {
        let reasons = |old: &_, new: &_| news(old, new).into_iter().map(|news| news.reason).collect::<Vec<_>>();
        let (none, settled) = (AdmissionPolicyStatus::default(), situation(&[10], Some(10)));
        let expired =
            json!({"exemptions": [{"name": "a", "from": ["*"], "users": ["u"], "expires": "1969-01-01T00:00:00Z"}]});
        assert_eq!(
            reasons(&none, &fresh(&expired, &settled)),
            ["InForce", "ExemptionExpired"]
        );
        assert_eq!(reasons(&fresh(&expired, &settled), &fresh(&expired, &settled)), [""; 0]);
        assert_eq!(reasons(&none, &fresh(&json!({"mode": 1}), &settled)), ["Invalid"]);
    }
}
