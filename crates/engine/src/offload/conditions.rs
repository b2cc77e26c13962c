//! The match conditions of entries. They are CEL that the API server runs, to spare a call.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    cel::{Extent, Field, Step},
    features::reviewed_annotations,
    policy::{
        protected::Protected,
        workloads::{KINDS_WITHOUT_TEMPLATES, groups_with_templates},
    },
    review::{
        mutable::{KEPT_METADATA, coarsened},
        needs::{Marks, Watched},
        settled::{Settled, is_among},
    },
    schema::AUTHORED_CONTAINERS,
};

/// The API server's time for a loop grows with the square of its length, while a comparison is linear. So only lists
/// up to this long are looped over. Any change in a longer one causes a call, and the engine tells whether it matters.
const MAX_LOOP: usize = 64;

/// Holds for a workload that someone applies, and not for the ReplicaSet that a Deployment makes.
pub fn was_not_judged_with_its_owner() -> String {
    format!(
        "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.apiVersion.split('/')[0] in {} && !(o.kind in {}))",
        json!(groups_with_templates()),
        json!(KINDS_WITHOUT_TEMPLATES)
    )
}

/// Spares a call for a workload's labels and finalizers. The API server has raised the generation by now, as it does for
/// the status of a kind that keeps that in the object itself.
pub const CHANGES_ITS_SPEC: &str = "oldObject == null || !has(object.metadata.generation) \
    || object.metadata.generation != oldObject.metadata.?generation.orValue(0) \
    && (!has(object.spec) || object.?spec != oldObject.?spec)";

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

/// The most that the test of images and annotations can cost the API server.
const GUARDED_COST: usize = 100_000;
/// Comparing two lists costs a tenth of their length, and the loop over a short one little more.
const LIST_COST: usize = 15_000;
const FIELD_COST: usize = 100;

/// Holds when a request changes something that is watched. `None` if every request does.
pub fn changes(watched: &BTreeSet<Watched>) -> Option<String> {
    let mut tests = Vec::new();
    let mut annotations = Vec::new();
    for one in watched {
        match one {
            Watched::Everything => return None,
            Watched::Guarded => tests.extend(AUTHORED_CONTAINERS.map(changes_an_image)),
            Watched::Annotation(pattern) => annotations.push(*pattern),
            Watched::Field(field) => tests.push(changes_field(field)),
            Watched::Test(test, _) => tests.push(format!("({test})")),
        }
    }
    if watched.contains(&Watched::Guarded) {
        // A reviewed annotation is named in full, or by its domain.
        let reviewed = json!(reviewed_annotations().collect::<Vec<_>>());
        let is_watched = is_among("k", &[], annotations);
        tests.push(changes_annotation(&format!(
            "k in {reviewed} || k.split('/')[0] in {reviewed} || {is_watched}"
        )));
    } else if !annotations.is_empty() {
        tests.push(changes_annotation(&is_among("k", &[], annotations)));
    }
    // One field can be read in several ways that come to the same test.
    tests.dedup();
    Some(tests.join(" || "))
}

/// The most that [`changes`] can cost the API server.
pub fn cost_of_changes(watched: &BTreeSet<Watched>) -> usize {
    let mut cost = 0;
    let mut loops_over_annotations = false;
    for one in watched {
        match one {
            Watched::Guarded | Watched::Annotation(_) => loops_over_annotations = true,
            Watched::Field(field) if field.path.len() <= 2 || field.path.contains(&Step::Each) => cost += LIST_COST,
            Watched::Field(_) => cost += FIELD_COST,
            Watched::Test(_, own) => cost += own,
            Watched::Everything => {}
        }
    }
    cost + if loops_over_annotations { GUARDED_COST } else { 0 }
}

/// About how long the part of [`changes`] is that differs from policy to policy.
pub fn size_of_changes(watched: &BTreeSet<Watched>) -> usize {
    let size = |one: &Watched| match one {
        Watched::Field(field) => changes_field(field).len(),
        Watched::Test(test, _) => test.len(),
        Watched::Guarded | Watched::Annotation(_) | Watched::Everything => 0,
    };
    watched.iter().map(size).sum()
}

/// Watches all that these do, and more, by whole fields in place of their parts.
pub fn by_whole_fields(watched: &BTreeSet<Watched>) -> BTreeSet<Watched> {
    let whole = |one: &Watched| match one {
        Watched::Field(field) => Watched::Field(coarsened(field)),
        other => other.clone(),
    };
    watched.iter().map(whole).collect()
}

/// Holds for every update but one that only takes finalizers away.
pub fn does_more_than_remove_finalizers() -> String {
    let [new, old] = ["object", "oldObject"].map(|pod| format!("{pod}.metadata.?finalizers.orValue([])"));
    let mut tests = vec![format!(
        "size({new}) < size({old}) && size({old}) <= {MAX_LOOP} && {new}.all(f, f in {old})"
    )];
    for field in KEPT_METADATA {
        tests.push(format!("object.metadata.?{field} == oldObject.metadata.?{field}"));
    }
    format!("!({} && object.spec == oldObject.spec)", tests.join(" && "))
}

fn changes_field(field: &Field) -> String {
    let mut pieces = field.path.split(|step| *step == Step::Each);
    let (to_list, in_item) = (pieces.next().unwrap_or_default(), pieces.next());
    // What lies in a list within a list is compared whole, so that no loop stands in another.
    let extent = if pieces.next().is_some() {
        Extent::Whole
    } else {
        field.extent
    };
    let Some(in_item) = in_item else {
        return format!(
            "{} != {}",
            read("object", to_list, extent),
            read("oldObject", to_list, extent)
        );
    };
    let [new, old] = ["object", "oldObject"].map(|pod| format!("{}.orValue([])", read(pod, to_list, Extent::Whole)));
    match (in_item, extent) {
        ([], Extent::Whole) => format!("{new} != {old}"),
        ([], Extent::Presence) => format!("size({new}) != size({old})"),
        _ => items_differ(&new, &old, &read("x", in_item, extent)),
    }
}

/// The optional value at some keys, or whether there is one. A key is written as JSON, so it stays data.
fn read(owner: &str, keys: &[Step], extent: Extent) -> String {
    let mut expression = owner.to_owned();
    for step in keys {
        if let Step::Key(key) = step {
            expression = format!("{expression}[?{}]", json!(key));
        }
    }
    if extent == Extent::Presence {
        expression += ".hasValue()";
    }
    expression
}

fn changes_an_image(list: &str) -> String {
    let new = format!("object.spec.?{list}.orValue([])");
    let old = format!("oldObject.spec.?{list}.orValue([])");
    items_differ(&new, &old, "x.image")
}

/// Compares `part` of each item `x`, which is far quicker than comparing whole containers.
fn items_differ(new: &str, old: &str, part: &str) -> String {
    let is_long = format!("size({new}) > {MAX_LOOP} || size({old}) > {MAX_LOOP}");
    format!("({is_long} ? {new} != {old} : {new}.map(x, {part}) != {old}.map(x, {part}))")
}

/// Holds when an update changes an annotation whose key `k` passes a test.
fn changes_annotation(test: &str) -> String {
    let new = "object.metadata.?annotations.orValue({})";
    let old = "oldObject.metadata.?annotations.orValue({})";
    let changed = |from, to| format!("{from}.filter(k, {to}[?k] != {from}[?k])");
    let exact_test = format!("({} + {}).exists(k, {test})", changed(new, old), changed(old, new));
    format!("({new} != {old} && (size({new}) > {MAX_LOOP} || size({old}) > {MAX_LOOP} || {exact_test}))")
}
