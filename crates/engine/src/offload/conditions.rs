//! The match conditions of entries. They are CEL that the API server runs, to spare a call.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    features::reviewed_annotations,
    policy::protected::Protected,
    review::{
        needs::{Marks, Watched},
        settled::{Settled, is_among},
    },
    schema::AUTHORED_CONTAINERS,
};

/// The API server's time for a loop grows with the square of its length, while a comparison is linear. So only lists
/// up to this long are looped over. Any change in a longer one causes a call, and the engine tells whether it matters.
const MAX_LOOP: usize = 64;

/// Holds for a workload that someone applies, and not for the ReplicaSet that a Deployment makes.
pub const HAS_NO_CONTROLLER: &str =
    "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))";

/// Spares a call for a workload's labels and finalizers. The API server has raised the generation by now.
pub const CHANGES_ITS_SPEC: &str = "oldObject == null || !has(object.metadata.generation) \
    || object.metadata.generation != oldObject.metadata.?generation.orValue(0)";

/// Holds for a ServiceAccount or another `system:` user that may patch Pods in every namespace.
pub const IS_CONTROLLER: &str = "(request.userInfo.?username.orValue('').startsWith('system:') \
    && authorizer.group('').resource('pods').check('patch').allowed())";

/// Holds outside the namespaces that a glob protects. A selector can leave out only those that are named in full.
pub fn not_protected(protected: &Protected) -> Option<String> {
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
pub fn is_marked(marks: &Marks) -> String {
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
pub fn escapes_any(sets: &[&BTreeSet<String>]) -> Option<String> {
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
pub fn is_not_settled(settled: &Settled) -> String {
    format!("oldObject != null || !({})", settled.expression())
}

/// Holds when an update changes something that is watched. `None` if every update does.
pub fn changes(watched: &BTreeSet<Watched>) -> Option<String> {
    let mut tests = Vec::new();
    let mut annotations = Vec::new();
    for one in watched {
        match one {
            Watched::Everything => return None,
            Watched::Guarded => tests.extend(AUTHORED_CONTAINERS.map(changes_an_image)),
            Watched::Annotation(pattern) => annotations.push(*pattern),
        }
    }
    let mut is_watched = is_among("k", &[], annotations);
    if watched.contains(&Watched::Guarded) {
        // A reviewed annotation is named in full, or by its domain.
        let reviewed = json!(reviewed_annotations().collect::<Vec<_>>());
        is_watched = format!("k in {reviewed} || k.split('/')[0] in {reviewed} || {is_watched}");
    }
    tests.push(changes_annotation(&is_watched));
    Some(tests.join(" || "))
}

fn changes_an_image(list: &str) -> String {
    let new = format!("object.spec.?{list}.orValue([])");
    let old = format!("oldObject.spec.?{list}.orValue([])");
    differ(&new, &old, &format!("{new}.map(c, c.image) != {old}.map(c, c.image)"))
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
