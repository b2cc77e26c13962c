//! What a policy's status should say.
//!
//! The status is a function of the policy, the [`Situation`] and the status that is stored. The last matters for two
//! reasons. A status that would not change must come out equal, times included, or it would be written again and
//! again. And a new leader knows less than its predecessor did, so what it has yet to find out stays as it is.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use podusher_api::{AdmissionPolicyStatus, AuditStatus, Condition, ExemptionStatus, PAUSED_ANNOTATION};
use podusher_engine::{Call, Pipeline, Problem, printable};
use podusher_webhook::{Registered, Version};

use super::{
    rivals::Rival,
    standby::{Outlook, outlook},
};
use crate::state::{
    audit::{Audit, Counts, Unexamined},
    entries::{MAX_ENTRIES, StandbyPlan},
    namespaces::EmergencyStop,
    networks::NetworkWatch,
    policies::{LoadedPolicy, not_understood, too_new},
    standby::StandbyState,
    statuses::{condition, is_ready},
};

pub(super) const ACCEPTED: &str = "Accepted";
pub(super) const READY: &str = "Ready";
pub(super) const WIDENED: &str = "Widened";
pub(super) const AUDIT_INCOMPLETE: &str = "AuditIncomplete";
pub(super) const TYPE_CHECKED: &str = "TypeChecked";
pub(super) const STANDBY: &str = "Standby";
const UNGUARDED: &str = "Unguarded";
const NETWORKS_AVAILABLE: &str = "NetworksAvailable";

const MAX_MESSAGE: usize = 2000;

/// What is the same for every policy.
#[derive(Default)]
pub(super) struct Situation {
    /// How far each replica that serves has loaded.
    pub(super) replica_revisions: Vec<u64>,
    pub(super) lowest_level: Option<u32>,
    pub(super) registered: Registered,
    pub(super) stop: EmergencyStop,
    pub(super) is_widened: bool,
    pub(super) standby_plan: Option<Arc<StandbyPlan>>,
    pub(super) standby: StandbyState,
    /// By policy, what keeps its standby from its purpose.
    pub(super) rivals: BTreeMap<String, Rival>,
    pub(super) network_watch: NetworkWatch,
    /// The pipelines whose kinds are served only in other versions. `None` until that is known.
    pub(super) unguarded: Option<Vec<&'static Pipeline>>,
    pub(super) audit: Option<Arc<Audit>>,
    pub(super) audit_is_off: bool,
    pub(super) certificate_expiry: Option<Timestamp>,
    pub(super) now: Timestamp,
}

pub(super) fn status(
    loaded: &LoadedPolicy,
    matched_namespaces: Option<i64>,
    stored: &AdmissionPolicyStatus,
    situation: &Situation,
) -> AdmissionPolicyStatus {
    let plan = Plan {
        loaded,
        stored,
        situation,
    };
    let mut conditions = vec![plan.accepted(), plan.ready()];
    conditions.extend(plan.type_checked());
    conditions.extend(plan.networks_available());
    conditions.extend(plan.unguarded());
    conditions.extend(plan.standby());
    conditions.extend(plan.widened());
    conditions.extend(plan.audit_incomplete());
    let serving = situation.replica_revisions.len();
    AdmissionPolicyStatus {
        observed_generation: Some(loaded.generation),
        conditions,
        features: plan.features(),
        matched_namespaces: matched_namespaces.or(stored.matched_namespaces),
        replicas: Some(format!("{}/{serving}", plan.replicas_that_have_it())),
        certificate_expiry: situation.certificate_expiry.or(stored.certificate_expiry),
        audit: plan.audit(),
        exemptions: plan.exemptions(),
    }
}

struct Plan<'a> {
    loaded: &'a LoadedPolicy,
    stored: &'a AdmissionPolicyStatus,
    situation: &'a Situation,
}

