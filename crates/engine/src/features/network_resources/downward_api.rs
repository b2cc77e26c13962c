//! The `podnetinfo` volume, from which DPDK applications and KubeVirt learn of their devices.

use serde_json::{Value, json};

use super::NetworkSetting;
use crate::{
    model::{
        json::{entries, items, text},
        quantity,
    },
    review::report::{Issue, Report},
    schema::CONTAINERS,
    subject::{
        edit::Edit,
        path::Path,
        pod::{Container, PodView, mount_path},
    },
};

const VOLUME: &str = "podnetinfo";
const MOUNT_PATH: &str = "/etc/podnetinfo";
const NAME_VARIABLE: &str = "CONTAINER_NAME";

pub(super) fn provide(pod: PodView<'_>, by: NetworkSetting<'_>, report: &mut Report) {
    let volumes = items(&pod.spec()["volumes"]);
    let existing = volumes.iter().position(|volume| volume["name"] == VOLUME);
    let is_useless = match existing {
        // Another kind of volume with that name is the author's, and may be a secret of one container.
        Some(position) => volumes[position]["downwardAPI"].is_null(),
        None => pod.containers_in(CONTAINERS).all(has_path_taken),
    };
    if is_useless {
        return;
    }

    let mut files = Vec::new();
    for container in pod.containers_in(CONTAINERS) {
        mount(container, by, report);
        if by.hugepages_downward_api {
            let own_files = hugepage_files(container);
            if !own_files.is_empty() {
                set_name_variable(container, by, report);
            }
            files.extend(own_files);
        }
    }

    let Some(position) = existing else {
        let all_files = [vec![metadata_file("labels"), metadata_file("annotations")], files].concat();
        let volume = json!({"name": VOLUME, "downwardAPI": {"items": all_files}});
        return report.edit(Edit::Push(Path::spec(&["volumes"]), volume));
    };
    let present = items(&volumes[position]["downwardAPI"]["items"]);
    for file in files {
        if present.iter().any(|known| known["path"] == file["path"]) {
            continue;
        }
        let issue = Issue::in_pod("hugepageFile", "volume podnetinfo lacks a hugepage file").about(text(&file["path"]));
        let list = Path::spec(&["volumes"]).index(position).join(&["downwardAPI", "items"]);
        report.fill(by, issue.remedy("add it"), Edit::Push(list, file));
    }
}

/// Whether the container already has the volume, or something else at its path.
fn has_path_taken(container: Container<'_>) -> bool {
    for mount in container.items("volumeMounts") {
        if mount["name"] == VOLUME || mount_path(mount) == ["etc", "podnetinfo"] {
            return true;
        }
    }
    container
        .items("volumeDevices")
        .iter()
        .any(|device| device["devicePath"] == MOUNT_PATH)
}

fn mount(container: Container<'_>, by: NetworkSetting<'_>, report: &mut Report) {
    if has_path_taken(container) {
        return;
    }
    let mount = json!({"name": VOLUME, "mountPath": MOUNT_PATH, "readOnly": true});
    let issue =
        Issue::in_container("mount", container, "cannot see the Pod's networks").remedy("mount /etc/podnetinfo");
    report.fill(by, issue, Edit::Push(container.path(&["volumeMounts"]), mount));
}

fn set_name_variable(container: Container<'_>, by: NetworkSetting<'_>, report: &mut Report) {
    if container.has_variable(NAME_VARIABLE) {
        return;
    }
    let variable = json!({"name": NAME_VARIABLE, "value": container.name()});
    let issue = Issue::in_container(
        "nameVariable",
        container,
        "cannot tell which hugepage files are its own",
    );
    report.fill(
        by,
        issue.remedy("set CONTAINER_NAME"),
        Edit::Push(container.path(&["env"]), variable),
    );
}

fn metadata_file(field: &str) -> Value {
    json!({"path": field, "fieldRef": {"apiVersion": "v1", "fieldPath": format!("metadata.{field}")}})
}

/// Named as network-resources-injector names them, since applications look for those.
fn hugepage_files(container: Container<'_>) -> Vec<Value> {
    let name = container.name();
    let mut files = Vec::new();
    for (kind, field) in [("request", "requests"), ("limit", "limits")] {
        for (resource, amount) in entries(&container.json["resources"][field]) {
            let Some(size) = resource.strip_prefix("hugepages-") else {
                continue;
            };
            if quantity::is_positive(amount) {
                files.push(json!({
                    "path": format!("hugepages_{}_{kind}_{name}", size.trim_end_matches('i')),
                    "resourceFieldRef": {"containerName": name, "resource": format!("{field}.{resource}"), "divisor": "1Mi"},
                }));
            }
        }
    }
    files
}
