//! The variables by which a container asks NVIDIA's runtime for devices.

use podusher_api::EnvFromAction;
use serde_json::{Value, json};

use super::{Bypass, Compiled, REQUEST_A_GPU};
use crate::{
    edit::Edit,
    pod::{self, Container},
    review::{Issue, Report, Setting, strictest},
};

const VISIBLE_DEVICES: &str = "NVIDIA_VISIBLE_DEVICES";

const LEAVE_MIG_ALONE: &str = "remove it, as only a node agent may manage or monitor MIG";

/// The variables that a Pod may not set, each with what to do instead.
const REFUSED: [(&str, &str); 5] = [
    (VISIBLE_DEVICES, REQUEST_A_GPU),
    ("DOCKER_RESOURCE_GPU", REQUEST_A_GPU),
    // A channel decides which workloads on other nodes can share a GPU's memory.
    (
        "NVIDIA_IMEX_CHANNELS",
        "remove it, and get a channel from the device plugin or a ComputeDomain",
    ),
    ("NVIDIA_MIG_CONFIG_DEVICES", LEAVE_MIG_ALONE),
    ("NVIDIA_MIG_MONITOR_DEVICES", LEAVE_MIG_ALONE),
];

/// What a container's `env` holds.
#[derive(Default)]
struct Entries {
    /// Whether each of [`REFUSED`] is set.
    refused: [bool; REFUSED.len()],
    /// The last value of [`VISIBLE_DEVICES`], among those that ask for no GPU.
    no_gpu: Option<NoGpu>,
    /// The positions of the entries that must go.
    unwanted: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum NoGpu {
    /// The runtime does nothing.
    Void,
    /// The runtime adds the driver, and still acts on its other variables.
    DriverOnly,
}

impl Entries {
    fn read(container: Container<'_>, has_gpu: bool, allow_none: bool) -> Self {
        let mut entries = Self::default();
        for (index, entry) in pod::items(&container.json["env"]).iter().enumerate() {
            let name = pod::text(&entry["name"]);
            let Some(row) = REFUSED.iter().position(|(refused, _)| *refused == name) else {
                continue;
            };
            if name == VISIBLE_DEVICES
                && let Some(no_gpu) = asks_for_no_gpu(entry, allow_none)
            {
                entries.no_gpu = Some(no_gpu);
                if has_gpu {
                    entries.unwanted.push(index);
                }
            } else {
                entries.refused[row] = true;
                entries.unwanted.push(index);
            }
        }
        entries
    }
}

fn asks_for_no_gpu(entry: &Value, allow_none: bool) -> Option<NoGpu> {
    if !entry["valueFrom"].is_null() {
        return None;
    }
    match pod::text(&entry["value"]) {
        "void" => Some(NoGpu::Void),
        "none" if allow_none => Some(NoGpu::DriverOnly),
        _ => None,
    }
}

pub(super) fn guard(
    container: Container<'_>,
    has_gpu: bool,
    settings: &[Setting<'_, Compiled>],
    bypass: Bypass<'_>,
    report: &mut Report,
) {
    let allow_none = settings.iter().all(|(_, setting)| setting.allow_none);
    let Entries {
        refused,
        no_gpu,
        mut unwanted,
    } = Entries::read(container, has_gpu, allow_none);

    // Positions shift after a removal, so the first edit takes all of them.
    let mut removal = || Edit::Drop(container.path(&["env"]), std::mem::take(&mut unwanted));
    for ((name, instead), is_set) in REFUSED.into_iter().zip(refused) {
        if is_set {
            bypass.stop(
                Issue::new(container, format!("sets {name}"), ""),
                instead,
                removal(),
                report,
            );
        }
    }
    match (has_gpu, no_gpu) {
        (true, Some(_)) => {
            let issue = Issue::new(container, "hides its own GPU with NVIDIA_VISIBLE_DEVICES", "remove it");
            report.overrule(bypass.policy, issue, removal());
        }
        (false, None) => {
            let issue = Issue::new(container, "has no GPU limit", "set NVIDIA_VISIBLE_DEVICES=void");
            let void = json!({"name": VISIBLE_DEVICES, "value": "void"});
            report.fill(bypass.policy, issue, Edit::Push(container.path(&["env"]), void));
        }
        (true, None) | (false, Some(_)) => {}
    }

    // An entry in `env` beats `envFrom`, and beside `void` the other variables do nothing.
    if has_gpu || no_gpu == Some(NoGpu::DriverOnly) {
        guard_env_from(container, has_gpu, settings, report);
    }
}

fn guard_env_from(container: Container<'_>, has_gpu: bool, settings: &[Setting<'_, Compiled>], report: &mut Report) {
    let mut open = REFUSED
        .into_iter()
        .map(|(name, _)| name)
        .filter(|name| has_gpu || *name != VISIBLE_DEVICES);
    let Some(name) = open.find(|name| env_from_could_set(container, name)) else {
        return;
    };
    let issue = Issue::new(
        container,
        format!("has an envFrom that could set {name}"),
        "give it a prefix",
    );
    match strictest(settings, |setting| setting.env_from) {
        None | Some((_, EnvFromAction::Ignore)) => {}
        Some((policy, EnvFromAction::Warn)) => report.warn(policy, issue),
        Some((policy, EnvFromAction::Deny)) => report.deny(policy, issue),
    }
}

fn env_from_could_set(container: Container<'_>, name: &str) -> bool {
    pod::items(&container.json["envFrom"]).iter().any(|source| {
        let key = name.strip_prefix(pod::text(&source["prefix"]));
        key.is_some_and(|key| !key.is_empty())
    })
}
