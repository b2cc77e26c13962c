//! The match conditions of entries. They are CEL that the API server runs, to spare a call.

use std::collections::BTreeSet;

use podusher_engine::{AUTHORED_CONTAINERS, KeyPattern, Marks, Protected, Settled, is_among, reviewed_annotations};
use serde_json::json;

/// The API server's time for a loop grows with the square of its length, while a comparison is linear. So only lists
/// up to this long are looped over. Any change in a longer one causes a call, and the engine tells whether it matters.
const MAX_LOOP: usize = 64;

/// Holds for a workload that someone applies, and not for the ReplicaSet that a Deployment makes.
pub(super) const HAS_NO_CONTROLLER: &str =
    "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))";

/// Spares a call for a workload's labels and finalizers. The API server has raised the generation by now.
pub(super) const CHANGES_ITS_SPEC: &str = "oldObject == null || !has(object.metadata.generation) \
    || object.metadata.generation != oldObject.metadata.?generation.orValue(0)";

/// Holds for a ServiceAccount or another `system:` user that may patch Pods in every namespace.
pub(super) const IS_CONTROLLER: &str = "(request.userInfo.?username.orValue('').startsWith('system:') \
    && authorizer.group('').resource('pods').check('patch').allowed())";

/// Holds outside the namespaces that a glob protects. A selector can leave out only those that are named in full.
pub(super) fn not_protected(protected: &Protected) -> Option<String> {
    let mut patterns = Vec::new();
    for glob in protected.globs() {
        patterns.push(glob.replace('*', ".*").replace('?', "."));
    }
    if patterns.is_empty() {
        return None;
    }
    Some(format!("!request.namespace.matches('^({})$')", patterns.join("|")))
}

/// Holds for a Pod that has one of the marks.
pub(super) fn is_marked(marks: &Marks) -> String {
    let annotations = json!(marks.annotations);
    let annotated =
        format!("has(object.metadata.annotations) && {annotations}.exists(k, k in object.metadata.annotations)");
    if marks.labels.is_empty() {
        return annotated;
    }
    let labels = json!(marks.labels);
    let is_true = "k in object.metadata.labels && object.metadata.labels[k].matches('^(?i)true$')";
    format!("{annotated} || has(object.metadata.labels) && {labels}.exists(k, {is_true})")
}

/// Holds unless a request is exempt by each of the sets, in which any one test will do. `None` if it always holds.
pub(super) fn escapes_any(sets: &[&BTreeSet<String>]) -> Option<String> {
    let mut tests = Vec::new();
    for set in sets {
        if set.is_empty() {
            return None;
        }
        let exemptions: Vec<_> = set.iter().map(String::as_str).collect();
        tests.push(format!("!({})", exemptions.join(" || ")));
    }
    Some(tests.join(" || "))
}

/// Holds for all but a new Pod that is settled.
pub(super) fn is_not_settled(settled: &Settled) -> String {
    format!("oldObject != null || !({})", settled.expression())
}

/// Holds when an update changes an image, or an annotation that a feature reviews.
pub(super) fn changes_what_is_guarded(allocations: &BTreeSet<KeyPattern>) -> String {
    let mut tests = Vec::new();
    for list in AUTHORED_CONTAINERS {
        let new = format!("object.spec.?{list}.orValue([])");
        let old = format!("oldObject.spec.?{list}.orValue([])");
        let images_differ = format!("{new}.map(c, c.image) != {old}.map(c, c.image)");
        tests.push(differ(&new, &old, &images_differ));
    }
    // A reviewed annotation is named in full, or by its domain.
    let reviewed: Vec<_> = reviewed_annotations().collect();
    let is_named = is_among("k", &reviewed, allocations.iter().copied());
    tests.push(changes_annotation(&format!(
        "{is_named} || k.split('/')[0] in {}",
        json!(reviewed)
    )));
    tests.join(" || ")
}

/// Holds when an update changes one of these annotations.
pub(super) fn changes_annotations(keys: &BTreeSet<KeyPattern>) -> String {
    changes_annotation(&is_among("k", &[], keys.iter().copied()))
}

/// Holds when an update changes an annotation whose key `k` passes a test.
fn changes_annotation(test: &str) -> String {
    let new = "object.metadata.?annotations.orValue({})";
    let old = "oldObject.metadata.?annotations.orValue({})";
    let changed = |from, to| format!("{from}.filter(k, {to}[?k] != {from}[?k])");
    differ(
        new,
        old,
        &format!("({} + {}).exists(k, {test})", changed(new, old), changed(old, new)),
    )
}

/// Runs `exact_test`, which loops, only over two short collections that are not equal.
fn differ(new: &str, old: &str, exact_test: &str) -> String {
    format!("({new} != {old} && (size({new}) > {MAX_LOOP} || size({old}) > {MAX_LOOP} || {exact_test}))")
}
