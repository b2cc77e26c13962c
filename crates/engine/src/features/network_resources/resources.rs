//! Counts the devices that a Pod's networks need, and has one container ask for what is lacking.
//!
//! Multus pools the devices of all containers and gives one to each attachment, so only the Pod's total counts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    NetworkSetting,
    request::{Attached, NetworkRequest},
};
use crate::{
    model::{
        device_count::{NotACount, device_count},
        json::items,
        names,
        text::quoted,
    },
    review::report::{Issue, Report},
    schema::CONTAINERS,
    subject::{
        edit::Edit,
        pod::{Container, PodView},
    },
};

/// Records what `honorExistingResources` has added, as `resource=count,...`, so that it is added once.
pub(super) const RECORD: &str = "podusher.dev/network-resources";
/// Lists, with commas, the resources that the Pod gets by DRA claims.
const CLAIMED: &str = "podusher.dev/network-claims";
const CHOSEN: &str = "podusher.dev/network-container";
const KUBECTL_DEFAULT: &str = "kubectl.kubernetes.io/default-container";

/// How many of each resource.
type Devices<'a> = BTreeMap<&'a str, i64>;

pub(super) fn count_devices<'a>(networks: &[Attached<'a>], by: NetworkSetting<'_>, report: &mut Report) -> Devices<'a> {
    let mut devices = Devices::new();
    for Attached { attachment, network } in networks {
        let resources: BTreeSet<_> = by
            .resource_name_keys
            .iter()
            .filter_map(|key| network.annotation(key))
            .collect();
        for resource in resources {
            if is_extended_resource(resource) {
                *devices.entry(resource).or_default() += 1;
                continue;
            }
            let problem = format!("network {attachment} names the resource {}", quoted(resource));
            let issue = Issue::in_pod("badResource", problem)
                .about(attachment.to_string())
                .about(resource);
            report.deny(
                by,
                issue.remedy("make that an extended resource, such as intel.com/sriov"),
            );
        }
    }
    devices
}

/// The API server's own test. A quota must be able to name the resource with the prefix `requests.`.
fn is_extended_resource(name: &str) -> bool {
    name.contains('/')
        && !name.contains("kubernetes.io/")
        && !name.starts_with("requests.")
        && names::is_qualified_name(&format!("requests.{name}"))
}

fn read_amount(container: Container<'_>, resource: &str) -> Result<i64, NotACount> {
    let resources = &container.json["resources"];
    match &resources["limits"][resource] {
        Value::Null => device_count(resource, &resources["requests"][resource]),
        limit => device_count(resource, limit),
    }
}

/// What [`has_readable_amounts`] refuses counts as none.
fn amount(container: Container<'_>, resource: &str) -> i64 {
    read_amount(container, resource).unwrap_or(0)
}

/// Denies each container whose amount of a network's resource Kubernetes would misread.
fn has_readable_amounts(pod: PodView<'_>, resource: &str, by: NetworkSetting<'_>, report: &mut Report) -> bool {
    let mut are_readable = true;
    for container in pod.lasting_containers() {
        if let Err(reason) = read_amount(container, resource) {
            let problem = format!("has a limit on {resource}, which {reason}");
            let issue = Issue::in_container("amount", container, problem).about(resource);
            report.deny(by, issue.remedy("correct it"));
            are_readable = false;
        }
    }
    are_readable
}

fn read_record(record: &str) -> Devices<'_> {
    let mut added = Devices::new();
    for pair in record.split(',') {
        // The author can write this too, so a count is kept small.
        if let Some((resource, count)) = pair.split_once('=')
            && let Ok(count) = count.parse::<u16>()
        {
            added.insert(resource, count.into());
        }
    }
    added
}

fn write_record(devices: &Devices<'_>) -> String {
    let pairs: Vec<_> = devices
        .iter()
        .map(|(resource, count)| format!("{resource}={count}"))
        .collect();
    pairs.join(",")
}

fn named<'a>(containers: &[Container<'a>], name: Option<&str>) -> Option<Container<'a>> {
    containers
        .iter()
        .copied()
        .find(|container| Some(container.name()) == name)
}

/// Adds the resources, and returns the new value of [`RECORD`] if that changes.
pub(super) fn provide(
    request: &NetworkRequest<'_>,
    devices: &Devices<'_>,
    by: NetworkSetting<'_>,
    report: &mut Report,
) -> Option<String> {
    let containers: Vec<_> = request.pod.containers_in(CONTAINERS).collect();
    let chosen = named(&containers, request.annotation(CHOSEN));
    if let (Some(name), None) = (request.annotation(CHOSEN), chosen) {
        let problem = format!(
            "annotation {CHOSEN} names {}, which is not a regular container",
            quoted(name)
        );
        report.deny(by, Issue::in_pod("chosenContainer", problem).remedy("correct it"));
        return None;
    }
    let main = named(&containers, request.annotation(KUBECTL_DEFAULT)).or(containers.first().copied())?;
    let added = read_record(request.annotation(RECORD).unwrap_or_default());

    let claimed = claimed(request, by, report);

    let mut has_added_on_top = false;
    for (&resource, &needed) in devices {
        if claimed.contains(resource) || !has_readable_amounts(request.pod, resource, by, report) {
            continue;
        }
        let total = request
            .pod
            .lasting_containers()
            .map(|container| amount(container, resource))
            .fold(0, i64::saturating_add);
        let on_top = if by.honor_existing_resources {
            needed - added.get(resource).unwrap_or(&0)
        } else {
            0
        };
        has_added_on_top |= on_top > 0;
        let lacking = needed.saturating_sub(total).max(on_top);
        if lacking > 0 {
            let already_asks = containers
                .iter()
                .copied()
                .find(|container| amount(*container, resource) > 0);
            raise(chosen.or(already_asks).unwrap_or(main), resource, lacking, by, report);
        }
    }
    has_added_on_top.then(|| write_record(devices))
}

fn claimed<'a>(request: &NetworkRequest<'a>, by: NetworkSetting<'_>, report: &mut Report) -> BTreeSet<&'a str> {
    let Some(list) = request.annotation(CLAIMED) else {
        return BTreeSet::new();
    };
    if items(&request.pod.spec()["resourceClaims"]).is_empty() {
        let problem = format!("annotation {CLAIMED} keeps devices from being added, but the Pod has no resourceClaims");
        report.warn(
            by,
            Issue::in_pod("noClaims", problem).remedy("add the claims, or remove it"),
        );
    }
    list.split(',').map(str::trim).collect()
}

fn raise(container: Container<'_>, resource: &str, lacking: i64, by: NetworkSetting<'_>, report: &mut Report) {
    let count = amount(container, resource).saturating_add(lacking).to_string();
    let set = |kind| Edit::Set(container.path(&["resources", kind, resource]), count.as_str().into());
    let issue = Issue::in_container("devices", container, format!("lacks {resource} for the Pod's networks"));
    // An extended resource's request must equal its limit.
    report.fill(
        by,
        issue.about(resource).remedy(format!("request {count}")),
        set("limits"),
    );
    report.edit(set("requests"));
}
