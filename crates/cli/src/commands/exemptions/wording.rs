//! An exemption's terms and conditions in words.

use podusher_api::{ExemptionRequestSpec, Terms, Widening};
use serde_json::json;

pub fn terms(terms: &Terms) -> Vec<String> {
    let mut parts = Vec::new();
    for name in &terms.from {
        parts.push(match name.as_str() {
            "*" => "lifts the whole policy".to_owned(),
            check if check.contains('/') => format!("lifts the check {check}"),
            part => format!("lifts all of {part}"),
        });
    }
    for allowed in terms.allow.iter().flat_map(allowances) {
        parts.push(format!("allows {allowed}"));
    }
    for (name, value) in terms.params.iter().flatten() {
        parts.push(format!("sets {name} to {value}"));
    }
    parts
}

pub fn allowances(allow: &Widening) -> Vec<String> {
    let mut parts = Vec::new();
    for name in &allow.capabilities {
        parts.push(format!("the capability {name}"));
    }
    for path in &allow.host_paths {
        let access = if path.read_only { "read-only" } else { "writable" };
        parts.push(format!("the host's {} ({access})", json!(path.path_prefix)));
    }
    parts
}

/// All that a request asks for, a line for each part.
pub fn request(spec: &ExemptionRequestSpec, namespace: &str) -> Vec<String> {
    let mut lines = terms(&spec.terms);
    let mut conditions = Vec::new();
    if let Some(selector) = &spec.pod_selector {
        conditions.push(format!("whose labels match {}", json!(selector)));
    }
    if let Some(images) = &spec.images {
        conditions.push(format!("whose images match {}", json!(images)));
    }
    if let Some(accounts) = &spec.service_accounts {
        conditions.push(format!("that runs as one of {}", json!(accounts)));
    }
    lines.push(
        format!("for every Pod in {namespace} {}", conditions.join(", and "))
            .trim_end()
            .to_owned(),
    );
    lines.push(match spec.expires {
        Some(expires) => format!("until {expires}"),
        None => "for ever".to_owned(),
    });
    lines.extend(spec.reason.as_ref().map(|reason| format!("because: {reason}")));
    lines
}