impl Plan<'_> {
    fn holds(&self, kind: &str, reason: &str, message: &str) -> Condition {
        self.condition(kind, "True", reason, message)
    }

    fn fails(&self, kind: &str, reason: &str, message: &str) -> Condition {
        self.condition(kind, "False", reason, message)
    }

    fn condition(&self, kind: &str, status: &str, reason: &str, message: &str) -> Condition {
        let last_transition_time = match condition(self.stored, kind) {
            Some(known) if known.status == status => known.last_transition_time,
            _ => whole_second(self.situation.now),
        };
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: printable(message, MAX_MESSAGE),
            observed_generation: self.loaded.generation,
            last_transition_time,
        }
    }

    fn accepted(&self) -> Condition {
        match self.loaded.policy.problems() {
            [] => self.holds(ACCEPTED, "Compiled", "The policy compiles."),
            problems => self.fails(ACCEPTED, "Invalid", &Problem::summary(problems)),
        }
    }

    fn ready(&self) -> Condition {
        let policy = &self.loaded.policy;
        if self.is_paused() {
            let message = format!("The operator's namespace has the annotation {PAUSED_ANNOTATION}.");
            return self.fails(READY, "Paused", &message);
        }
        if !policy.problems().is_empty() {
            let consequence = if policy.selectors().is_none() {
                "A selector is broken, so it matches nothing."
            } else if policy.fails_closed() {
                "It does not compile, so the Pods that it matches are refused."
            } else {
                "It does not compile, so it has no effect."
            };
            return self.fails(READY, "Invalid", consequence);
        }
        if let Some(failure) = &self.situation.registered.failure {
            return self.fails(READY, "RegistrationFailed", failure);
        }
        if let Some(message) = not_understood(policy) {
            return self.fails(READY, "NotUnderstood", &message);
        }
        if let Some(message) = too_new(policy, self.situation.lowest_level) {
            return self.fails(READY, "NotUnderstood", &message);
        }
        // A new leader has yet to confirm what its predecessor saw.
        if self.is_in_force() || is_ready(self.stored, self.loaded.generation) {
            return self.holds(READY, "InForce", "New Pods meet this generation.");
        }
        self.fails(
            READY,
            "Pending",
            "Waiting for every replica and the API server to load it.",
        )
    }

    /// Whether the emergency stop has taken effect. A new leader has yet to confirm what its predecessor saw.
    fn is_paused(&self) -> bool {
        let was_paused = condition(self.stored, READY).is_some_and(|ready| ready.reason == "Paused");
        let entries_are_gone = self.situation.registered.version == Some(Version::NONE);
        self.situation.stop == EmergencyStop::On && (entries_are_gone || was_paused)
    }

    fn replicas_that_have_it(&self) -> usize {
        let revisions = self.situation.replica_revisions.iter();
        revisions
            .filter(|revision| **revision >= self.loaded.revision.0)
            .count()
    }

    fn is_in_force(&self) -> bool {
        let serving = self.situation.replica_revisions.len();
        serving > 0 && self.replicas_that_have_it() == serving && self.is_registered()
    }

    fn is_registered(&self) -> bool {
        let Some(registered) = self.situation.registered.version else {
            return false;
        };
        // The last older replica may only just have gone, and the entries be still those that it could serve.
        let has_its_entries = self.loaded.policy.novelties_to(registered.level).is_empty();
        registered.revision >= self.loaded.revision.0 && has_its_entries
    }

    fn type_checked(&self) -> Option<Condition> {
        let policy = &self.loaded.policy;
        if !policy.has_expressions() || !policy.problems().is_empty() {
            return None;
        }
        let mistakes = [policy.type_errors(), policy.type_warnings()].concat();
        if mistakes.is_empty() {
            return Some(self.holds(TYPE_CHECKED, "NoMistakes", "Its expressions fit the schema of a Pod."));
        }
        Some(self.fails(TYPE_CHECKED, "Mistakes", &Problem::summary(&mistakes)))
    }

    fn networks_available(&self) -> Option<Condition> {
        if self.loaded.policy.needs().network_annotations.is_empty() {
            return None;
        }
        let kind = NETWORKS_AVAILABLE;
        Some(match self.situation.network_watch {
            NetworkWatch::NotTried => condition(self.stored, kind)?.clone(),
            NetworkWatch::Watching => self.holds(kind, "Watching", "Networks are being watched."),
            NetworkWatch::CrdMissing => self.fails(
                kind,
                "CRDMissing",
                "Multus' CRD is not installed, so no network exists.",
            ),
            NetworkWatch::Forbidden => {
                let message = "The operator lacks the permission to read network-attachment-definitions.";
                self.fails(kind, "Forbidden", message)
            }
        })
    }

    fn unguarded(&self) -> Option<Condition> {
        let Some(unguarded) = &self.situation.unguarded else {
            return condition(self.stored, UNGUARDED).cloned();
        };
        let needs = self.loaded.policy.needs();
        let pipeline = unguarded
            .iter()
            .find(|pipeline| needs.has(Call::referred(pipeline.name)))?;
        let resource = pipeline.resources.first()?;
        let message = format!(
            "The cluster serves {}, but not its {}, so {} are not guarded.",
            resource.group, resource.version, pipeline.name
        );
        Some(self.holds(UNGUARDED, "VersionNotServed", &message))
    }

    fn standby(&self) -> Option<Condition> {
        let (policy, situation) = (&self.loaded.policy, self.situation);
        let possible = policy.standby()?;
        // Until the policy is in force, the plan may be that of an earlier generation.
        let outlook = if possible.is_ok() && self.ready().status != "True" {
            Outlook::Off("Pending", "Waiting for the policy to be Ready.".into())
        } else {
            outlook(
                policy.name(),
                possible,
                situation.standby_plan.as_deref(),
                &situation.standby,
            )
        };
        let was_in_force = condition(self.stored, STANDBY)
            .is_some_and(|known| known.status == "True" && known.observed_generation == self.loaded.generation);
        Some(match outlook {
            Outlook::Off(reason, message) => self.fails(STANDBY, reason, &message),
            Outlook::Pending if !was_in_force => {
                self.fails(STANDBY, "Pending", "Waiting for the API server to load it.")
            }
            Outlook::InForce | Outlook::Pending if situation.is_widened => self.fails(
                STANDBY,
                WIDENED,
                "The entries have widened, so an outage may refuse ordinary Pods too.",
            ),
            Outlook::InForce | Outlook::Pending
                if let Some(Rival { policy, namespace }) = situation.rivals.get(policy.name()) =>
            {
                let message = format!(
                    "The policy {policy} has no standby, so an outage refuses ordinary Pods in {namespace} all the same."
                );
                self.fails(STANDBY, "Blocked", &message)
            }
            Outlook::InForce | Outlook::Pending => self.holds(
                STANDBY,
                "InForce",
                "Ordinary Pods are fixed and admitted while every replica is down.",
            ),
        })
    }

    fn widened(&self) -> Option<Condition> {
        if !self.situation.is_widened {
            return None;
        }
        let message = format!(
            "The policies' selectors and exemptions do not fit in {MAX_ENTRIES} webhook entries, so the API server calls \
             for more Pods than they need, and an outage can block those too."
        );
        Some(self.holds(WIDENED, "TooManySelectors", &message))
    }

    fn features(&self) -> Option<String> {
        let mut features = self.loaded.policy.features();
        if self.loaded.policy.rules().next().is_some() {
            features.push("rules");
        }
        if features.is_empty() {
            None
        } else {
            Some(features.join(","))
        }
    }

    /// This leader's audit of this generation, once there is one.
    fn own_audit(&self) -> Option<(&Audit, &Counts)> {
        let audit = self.situation.audit.as_deref()?;
        Some((audit, audit.counts_of(self.loaded)?))
    }

    /// The stored status, if what it says of an audit still stands.
    fn audited_before(&self) -> Option<&AdmissionPolicyStatus> {
        let is_same_generation = self.stored.observed_generation == Some(self.loaded.generation);
        (is_same_generation && !self.situation.audit_is_off).then_some(self.stored)
    }

    fn audit(&self) -> Option<AuditStatus> {
        let before = self.audited_before().and_then(|stored| stored.audit.clone());
        let Some((audit, counts)) = self.own_audit() else {
            return before;
        };
        let status_at = |time| AuditStatus {
            pods: counts.pods,
            violations: counts.violations,
            denied: Some(counts.denied),
            changed: Some(counts.violations - counts.denied),
            uncertain: counts.uncertain,
            denied_claims: (counts.denied_claims > 0).then_some(counts.denied_claims),
            time,
        };
        match before {
            // The same counts keep their time, so that an audit that finds nothing new writes nothing.
            Some(before) if before == status_at(before.time) => Some(before),
            _ => Some(status_at(whole_second(audit.time))),
        }
    }

    fn audit_incomplete(&self) -> Option<Condition> {
        let Some((audit, _)) = self.own_audit() else {
            return condition(self.audited_before()?, AUDIT_INCOMPLETE).cloned();
        };
        let Unexamined { count, first } = audit.unexamined.as_ref()?;
        let message = format!("{count} Pods are too large to examine, and are not counted. The first is {first}.");
        Some(self.holds(AUDIT_INCOMPLETE, "PodsTooLarge", &message))
    }

    fn exemptions(&self) -> Vec<ExemptionStatus> {
        let mut exemptions = Vec::new();
        // Those of a policy that does not compile may repeat a name, which the schema forbids.
        if !self.loaded.policy.problems().is_empty() {
            return exemptions;
        }
        for exemption in self.loaded.policy.exemptions() {
            exemptions.push(ExemptionStatus {
                name: exemption.name().to_owned(),
                pods: self.pods_exempt_by(exemption.name()),
                expired: exemption.has_expired(self.situation.now),
            });
        }
        exemptions
    }

    fn pods_exempt_by(&self, exemption: &str) -> Option<i64> {
        if let Some((_, counts)) = self.own_audit() {
            return counts.exempt.get(exemption).copied();
        }
        let before = &self.audited_before()?.exemptions;
        before.iter().find(|known| known.name == exemption)?.pods
    }
}

