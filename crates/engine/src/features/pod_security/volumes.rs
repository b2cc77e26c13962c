//! The checks of volumes.

use std::cell::LazyCell;

use serde_json::json;

use super::{
    inspection::{Breach, Inspection},
    read_only_paths::{self, CREATING_TYPES},
    requirement::Requirement,
    settings::{Access, Allowed, is_under},
};
use crate::{
    model::{
        json::{entries, items, text},
        text::{printable, quoted},
    },
    review::settled::{CONTAINERS, Clause, List, VOLUMES, cost_of},
};

pub(super) const ALLOWED_HOST_PATHS: Requirement = Requirement::Special {
    find: host_paths,
    clauses: plainly_allowed_paths,
};
pub(super) const SAFE_SOURCES: Requirement = Requirement::Special {
    find: other_sources,
    clauses: plainly_safe_sources,
};

/// A Pod with more of them, or with a longer path, is never settled.
const MAX_HOST_VOLUMES: usize = 8;
const MAX_HOST_PATH: usize = 256;

const SAFE: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

fn host_paths(inspection: &mut Inspection<'_>) {
    if let Some(container) = inspection.container {
        return read_only_paths::check_mounts(inspection, container);
    }
    forbidden_paths(inspection);
    read_only_paths::check_volumes(inspection);
}

fn forbidden_paths(inspection: &mut Inspection<'_>) {
    let written = LazyCell::new({
        let pod = inspection.pod;
        move || read_only_paths::written_volumes(pod)
    });
    for volume in items(&inspection.pod.spec()["volumes"]) {
        let path = text(&volume["hostPath"]["path"]);
        if !volume["hostPath"].is_null() && inspection.allowed.access_to(path) == Access::None {
            let name = text(&volume["name"]);
            let problem = format!("has the volume {} with hostPath.path={}", quoted(name), quoted(path));
            let breach = Breach::new(problem, "use a PersistentVolumeClaim in its place");
            let is_only_read = !written.contains(name) && !CREATING_TYPES.contains(&text(&volume["hostPath"]["type"]));
            inspection.report(
                breach
                    .about(name)
                    .allowed_by("hostPaths")
                    .needing_path(path, is_only_read),
            );
        }
    }
}

fn plainly_allowed_paths(allowed: &Allowed) -> Vec<Clause> {
    if allowed.paths_with(Access::Read).next().is_none() {
        return vec![Clause::each_volume("!has(v.hostPath)")];
    }
    let is_clean = format!(r#"size(v.hostPath.path) <= {MAX_HOST_PATH} && !v.hostPath.path.contains("..")"#);
    let is_allowed = format!(
        "!has(v.hostPath) || {is_clean} && ({})",
        is_under(allowed, Access::Read)
    );
    let mut clauses = vec![Clause::each_volume(is_allowed)];
    if allowed.has_read_only_paths() {
        // The API server accepts that only beside readOnly, and without propagation.
        let cannot_write = r#"x.name != v.name || x.?recursiveReadOnly.orValue("Disabled") != "Disabled""#;
        let is_only_read = format!("{CONTAINERS}.all(c, {}.all(x, {cannot_write}))", List::Mounts.cel());
        let creates_nothing = format!(r#"!(v.hostPath.?type.orValue("") in {})"#, json!(CREATING_TYPES));
        let are_few = format!("size({VOLUMES}.filter(v, has(v.hostPath))) <= {MAX_HOST_VOLUMES}");
        let test = format!(
            "!has(v.hostPath) || {} || {creates_nothing} && {are_few} && {is_only_read}",
            is_under(allowed, Access::Write)
        );
        // The inner loops run for those few alone: with more, the first of them ends the test.
        clauses.push(Clause::each_volume(test).with_loop(List::Mounts, MAX_HOST_VOLUMES * 2 * cost_of(cannot_write)));
    }
    clauses
}

/// A `hostPath` is left to its own check, and so to its allowances.
fn other_sources(inspection: &mut Inspection<'_>) {
    if inspection.container.is_some() {
        return;
    }
    for volume in items(&inspection.pod.spec()["volumes"]) {
        let mut sources = entries(volume).filter(|(field, source)| *field != "name" && !source.is_null());
        // With no source at all, it is an emptyDir.
        if let Some((source, _)) = sources.find(|(field, _)| *field != "hostPath" && !SAFE.contains(field)) {
            let name = text(&volume["name"]);
            let problem = format!("has the volume {} of the type {}", quoted(name), printable(source, 63));
            inspection.report(Breach::new(problem, "use a PersistentVolumeClaim in its place").about(name));
        }
    }
}

/// A valid volume has one source.
fn plainly_safe_sources(_: &Allowed) -> Vec<Clause> {
    let sources = SAFE.into_iter().chain(["hostPath"]);
    let tests: Vec<_> = sources.map(|source| format!("has(v.{source})")).collect();
    vec![Clause::each_volume(tests.join(" || "))]
}
