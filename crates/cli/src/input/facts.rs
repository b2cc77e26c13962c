//! Checks the objects that stand for the cluster's, such as Namespaces and LimitRanges.

use anyhow::{Result, ensure};
use podusher_engine::{is_dns_label, is_dns_subdomain, is_qualified_name, items, quoted, text};

use super::{object::Object, shape::check_shape};

const LIMIT_TYPES: [&str; 3] = ["Container", "Pod", "PersistentVolumeClaim"];
const PREEMPTION_POLICIES: [&str; 2] = ["PreemptLowerPriority", "Never"];
const NAMESPACED: [&str; 3] = ["LimitRange", "ServiceAccount", "NetworkAttachmentDefinition"];

/// Fails if the API server would refuse the object, and otherwise gives the warnings about it.
pub fn check_fact(object: &Object, default_namespace: &str) -> Result<Vec<String>> {
    let warnings = check_shape(object)?;
    let is_valid_name = match object.kind() {
        "Namespace" => is_dns_label(object.name()),
        _ => is_dns_subdomain(object.name()),
    };
    ensure!(is_valid_name, "metadata.name: is missing, or not a valid name");
    ensure!(
        !NAMESPACED.contains(&object.kind()) || is_dns_label(object.namespace_or(default_namespace)),
        "metadata.namespace: is not a valid name"
    );
    for (index, limit) in items(&object.json["spec"]["limits"]).iter().enumerate() {
        let kind = text(&limit["type"]);
        ensure!(
            LIMIT_TYPES.contains(&kind) || (kind.contains('/') && is_qualified_name(kind)),
            "spec.limits[{index}].type: {} is not one of {}",
            quoted(kind),
            LIMIT_TYPES.join(", ")
        );
    }
    if let Some(policy) = object.json["preemptionPolicy"].as_str() {
        ensure!(
            PREEMPTION_POLICIES.contains(&policy),
            "preemptionPolicy: {} is not one of {}",
            quoted(policy),
            PREEMPTION_POLICIES.join(", ")
        );
    }
    Ok(warnings)
}
