//! Whether the policies are in force.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhookConfiguration,
};

use podusher_engine::{LEVEL, Phase};

use crate::{cluster::StoredPolicy, output::first_few};

const MAX_PROBLEMS: usize = 10;

/// How many entries for Pods each configuration has.
struct EntryCounts {
    early: usize,
    mutating: usize,
    validating: usize,
}

impl EntryCounts {
    fn suffice_for(&self, policy: &StoredPolicy) -> bool {
        let policy = policy.compile();
        let needs = policy.needs();
        (self.early > 0 || !needs.has_phase(Phase::Early))
            && (self.mutating > 0 || !needs.has_phase(Phase::Mutate))
            && (self.validating > 0 || !needs.has_phase(Phase::Validate))
    }
}

pub fn check_entries(
    policies: &[StoredPolicy],
    early: Option<&MutatingWebhookConfiguration>,
    mutating: Option<&MutatingWebhookConfiguration>,
    validating: Option<&ValidatingWebhookConfiguration>,
) -> Result<String> {
    let (Some(mutating), Some(validating)) = (mutating, validating) else {
        bail!("a webhook configuration named podusher is missing");
    };
    let mutating = mutating.webhooks.iter().flatten();
    let validating = validating.webhooks.iter().flatten();
    let counts = EntryCounts {
        early: early.and_then(|early| early.webhooks.as_ref()).map_or(0, Vec::len),
        mutating: mutating.filter(|entry| is_for_pods(entry.rules.as_deref())).count(),
        validating: validating.filter(|entry| is_for_pods(entry.rules.as_deref())).count(),
    };
    for policy in policies {
        // A policy that covers no namespace needs no entry.
        if policy.typed_status()?.matched_namespaces != Some(0) {
            ensure!(
                counts.suffice_for(policy),
                "there is none for the policy {}",
                policy.name()
            );
        }
    }
    Ok(format!(
        "{} mutating and {} validating, for Pods",
        counts.early + counts.mutating,
        counts.validating
    ))
}

fn is_for_pods(rules: Option<&[RuleWithOperations]>) -> bool {
    let Some([rule, ..]) = rules else { return false };
    let Some([resource, ..]) = rule.resources.as_deref() else {
        return false;
    };
    resource == "pods"
}

/// What must be taken out before a roll-back to the former release.
pub fn warn_of_novelties(policies: &[StoredPolicy]) -> Vec<String> {
    let mut warnings = Vec::new();
    for policy in policies {
        for novelty in policy.compile().novelties_to(LEVEL - 1) {
            let consequence = if novelty.breaks_older_replicas() {
                "takes the policy for invalid"
            } else {
                "passes over it"
            };
            warnings.push(format!(
                "{} uses {novelty}, and the former release {consequence}",
                policy.name()
            ));
        }
    }
    warnings
}

pub fn check_statuses(policies: &[StoredPolicy]) -> Result<String> {
    let mut problems = Vec::new();
    let mut doubtful = Vec::new();
    for policy in policies {
        let mut status = policy.typed_status()?;
        // Such a policy is in force, and the cluster may have a field that the operator does not know.
        for condition in status
            .conditions
            .extract_if(.., |condition| condition.kind == "TypeChecked")
        {
            if condition.status == "False" {
                doubtful.push(policy.name().to_owned());
            }
        }
        // The forecast of an outage tells of this one.
        status.conditions.retain(|condition| condition.kind != "Standby");
        if status.observed_generation != policy.metadata.generation {
            problems.push(format!("{}: not seen by the operator", policy.name()));
        } else if let Some(failing) = status.conditions.iter().find(|condition| condition.status == "False") {
            problems.push(format!("{}: {}", policy.name(), failing.message));
        }
    }
    ensure!(problems.is_empty(), "{}", first_few(problems, MAX_PROBLEMS).join("; "));
    if doubtful.is_empty() {
        return Ok(format!("{} ready", policies.len()));
    }
    Ok(format!(
        "{} ready, but see the condition TypeChecked of {}",
        policies.len(),
        first_few(doubtful, MAX_PROBLEMS).join(", ")
    ))
}

