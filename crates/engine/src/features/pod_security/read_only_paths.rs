//! What `readOnly` in an allowance of a host path takes, beyond a mount's own `readOnly`.
//!
//! That field alone leaves writable the file systems that are mounted under the path, now or later, and the kubelet
//! creates the path itself for a volume whose type says so.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    PodSecurity,
    inspection::{Breach, Inspection},
    settings::{Access, Allowed, is_under},
};
use crate::{
    model::{
        json::{items, text},
        text::quoted,
    },
    review::{
        fill::Fill,
        report::{Issue, Report},
        scope::Scope,
        settled::{List, VOLUMES},
    },
    subject::{
        edit::Edit,
        pod::{Container, PodView},
    },
};

pub(super) const CREATING_TYPES: [&str; 2] = ["DirectoryOrCreate", "FileOrCreate"];
const ALLOWANCE: &str = "hostPaths without readOnly";

/// By the name of each volume that may only be read, its `hostPath`.
fn read_only_volumes<'a>(pod: PodView<'a>, allowed: &Allowed) -> BTreeMap<&'a str, &'a Value> {
    let mut volumes = BTreeMap::new();
    if allowed.has_read_only_paths() {
        for volume in items(&pod.spec()["volumes"]) {
            if allowed.access_to(text(&volume["hostPath"]["path"])) == Access::Read {
                volumes.insert(text(&volume["name"]), &volume["hostPath"]);
            }
        }
    }
    volumes
}

pub(super) fn check_volumes(inspection: &mut Inspection<'_>) {
    for (name, source) in read_only_volumes(inspection.pod, inspection.allowed) {
        let kind = text(&source["type"]);
        if CREATING_TYPES.contains(&kind) {
            let problem = format!("has the volume {} of the type {kind}", quoted(name));
            let remedy = format!("use the type {}", kind.trim_end_matches("OrCreate"));
            inspection.report(writes(Breach::new(problem, remedy), name, source));
        }
    }
}

pub(super) fn check_mounts(inspection: &mut Inspection<'_>, container: Container<'_>) {
    if container.items("volumeMounts").is_empty() {
        return;
    }
    let mut volumes = read_only_volumes(inspection.pod, inspection.allowed);
    for mount in container.items("volumeMounts") {
        let name = text(&mount["name"]);
        // Taking the volume out says it once for each.
        if let Some((how, remedy)) = way_to_write(mount)
            && let Some(source) = volumes.remove(name)
        {
            let path = quoted(text(&source["path"]));
            let problem = format!("mounts the volume {} of hostPath {path} {how}", quoted(name));
            inspection.report(writes(Breach::new(problem, remedy), name, source));
        }
    }
}

fn writes(breach: Breach, volume: &str, source: &Value) -> Breach {
    breach
        .about(volume)
        .allowed_by(ALLOWANCE)
        .needing_path(text(&source["path"]), false)
}

/// The names of the volumes that some container could write to.
pub(super) fn written_volumes(pod: PodView<'_>) -> BTreeSet<&str> {
    let mounts = pod.containers().flat_map(|container| container.items("volumeMounts"));
    mounts
        .filter(|mount| way_to_write(mount).is_some())
        .map(|mount| text(&mount["name"]))
        .collect()
}

/// How a mount lets its container write, and what mends that.
fn way_to_write(mount: &Value) -> Option<(&'static str, &'static str)> {
    if mount["readOnly"] != true {
        Some(("without readOnly", "set readOnly: true on the mount"))
    } else if mount["recursiveReadOnly"] == "Disabled" {
        Some(("with recursiveReadOnly: Disabled", "remove that"))
    } else if !matches!(text(&mount["mountPropagation"]), "" | "None") {
        Some(("with mountPropagation", "remove that"))
    } else {
        None
    }
}

/// API servers before 1.31 drop the field, so its absence is never a denial.
pub(super) fn make_recursive(pod: PodView<'_>, scope: &Scope<'_, PodSecurity>, report: &mut Report) {
    let trusted = scope.attributes.trusted(pod);
    let mut limiting = Vec::new();
    for &setting in scope.deciding().iter().filter(|setting| setting.limits_host_paths()) {
        let volumes = read_only_volumes(trusted, &Allowed::by(&setting, pod, None));
        if !volumes.is_empty() {
            limiting.push((setting, volumes));
        }
    }
    if limiting.is_empty() {
        return;
    }
    for container in scope.containers(pod) {
        for (position, mount) in container.items("volumeMounts").iter().enumerate() {
            if !mount["recursiveReadOnly"].is_null() || way_to_write(mount).is_some() {
                continue;
            }
            let name = text(&mount["name"]);
            let mut candidates = limiting.iter();
            let Some((by, _)) =
                candidates.find(|(by, volumes)| volumes.contains_key(name) && by.covers_container(container))
            else {
                continue;
            };
            let problem = format!("could write to what is mounted under the volume {}", quoted(name));
            let issue = Issue::in_container("recursiveReadOnly", container, problem).about(name);
            let field = container
                .path(&["volumeMounts"])
                .index(position)
                .join(&["recursiveReadOnly"]);
            report.fill(
                *by,
                issue.remedy("set recursiveReadOnly: IfPossible"),
                Edit::Set(field, "IfPossible".into()),
            );
        }
    }
}

/// What the standby does in the place of [`make_recursive`].
pub(super) fn recursion_fill(allowed: &Allowed) -> Option<Fill> {
    /// Each mount is compared with each volume.
    const MAX_ITEMS: usize = 32;
    if !allowed.has_read_only_paths() {
        return None;
    }
    let tests = [
        format!(
            "size({}) <= {MAX_ITEMS} && size({VOLUMES}) <= {MAX_ITEMS}",
            List::Mounts.cel()
        ),
        r#"m.?readOnly.orValue(false) && !has(m.recursiveReadOnly) && m.?mountPropagation.orValue("None") == "None""#
            .into(),
        format!(
            "{VOLUMES}.exists(v, v.name == m.name && has(v.hostPath) && ({}) && !({}))",
            is_under(allowed, Access::Read),
            is_under(allowed, Access::Write)
        ),
    ];
    Some(Fill::set_in_mounts(
        &["recursiveReadOnly"],
        &json!("IfPossible"),
        tests.join(" && "),
    ))
}
