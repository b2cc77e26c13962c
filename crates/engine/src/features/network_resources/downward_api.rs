//! The `podnetinfo` volume, from which DPDK applications and KubeVirt learn of their devices.

use serde_json::{Value, json};

use crate::{
    Policy,
    edit::{Edit, Path},
    pod::{self, Container},
    quantity,
    review::{Issue, Report},
};

const VOLUME: &str = "podnetinfo";
const NAME_VARIABLE: &str = "CONTAINER_NAME";

pub(super) fn mount(pod: &Value, policy: &Policy, hugepages: bool, report: &mut Report) {
    let existing = pod::items(&pod["spec"]["volumes"])
        .iter()
        .enumerate()
        .find(|(_, volume)| volume["name"] == VOLUME);
    // Another kind of volume with that name is the author's, and may be a secret of one container.
    if existing.is_some_and(|(_, volume)| volume["downwardAPI"].is_null()) {
        return;
    }
    let containers = || pod::containers_in(pod, pod::REGULAR);
    if existing.is_none() && containers().all(is_taken) {
        return;
    }
    let mut files = Vec::new();
    for container in containers() {
        if !is_taken(container) {
            let mount = json!({"name": VOLUME, "mountPath": "/etc/podnetinfo", "readOnly": true});
            let issue = Issue::new(container, "cannot see the Pod's networks", "mount /etc/podnetinfo");
            report.fill(policy, issue, Edit::Push(container.path(&["volumeMounts"]), mount));
        }
        let own = if hugepages {
            hugepage_files(container)
        } else {
            Vec::new()
        };
        if !own.is_empty()
            && !pod::items(&container.json["env"])
                .iter()
                .any(|entry| entry["name"] == NAME_VARIABLE)
        {
            let issue = Issue::new(
                container,
                "cannot tell which hugepage files are its own",
                "set CONTAINER_NAME",
            );
            report.fill(
                policy,
                issue,
                Edit::Push(
                    container.path(&["env"]),
                    json!({"name": NAME_VARIABLE, "value": container.name()}),
                ),
            );
        }
        files.extend(own);
    }

    let volumes = || Path::new(&["spec", "volumes"]);
    let Some((index, volume)) = existing else {
        let metadata = ["labels", "annotations"].map(
            |field| json!({"path": field, "fieldRef": {"apiVersion": "v1", "fieldPath": format!("metadata.{field}")}}),
        );
        let items: Vec<_> = metadata.into_iter().chain(files).collect();
        return report.edits.push(Edit::Push(
            volumes(),
            json!({"name": VOLUME, "downwardAPI": {"items": items}}),
        ));
    };
    let present = pod::items(&volume["downwardAPI"]["items"]);
    for file in files
        .into_iter()
        .filter(|file| !present.iter().any(|known| known["path"] == file["path"]))
    {
        let issue = Issue::in_pod("volume podnetinfo lacks a hugepage file", "add it");
        report.fill(
            policy,
            issue,
            Edit::Push(volumes().index(index).join(&["downwardAPI", "items"]), file),
        );
    }
}

fn is_taken(container: Container<'_>) -> bool {
    let mut mounts = pod::items(&container.json["volumeMounts"]).iter();
    mounts.any(|mount| mount["name"] == VOLUME || pod::mount_path(mount) == ["etc", "podnetinfo"])
        || pod::items(&container.json["volumeDevices"])
            .iter()
            .any(|device| device["devicePath"] == "/etc/podnetinfo")
}

fn hugepage_files(container: Container<'_>) -> Vec<Value> {
    let files = ["request", "limit"].into_iter().flat_map(|kind| {
        pod::entries(&container.json["resources"][format!("{kind}s")]).filter_map(move |(resource, amount)| {
            let size = resource.strip_prefix("hugepages-").filter(|_| quantity::is_positive(amount))?;
            Some(json!({
                "path": format!("hugepages_{}_{kind}_{}", size.trim_end_matches('i'), container.name()),
                "resourceFieldRef": {"containerName": container.name(), "resource": format!("{kind}s.{resource}"), "divisor": "1Mi"},
            }))
        })
    });
    files.collect()
}
