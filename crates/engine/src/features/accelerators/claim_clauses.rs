//! The claims that plainly pass, for the API server to tell by itself. They need no call, even in an outage.

use podusher_api::{Claims, Permission};
use serde_json::json;

use super::{claims::FINALIZER, resources::DRA_CLASSES};
use crate::review::{
    needs::Watched,
    settled::{Clause, List, cost_of, starts_with},
};

/// A claim with more is left to the engine. The API server allows a request 8 alternatives.
const MAX_REQUESTS: usize = 8;
const MAX_ALTERNATIVES: usize = 8;
const MAX_CONFIGS: usize = 8;
const MAX_PARAMETERS: usize = 32;
/// Below it, no sum overflows.
const MAX_COUNT: usize = 1_000_000;
/// What the API server charges for one question to its authorizer.
const AUTHORIZER_COST: usize = 350_000;

const DEVICES: &str = "(has(object.spec.spec) ? object.spec.spec : object.spec).?devices";
/// In CEL, the alternatives of the request `r`.
const ALTERNATIVES: &str = "([?r.?exactly] + r.?firstAvailable.orValue([]))";

/// Holds for a change that only the scheduler and controllers may make, unless one of them makes it.
pub(super) fn forges_allocation() -> Watched {
    let has_finalizer = |object| format!(r#""{FINALIZER}" in {object}.metadata.?finalizers.orValue([])"#);
    let may_allocate = r#"authorizer.group("resource.k8s.io").resource("resourceclaims").subresource("status").check("update").allowed()"#;
    let test = format!(
        "oldObject != null && (object.?status != oldObject.?status || {} && !({})) && !{may_allocate}",
        has_finalizer("oldObject"),
        has_finalizer("object"),
    );
    // Looking through a list costs its length, and an object has room for no more finalizers than this.
    Watched::Test(test.into(), AUTHORIZER_COST + 100_000)
}

/// Each holds for a new claim or template that may break one of the limits.
pub(super) fn may_break(limits: &Claims) -> Vec<Watched> {
    // The API server writes an absent list of requests as null.
    let requests = format!("optional.ofNonZeroValue({DEVICES}.?requests.orValue([])).orValue([])");
    let each_alternative = |test: &str| format!("{requests}.all(r, {ALTERNATIVES}.all(a, {test}))");
    let mut tests = vec![format!(
        "{requests}.all(r, size({ALTERNATIVES}) > 0) && {}",
        each_alternative(r#"a.?allocationMode.orValue("ExactCount") in ["ExactCount", "All"]"#)
    )];
    if limits.admin_access != Some(Permission::Allow) {
        tests.push(each_alternative("!a.?adminAccess.orValue(false)"));
    }
    if let Some(classes) = &limits.classes {
        let names: Vec<_> = classes.iter().map(|class| &class.name).collect();
        tests.push(format!("size({requests}) > 0"));
        tests.push(each_alternative(&format!("a.deviceClassName in {}", json!(names))));
        for class in classes {
            let Some(most) = class.max_devices else { continue };
            let is_of_class = format!("a.deviceClassName == {}", json!(class.name));
            let count = r#"a.?allocationMode.orValue("") == "All" ? 32 : int(a.?count.orValue(1))"#;
            let largest = format!("{ALTERNATIVES}.map(a, {is_of_class} ? ({count}) : 0)");
            tests.push(format!(
                "{} && {requests}.map(r, ({largest} + [0]).max()).sum() <= {most}",
                each_alternative(&format!("!({is_of_class}) || a.?count.orValue(1) <= {MAX_COUNT}"))
            ));
        }
    }

    let mut watched = Vec::new();
    for test in tests {
        let cost = MAX_REQUESTS * MAX_ALTERNATIVES * cost_of(&test);
        watched.push(unless(&format!("size({requests}) <= {MAX_REQUESTS} && {test}"), cost));
    }
    watched.extend(may_break_configs(limits));
    watched
}

fn may_break_configs(limits: &Claims) -> Option<Watched> {
    let mut allowed = vec!["false".to_owned()];
    for config in limits.configs.as_ref()? {
        let mut test = format!(r#"c.?opaque.?driver.orValue("") == {}"#, json!(config.driver));
        if let Some(kinds) = &config.kinds {
            // Any other key of four letters might be `kind` in another case.
            test = format!(
                r#"{test} && c.opaque.parameters.?kind.orValue("") in {} && size(c.opaque.parameters) <= {MAX_PARAMETERS} && c.opaque.parameters.all(k, k == "kind" || size(k) != 4)"#,
                json!(kinds)
            );
        }
        allowed.push(test);
    }
    let (configs, test) = (format!("{DEVICES}.?config.orValue([])"), allowed.join(" || "));
    let cost = MAX_CONFIGS * (cost_of(&test) + 15 * MAX_PARAMETERS);
    Some(unless(
        &format!("size({configs}) <= {MAX_CONFIGS} && {configs}.all(c, {test})"),
        cost,
    ))
}

fn unless(passes: &str, cost: usize) -> Watched {
    Watched::Test(format!("oldObject == null && !({passes})").into(), cost)
}

/// What a settled Pod must meet.
pub(super) fn for_pods(limits: &Claims) -> Vec<Clause> {
    let mut clauses = Vec::new();
    if let Some(most) = limits.max_per_pod {
        clauses.push(Clause::pod(format!(
            "size(object.spec.?resourceClaims.orValue([])) <= {most}"
        )));
    }
    if limits.max_per_pod.is_some() || limits.classes.is_some() {
        clauses.push(Clause::each_item(
            List::Limits,
            &format!("!{}", starts_with("x", DRA_CLASSES)),
        ));
    }
    clauses
}
