//! The checks of volumes.

use std::collections::BTreeSet;

use super::{
    check::{Breach, Check, Inspection, Reads},
    settings::Access,
};
use crate::{
    model::{
        json::{entries, items, text},
        text::{printable, quoted},
    },
    subject::pod::Container,
};

pub(super) const HOST_PATHS: Check = Check::baseline("hostPathVolumes", Reads::Both(host_paths));
pub(super) const RESTRICTED: Check = Check::restricted("restrictedVolumes", Reads::Pod(other_sources));

const SAFE_SOURCES: [&str; 9] = [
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

fn host_paths(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    match container {
        None => forbidden_paths(inspection),
        Some(container) => writable_mounts(inspection, container),
    }
}

fn forbidden_paths(inspection: &mut Inspection<'_>) {
    for volume in items(&inspection.pod.spec()["volumes"]) {
        let path = text(&volume["hostPath"]["path"]);
        if !volume["hostPath"].is_null() && inspection.allowed.access_to(path) == Access::None {
            let name = text(&volume["name"]);
            let problem = format!("has the volume {} with hostPath.path={}", quoted(name), quoted(path));
            let breach = Breach::new(problem, "use a PersistentVolumeClaim in its place");
            inspection.report(breach.about(name).allowed_by("hostPaths"));
        }
    }
}

fn writable_mounts(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let mounts = container.items("volumeMounts").iter();
    let writable: BTreeSet<_> = mounts
        .filter(|mount| mount["readOnly"] != true)
        .map(|mount| text(&mount["name"]))
        .collect();
    if writable.is_empty() || !inspection.allowed.has_read_only_paths() {
        return;
    }
    for volume in items(&inspection.pod.spec()["volumes"]) {
        let (name, path) = (text(&volume["name"]), text(&volume["hostPath"]["path"]));
        if writable.contains(name) && inspection.allowed.access_to(path) == Access::Read {
            let problem = format!(
                "mounts the volume {} of hostPath {} without readOnly",
                quoted(name),
                quoted(path)
            );
            let breach = Breach::new(problem, "set readOnly: true on the mount");
            inspection.report(breach.about(name).allowed_by("hostPaths without readOnly"));
        }
    }
}

/// A `hostPath` is left to its own check, and so to its allowances.
fn other_sources(inspection: &mut Inspection<'_>) {
    for volume in items(&inspection.pod.spec()["volumes"]) {
        let mut sources = entries(volume).filter(|(field, source)| *field != "name" && !source.is_null());
        // With no source at all, it is an emptyDir.
        if let Some((source, _)) = sources.find(|(field, _)| *field != "hostPath" && !SAFE_SOURCES.contains(field)) {
            let name = text(&volume["name"]);
            let problem = format!("has the volume {} of the type {}", quoted(name), printable(source, 63));
            inspection.report(Breach::new(problem, "use a PersistentVolumeClaim in its place").about(name));
        }
    }
}
