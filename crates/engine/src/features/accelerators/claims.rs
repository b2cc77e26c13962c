//! With Dynamic Resource Allocation a device comes by a ResourceClaim.
//!
//! A claim can be made, or swapped, after its Pod was admitted, so looking it up for the Pod proves nothing. Each is
//! judged when it is written. Its spec cannot change. Its status is the allocation, and its finalizer keeps it, and its
//! quota, while that is in use.

use std::collections::BTreeMap;

use podusher_api::{Claims, Permission};
use serde_json::Value;

use super::{resources::DRA_CLASSES, settings::Accelerators};
use crate::{
    features::pipeline::{Pipeline, Resource},
    model::{
        device_count::device_count,
        facts::{Lookup, Right},
        json::{entries, items, text},
        review::{Change, Origin},
        text::quoted,
    },
    review::{
        attributes::Attributes,
        report::{Issue, Report},
        scope::{Policies, Scope, Setting},
    },
    subject::pod::{Container, PodView},
};

const CLAIM: Resource = Resource {
    group: "resource.k8s.io",
    version: "v1",
    kind: "ResourceClaim",
    plural: "resourceclaims",
    subresources: &["status"],
};

pub(crate) const CLAIMS: Pipeline = Pipeline {
    name: "claims",
    since: 2,
    resources: &[
        CLAIM,
        Resource {
            kind: "ResourceClaimTemplate",
            plural: "resourceclaimtemplates",
            subresources: &[],
            ..CLAIM
        },
    ],
    is_audited: true,
    check,
};

pub(super) const FINALIZER: &str = "resource.kubernetes.io/delete-protection";
/// No claim is given more devices, so a request for all of a node's counts as this many.
const ALL_DEVICES: i64 = 32;

type Guard<'a> = Setting<'a, Accelerators>;

fn check<'a>(object: &Value, attributes: &'a Attributes<'a>, policies: Policies<'a>, report: &mut Report) {
    let Some(scope) = Scope::<Accelerators>::new(attributes, policies) else {
        return;
    };
    for &by in scope.deciding().iter().filter(|by| by.covers_namespace()) {
        let Some(limits) = &by.claims else { continue };
        if let Change::Update(stored) = attributes.request.change {
            check_change(object, stored, attributes, by, report);
            continue;
        }
        // A template holds the spec of its claims one level down.
        let spec = object["spec"].get("spec").unwrap_or(&object["spec"]);
        check_requests(items(&spec["devices"]["requests"]), limits, by, report);
        for config in items(&spec["devices"]["config"]) {
            check_config(&config["opaque"], limits, by, report);
        }
    }
}

fn check_change(claim: &Value, stored: &Value, attributes: &Attributes<'_>, by: Guard<'_>, report: &mut Report) {
    let is_protected = |claim: &Value| {
        items(&claim["metadata"]["finalizers"])
            .iter()
            .any(|name| name == FINALIZER)
    };
    let (check, deed) = if claim["status"] != stored["status"] {
        ("claimStatus", "writes the claim's status".to_owned())
    } else if is_protected(stored) && !is_protected(claim) {
        ("claimFinalizer", format!("removes the finalizer {FINALIZER}"))
    } else {
        return;
    };
    let Origin::Requested(user) = attributes.request.origin else {
        return;
    };
    match attributes.facts.right(user, Right::AllocateClaims, &mut report.missing) {
        Lookup::Found(()) | Lookup::Pending => {}
        Lookup::Failed(error) => report.fail(&[by], &error),
        Lookup::Absent => {
            let problem = format!("{} {deed}, and lacks {}", quoted(&user.username), Right::AllocateClaims);
            report.deny(
                by,
                Issue::in_pod(check, problem).remedy("delete the Pods that use the claim, and it is freed"),
            );
        }
    }
}

fn check_requests(requests: &[Value], limits: &Claims, by: Guard<'_>, report: &mut Report) {
    // It would name no class, and so pass for a claim on any of them.
    if requests.is_empty() && limits.classes.is_some() {
        report.deny(
            by,
            Issue::in_pod("claimForm", "the claim asks for no device").remedy("add a request"),
        );
    }
    let mut totals = BTreeMap::<&str, i64>::new();
    for request in requests {
        let name = quoted(text(&request["name"]));
        let Some(largest) = largest_by_class(request) else {
            let problem = format!("the request {name} has a form that Podusher does not know");
            let remedy = "use exactly or firstAvailable, with ExactCount or All";
            report.deny(by, Issue::in_pod("claimForm", problem).about(&name).remedy(remedy));
            continue;
        };
        for (class, count) in largest {
            let total = totals.entry(class).or_default();
            *total = total.saturating_add(count);
        }
        if limits.admin_access != Some(Permission::Allow) && alternatives(request).any(|one| one["adminAccess"] == true)
        {
            let problem = format!("the request {name} sets adminAccess, which gives devices that others hold");
            report.deny(
                by,
                Issue::in_pod("adminAccess", problem).about(name).remedy("remove it"),
            );
        }
    }
    check_classes("the claim", &totals, limits, by, report);
}

