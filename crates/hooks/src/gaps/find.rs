//! Finds a hook's gaps. Each is found by one of the two passes, and never by both.

use super::gap::Gap;
use crate::{
    discovery::{Discovery, Resource, resource_name},
    hook::{Hook, Purpose},
};

/// Discovery gives these verbs such as `create`, but admission sees every request for them as a CONNECT.
const CONNECTIONS: [&str; 4] = ["exec", "attach", "portforward", "proxy"];

/// The operation that admission sees for each of discovery's verbs.
const WRITES: [(&str, &[&str]); 3] = [
    ("CREATE", &["create"]),
    ("UPDATE", &["update", "patch"]),
    ("DELETE", &["delete", "deletecollection"]),
];

/// The API server keeps these from webhooks, so that a broken webhook can always be removed.
const EXEMPT_GROUP: &str = "admissionregistration.k8s.io";
const EXEMPT_KINDS: [&str; 6] = [
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

/// The gaps that need no cluster to see.
pub fn in_file(hook: &Hook) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if hook.purpose == Purpose::Conversion {
        // A CRD's group must hold a dot.
        if !hook.group.contains('.') {
            gaps.push(Gap::BuiltInConversion);
        }
        return gaps;
    }
    if is_exempt(hook) {
        return vec![Gap::ExemptKind];
    }

    let settings = &hook.settings;
    if settings.operations().contains(&"CONNECT") && !covers_connection(hook) {
        gaps.push(Gap::NothingToConnectTo);
    }
    let mut gets_connect = false;
    for subresource in settings.subresources() {
        if !CONNECTIONS.contains(&subresource) {
            continue;
        }
        if settings.asks_for("CONNECT") {
            gets_connect = true;
        } else {
            gaps.push(Gap::NeedsConnect {
                subresource: subresource.into(),
            });
        }
    }
    if gets_connect && !settings.object_selector.is_empty() {
        gaps.push(Gap::SelectorOnConnect);
    }
    gaps
}

/// The gaps that only discovery shows, or `None` while it does not list the hook's kind.
pub fn in_discovery(hook: &Hook, discovery: &Discovery) -> Option<Vec<Gap>> {
    if hook.purpose == Purpose::Conversion || is_exempt(hook) {
        return Some(Vec::new());
    }
    let Some(plural) = discovery.plural_of(&hook.kind) else {
        let body_of = discovery
            .resources()
            .iter()
            .find(|resource| resource.kind == hook.kind)?;
        return Some(vec![Gap::KindOfSubresource {
            resource: body_of.name.clone(),
        }]);
    };

    let mut gaps = Vec::new();
    let mut received = Vec::new();
    for subresource in hook.settings.subresources() {
        let name = resource_name(plural, subresource);
        let Some(resource) = discovery.get(&name) else {
            gaps.push(Gap::UnknownSubresource {
                resource: name,
                served: subresources_of(plural, discovery),
            });
            continue;
        };
        let admitted = admitted_operations(hook, subresource, resource);
        // The first pass has said all that there is to say of a connection.
        if !CONNECTIONS.contains(&subresource) {
            gaps.extend(in_resource(hook, resource, &admitted));
        }
        for operation in admitted {
            if hook.settings.asks_for(operation) {
                received.push(operation);
            }
        }
    }

    // A hook that receives nothing has been told why already.
    if !received.is_empty() {
        gaps.extend(unused_operations(hook, &received));
    }
    Some(gaps)
}

fn in_resource(hook: &Hook, resource: &Resource, admitted: &[&'static str]) -> Option<Gap> {
    let settings = &hook.settings;
    let name = resource.name.clone();
    if admitted.is_empty() {
        return Some(Gap::ReadOnly { resource: name });
    }
    if settings.operations() == ["CONNECT"] && !covers_connection(hook) {
        // The first pass has the better advice.
        return None;
    }
    if !admitted.iter().any(|operation| settings.asks_for(operation)) {
        return Some(Gap::NoOperationInCommon {
            resource: name,
            admitted: admitted.to_vec(),
        });
    }
    if resource.kind != hook.kind && !settings.object_selector.is_empty() {
        return Some(Gap::SelectorOnOtherKind {
            resource: name,
            kind: resource.kind.clone(),
        });
    }
    None
}

/// Only operations that the file spells out count: the default and `*` ask for whatever there is.
fn unused_operations(hook: &Hook, received: &[&str]) -> Vec<Gap> {
    let written = hook.settings.operations.as_deref().unwrap_or_default();
    let mut gaps = Vec::new();
    for (operation, _) in WRITES {
        if written.contains(&operation.to_owned()) && !received.contains(&operation) {
            gaps.push(Gap::UnusedOperation {
                operation: operation.into(),
            });
        }
    }
    gaps
}

/// The operations that admission may see for a resource or subresource.
fn admitted_operations(hook: &Hook, subresource: &str, resource: &Resource) -> Vec<&'static str> {
    if CONNECTIONS.contains(&subresource) {
        return vec!["CONNECT"];
    }
    let mut operations = Vec::new();
    for (operation, verbs) in WRITES {
        if verbs.iter().any(|verb| resource.has_verb(verb)) {
            operations.push(operation);
        }
    }
    if may_be_connection(hook, subresource) {
        operations.push("CONNECT");
    }
    operations
}

fn covers_connection(hook: &Hook) -> bool {
    hook.settings
        .subresources()
        .iter()
        .any(|subresource| may_be_connection(hook, subresource))
}

/// An aggregated API can have connections under any name, such as `console`, and discovery does not mark them.
fn may_be_connection(hook: &Hook, subresource: &str) -> bool {
    match subresource {
        "" | "status" | "scale" | "approval" => false,
        _ => CONNECTIONS.contains(&subresource) || !hook.group.is_empty(),
    }
}

fn is_exempt(hook: &Hook) -> bool {
    hook.group == EXEMPT_GROUP && EXEMPT_KINDS.contains(&hook.kind.as_str())
}

fn subresources_of(plural: &str, discovery: &Discovery) -> Vec<String> {
    let prefix = format!("{plural}/");
    let mut names = Vec::new();
    for resource in discovery.resources() {
        if let Some(name) = resource.name.strip_prefix(&prefix) {
            names.push(name.to_owned());
        }
    }
    names
}

#[cfg(test)]
mod tests;