/// Releases up to 0.2.0 stored `false` for an author who wrote nothing, so it may be nobody's choice.
pub fn warn_of_shared_networks(policies: &[StoredPolicy]) -> Vec<String> {
    let mut warnings = Vec::new();
    for policy in policies {
        let networks = &policy.spec["features"]["networkResources"];
        if networks["enabled"] != false && networks["namespaceIsolation"] == false {
            warnings.push(format!(
                "the policy {} has namespaceIsolation: false, so it lets a Pod use the networks of any namespace. \
                 Set it to true, unless that is meant",
                policy.name()
            ));
        }
    }
    warnings
}

/// The policies whose Pods wait for a registry, and are refused or unchecked while it is down.
pub fn list_registries(policies: &[StoredPolicy]) -> Option<String> {
    let mut lines = Vec::new();
    for policy in policies.iter().map(StoredPolicy::compile) {
        let registries: Vec<_> = policy.needs().registries.iter().map(String::as_str).collect();
        if !registries.is_empty() {
            let fate = if policy.fails_closed() { "refuses" } else { "admits" };
            lines.push(format!(
                "the policy {} asks {}, and {fate} Pods when that fails",
                policy.name(),
                registries.join(" and ")
            ));
        }
    }
    (!lines.is_empty()).then(|| lines.join("; "))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policies(status: &Value) -> [StoredPolicy; 1] {
        let spec = json!({"features": {"securityContext": {}}});
        let policy = json!({"metadata": {"name": "p", "generation": 2}, "spec": spec, "status": status});
        [serde_json::from_value(policy).unwrap()]
    }

    fn detail(outcome: Result<String>) -> String {
        outcome.unwrap_or_else(|error| format!("FAIL {error}"))
    }

    #[test]
    fn a_policy_is_ready_once_its_generation_is_seen_and_no_condition_fails() {
        let failing = json!({
            "type": "Ready", "status": "False", "reason": "Broken", "message": "it is broken",
            "observedGeneration": 2, "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        let cases = [
            (Value::Null, "FAIL p: not seen by the operator"),
            (
                json!({"observedGeneration": 1, "conditions": [failing]}),
                "FAIL p: not seen by the operator",
            ),
            (
                json!({"observedGeneration": 2, "conditions": [failing]}),
                "FAIL p: it is broken",
            ),
            (json!({"observedGeneration": 2, "newer": true}), "1 ready"),
        ];
        for (status, expected) in cases {
            assert_eq!(detail(check_statuses(&policies(&status))), expected);
        }
    }

    #[test]
    fn a_policy_is_named_if_its_network_feature_is_on_and_isolation_is_off() {
        for (networks, is_named) in [
            (json!({"enabled": true, "namespaceIsolation": false}), true),
            (json!({"namespaceIsolation": false}), true),
            (json!({"enabled": false, "namespaceIsolation": false}), false),
            (json!({"namespaceIsolation": true}), false),
            (json!({}), false),
            (Value::Null, false),
        ] {
            let mut stored = policies(&Value::Null);
            stored[0].spec["features"]["networkResources"] = networks.clone();
            let warnings = warn_of_shared_networks(&stored).concat();
            assert_eq!(warnings.contains("the policy p has"), is_named, "{networks}");
        }
    }

    #[test]
    fn only_a_policy_that_covers_a_namespace_needs_entries() {
        let mutating = MutatingWebhookConfiguration::default();
        let validating = ValidatingWebhookConfiguration::default();
        let check = |namespaces: u8| {
            let stored = policies(&json!({"matchedNamespaces": namespaces}));
            detail(check_entries(&stored, None, Some(&mutating), Some(&validating)))
        };
        assert_eq!(check(0), "0 mutating and 0 validating, for Pods");
        assert_eq!(check(1), "FAIL there is none for the policy p");
    }
}