fn alternatives(request: &Value) -> impl Iterator<Item = &Value> {
    request
        .get("exactly")
        .into_iter()
        .chain(items(&request["firstAvailable"]))
}

/// The most devices of each class that one request can get. `None` if that cannot be told.
fn largest_by_class(request: &Value) -> Option<BTreeMap<&str, i64>> {
    let mut largest = BTreeMap::new();
    for one in alternatives(request) {
        let count = match (text(&one["allocationMode"]), &one["count"]) {
            ("All", _) => ALL_DEVICES,
            ("" | "ExactCount", Value::Null) => 1,
            ("" | "ExactCount", count) => count.as_i64()?.max(1),
            _ => return None,
        };
        let most = largest.entry(one["deviceClassName"].as_str()?).or_default();
        *most = count.max(*most);
    }
    (!largest.is_empty()).then_some(largest)
}

fn check_classes(subject: &str, totals: &BTreeMap<&str, i64>, limits: &Claims, by: Guard<'_>, report: &mut Report) {
    let Some(classes) = &limits.classes else { return };
    for (&class, &total) in totals {
        let Some(allowed) = classes.iter().find(|allowed| allowed.name == class) else {
            let names: Vec<_> = classes.iter().map(|allowed| allowed.name.as_str()).collect();
            let remedy = if names.is_empty() {
                "no class is allowed".to_owned()
            } else {
                format!("use {}", names.join(" or "))
            };
            let problem = format!("{subject} asks for the device class {}", quoted(class));
            report.deny(by, Issue::in_pod("claimClass", problem).about(class).remedy(remedy));
            continue;
        };
        if let Some(most) = allowed.max_devices.filter(|most| total > i64::from(*most)) {
            let problem = format!("{subject} can get {total} devices of the class {}", quoted(class));
            report.deny(
                by,
                Issue::in_pod("claimDevices", problem)
                    .about(class)
                    .remedy(format!("ask for at most {most}")),
            );
        }
    }
}

fn check_config(opaque: &Value, limits: &Claims, by: Guard<'_>, report: &mut Report) {
    let Some(configs) = &limits.configs else { return };
    let driver = text(&opaque["driver"]);
    let problem = match configs.iter().find(|allowed| allowed.driver == driver) {
        None => format!("the claim configures the driver {}", quoted(driver)),
        Some(allowed) => {
            let Some(kinds) = &allowed.kinds else { return };
            // A driver in Go reads the key in any case of letters.
            let spellings = entries(&opaque["parameters"]).filter(|(key, _)| key.to_lowercase() == "kind");
            let mut named = spellings
                .map(|(_, kind)| text(kind))
                .chain([text(&opaque["parameters"]["kind"])]);
            let Some(kind) = named.find(|kind| !kinds.iter().any(|allowed| allowed == kind)) else {
                return;
            };
            format!(
                "the claim gives the driver {} a configuration of the kind {}",
                quoted(driver),
                quoted(kind)
            )
        }
    };
    report.deny(
        by,
        Issue::in_pod("claimConfig", problem)
            .about(driver)
            .remedy("remove that config"),
    );
}

/// Holds a Pod to the number of its claims, and to the classes of the one that a scheduler makes of its limits.
pub(super) fn check_pod(pod: PodView<'_>, by: Guard<'_>, report: &mut Report) {
    let Some(limits) = &by.claims else { return };
    let mut totals = BTreeMap::<&str, i64>::new();
    for (resource, limit) in pod.containers().flat_map(Container::extended_limits) {
        if let Some(class) = resource.strip_prefix(DRA_CLASSES) {
            let total = totals.entry(class).or_default();
            *total = total.saturating_add(device_count(resource, limit).unwrap_or(i64::MAX));
        }
    }
    check_classes("the Pod", &totals, limits, by, report);

    let claims = items(&pod.spec()["resourceClaims"]).len() + usize::from(!totals.is_empty());
    if let Some(most) = limits
        .max_per_pod
        .filter(|most| usize::try_from(*most).is_ok_and(|most| claims > most))
    {
        let issue = Issue::in_pod("claimsPerPod", format!("the Pod has {claims} resource claims"));
        report.deny(by, issue.remedy(format!("use at most {most}")));
    }
}
