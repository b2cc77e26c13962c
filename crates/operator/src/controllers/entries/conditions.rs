//! The match conditions of entries. They are CEL that the API server runs, to spare a call.

use std::collections::BTreeSet;

use podusher_engine::{AUTHORED_CONTAINERS, KeyPattern, Marks, Protected, Settled, reviewed_annotations};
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
    let new = "object.metadata.?annotations.orValue({})";
    let old = "oldObject.metadata.?annotations.orValue({})";
    let is_reviewed = is_reviewed_key(allocations);
    let has_reviewed_change = |from, to| format!("{from}.exists(k, {to}[?k] != {from}[?k] && ({is_reviewed}))");
    let reviewed_ones_differ = format!("{} || {}", has_reviewed_change(new, old), has_reviewed_change(old, new));
    tests.push(differ(new, old, &reviewed_ones_differ));
    tests.join(" || ")
}

/// Runs `exact_test`, which loops, only over two short collections that are not equal.
fn differ(new: &str, old: &str, exact_test: &str) -> String {
    format!("({new} != {old} && (size({new}) > {MAX_LOOP} || size({old}) > {MAX_LOOP} || {exact_test}))")
}

/// Tests the key `k`. A reviewed annotation is named in full, or by its domain.
fn is_reviewed_key(allocations: &BTreeSet<KeyPattern>) -> String {
    let reviewed = json!(reviewed_annotations().collect::<Vec<_>>());
    let mut tests = vec![format!("k in {reviewed}"), format!("k.split('/')[0] in {reviewed}")];
    for pattern in allocations {
        let stem = json!(pattern.stem());
        if pattern.is_prefix() {
            tests.push(format!("k.startsWith({stem})"));
        } else {
            tests.push(format!("k == {stem}"));
        }
    }
    tests.join(" || ")
}
