//! What the MutatingAdmissionPolicy and its binding should hold. Every default is spelt out, so that what the API
//! server stores compares equal.

use podusher_webhook::{Entry, Installation};
use serde_json::{Value, json};

use crate::state::entries::StandbyPlan;

/// The API server runs the policy once for each slice. An endpoint that does not say counts as ready.
const HAS_NO_READY_ENDPOINT: &str = "!has(params.endpoints) || params.endpoints == null \
    || !params.endpoints.exists(e, e.?conditions.?ready.orValue(true))";

pub(super) fn policy_spec(plan: &StandbyPlan) -> Value {
    let named = |name: &str, expression: &str| json!({"name": name, "expression": expression});
    let mut conditions = vec![named("no-replica-is-ready", HAS_NO_READY_ENDPOINT)];
    conditions.extend(plan.not_protected.iter().map(|test| named("not-protected", test)));
    let variables = plan.work.variables.iter().map(|(name, value)| named(name, value));
    // It must have one, even where the policies only refuse.
    let nothing = ["false ? [JSONPatch{}] : []".to_owned()];
    let patches = if plan.work.mutations.is_empty() {
        &nothing
    } else {
        plan.work.mutations.as_slice()
    };
    let mutations = patches
        .iter()
        .map(|patch| json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}));
    json!({
        "paramKind": {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"},
        "matchConstraints": {
            "resourceRules": [Entry::rule("", "v1", "pods", &["CREATE"])],
            "namespaceSelector": plan.namespace_selector,
            "objectSelector": {},
            "matchPolicy": "Equivalent",
        },
        "matchConditions": conditions,
        "variables": variables.collect::<Vec<_>>(),
        "mutations": mutations.collect::<Vec<_>>(),
        // It guards nothing: a Pod that it fails to fix meets the validating entry.
        "failurePolicy": "Ignore",
        // For the containers that other webhooks add.
        "reinvocationPolicy": "IfNeeded",
    })
}

pub(super) fn binding_spec(installation: &Installation) -> Value {
    json!({
        "policyName": installation.name,
        "paramRef": {
            "namespace": installation.namespace,
            "selector": {"matchLabels": {"kubernetes.io/service-name": installation.service()}},
            "parameterNotFoundAction": "Allow",
        },
    })
}