/// The API server stores no fractions, and what it stores must compare equal.
fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::{super::events::changes, *};

    fn compiled(spec: &Value) -> LoadedPolicy {
        LoadedPolicy::example(spec, 10)
    }

    fn situation(revisions: &[u64], registered: Option<u64>) -> Situation {
        let version = registered.map(|revision| Version { revision, level: 2 });
        Situation {
            replica_revisions: revisions.to_vec(),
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
                &Situation {
                    stop: EmergencyStop::On,
                    registered: Registered {
                        version: Some(Version::NONE),
                        failure: None
                    },
                    ..later
                }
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
    fn paused_is_said_only_once_the_entries_are_gone() {
        let mut situation = situation(&[10], Some(10));
        let mut stored = fresh(&json!({}), &situation);
        situation.stop = EmergencyStop::On;
        let reasons = [None, Some(Version::NONE), None].map(|version| {
            situation.registered.version = version;
            stored = status(&compiled(&json!({})), None, &stored, &situation);
            condition(&stored, READY).unwrap().reason.clone()
        });
        assert_eq!(reasons, ["InForce", "Paused", "Paused"]);
    }

    #[test]
    fn a_new_value_waits_for_the_last_older_replica_to_go_and_then_for_its_entries() {
        let newer = json!({"features": {"podSecurity": {"version": "v1.36"}}});
        let reason = |spec: &Value, lowest_level, level| {
            let mut situation = situation(&[10], None);
            situation.lowest_level = Some(lowest_level);
            situation.registered.version = Some(Version { revision: 10, level });
            condition(&fresh(spec, &situation), READY).unwrap().reason.clone()
        };
        assert_eq!(reason(&json!({"features": {"podSecurity": {}}}), 1, 1), "InForce");
        assert_eq!(
            [(1, 1), (2, 1), (2, 2)].map(|(lowest, level)| reason(&newer, lowest, level)),
            ["NotUnderstood", "Pending", "InForce"]
        );
    }

    #[test]
    fn each_change_of_state_is_one_event() {
        let reasons = |old: &_, new: &_| {
            changes(old, new)
                .into_iter()
                .map(|change| change.reason)
                .collect::<Vec<_>>()
        };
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
