//! PolicyExceptions. One that cannot be written is left out, which makes the policy stricter.

use anyhow::{Result, ensure};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{
    classic,
    filters::{Filters, is_set, operations_of},
};
use crate::{
    import::{
        cel::{draft::Draft, expressions},
        index::Index,
    },
    input::Object,
};

pub const KIND: &str = "PolicyException";

/// Whether some policy that it names is in the input.
pub fn has_its_policy(exception: &Object, all: &Index<'_>) -> bool {
    let spec = &exception.json["spec"];
    let is_there = |kind: &str, name: &str| !all.named(kind, name).is_empty();
    let has_classic = items(&spec["exceptions"]).iter().any(|entry| {
        let name = text(&entry["policyName"]);
        name.split_once('/')
            .map_or_else(|| is_there("ClusterPolicy", name), |(_, name)| is_there("Policy", name))
    });
    has_classic
        || items(&spec["policyRefs"])
            .iter()
            .any(|entry| is_there(text(&entry["kind"]), text(&entry["name"])))
}

pub fn apply_to_rule(draft: &mut Draft, policy: &Object, rule: &str, all: &Index<'_>) {
    let policy_name = match policy.kind() {
        "Policy" => format!("{}/{}", policy.namespace_or("default"), policy.name()),
        _ => policy.name().to_owned(),
    };
    let names_rule = |entry: &Value| {
        let mut globs = items(&entry["ruleNames"]).iter().map(text);
        entry["policyName"] == policy_name && globs.any(|glob| WildMatch::new(glob).matches(rule))
    };
    for exception in all.exceptions_to(&policy_name) {
        if items(&exception.json["spec"]["exceptions"]).iter().any(names_rule) {
            let outcome = except_by_filters(draft, exception);
            report(draft, exception, outcome);
        }
    }
}

pub fn apply_to_policy(draft: &mut Draft, policy: &Object, all: &Index<'_>) {
    let names_policy = |entry: &Value| entry["name"] == policy.name() && entry["kind"] == policy.kind();
    for exception in all.exceptions_to(policy.name()) {
        let spec = &exception.json["spec"];
        if items(&spec["policyRefs"]).iter().any(names_policy) {
            let outcome = except_by_conditions(draft, spec);
            report(draft, exception, outcome);
        }
    }
}

/// Kyverno may have been told to honour only one namespace's, so each is named.
fn report(draft: &mut Draft, exception: &Object, outcome: Result<&str>) {
    let name = quoted(&format!("{}/{}", exception.namespace_or("default"), exception.name()));
    draft.note(match outcome {
        Ok(form) => format!("the PolicyException {name} became {form}; remove that if Kyverno did not honour it"),
        Err(reason) => {
            format!("the PolicyException {name} was not carried over, as {reason:#}; write it as an exemption")
        }
    });
}

fn except_by_conditions(draft: &mut Draft, spec: &Value) -> Result<&'static str> {
    for field in ["images", "allowedValues", "expiresAt"] {
        ensure!(!is_set(&spec[field]), "it has {field}");
    }
    let conditions = items(&spec["matchConditions"]).iter();
    let tests: Vec<_> = conditions
        .map(|condition| format!("({})", text(&condition["expression"])))
        .collect();
    draft.require("exception", &format!("!{}", expressions::all(&tests)));
    Ok("a matchCondition")
}

fn except_by_filters(draft: &mut Draft, exception: &Object) -> Result<&'static str> {
    let spec = &exception.json["spec"];
    ensure!(!is_set(&spec["podSecurity"]), "it lifts only some controls");
    let mut filters = Filters::of(&spec["match"]);
    if !filters.needs_all {
        filters.filters.retain(|filter| !operations_of(filter).is_empty());
    }
    ensure!(!filters.operations().is_empty(), "it covers no Pod");

    let is_plain = !is_set(&spec["conditions"]) && (!filters.needs_all || filters.filters.len() == 1);
    let exemptions: Option<Vec<_>> = filters.filters.iter().map(|filter| as_exemption(filter)).collect();
    if let Some(exemptions) = exemptions.filter(|_| is_plain) {
        for exemption in exemptions {
            draft.exempt(exception.name(), exemption);
        }
        return Ok("an exemption");
    }
    let mut tests = vec![filters.test(&draft.operations)?];
    if is_set(&spec["conditions"]) {
        tests.push(classic::conditions(&spec["conditions"])?);
    }
    draft.require("exception", &format!("!({})", tests.join(" && ")));
    Ok("a matchCondition")
}

/// `None` unless it selects by plain namespaces and labels alone.
fn as_exemption(filter: &Value) -> Option<Value> {
    let mut exemption = json!({"from": ["*"]});
    for (field, value) in filter["resources"]
        .as_object()?
        .iter()
        .filter(|(_, value)| is_set(value))
    {
        let own_field = match field.as_str() {
            "kinds" => continue,
            "namespaces" | "namespaceSelector" if !value.to_string().contains(['*', '?']) => field,
            "selector" if !value.to_string().contains(['*', '?']) => "podSelector",
            _ => return None,
        };
        exemption[own_field] = value.clone();
    }
    let has_namespaces = exemption
        .get("namespaces")
        .or(exemption.get("namespaceSelector"))
        .is_some();
    let names_requesters = ["subjects", "roles", "clusterRoles"]
        .iter()
        .any(|field| is_set(&filter[field]));
    (has_namespaces && !names_requesters).then_some(exemption)
}
