//! The variables by which a container asks NVIDIA's runtime for devices.

use podusher_api::EnvFromAction;
use serde_json::{Value, json};

use super::{GpuSetting, REQUEST_A_GPU, stop_request};
use crate::{
    model::json::text,
    review::{
        report::{Issue, Report},
        scope::strictest,
    },
    subject::{edit::Edit, pod::Container},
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
        for (index, entry) in container.items("env").iter().enumerate() {
            let name = text(&entry["name"]);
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
    match text(&entry["value"]) {
        "void" => Some(NoGpu::Void),
        "none" if allow_none => Some(NoGpu::DriverOnly),
        _ => None,
    }
}

pub(super) fn guard(
    container: Container<'_>,
    has_gpu: bool,
    settings: &[GpuSetting<'_>],
    by: GpuSetting<'_>,
    report: &mut Report,
) {
    let allow_none = settings.iter().all(|setting| setting.allows_none);
    let Entries {
        refused,
        no_gpu,
        mut unwanted,
    } = Entries::read(container, has_gpu, allow_none);

    // Positions shift after a removal, so the first edit takes all of them.
    let mut removal = || Edit::Drop(container.path(&["env"]), std::mem::take(&mut unwanted));
    for ((name, instead), is_set) in REFUSED.into_iter().zip(refused) {
        if is_set {
            let issue = Issue::in_container("variable", container, format!("sets {name}"));
            stop_request(by, issue.about(name).remedy(instead), removal(), report);
        }
    }
    match (has_gpu, no_gpu) {
        (true, Some(_)) => {
            let issue = Issue::in_container("hidden GPU", container, "hides its own GPU with NVIDIA_VISIBLE_DEVICES");
            report.overrule(by, issue.remedy("remove it"), removal());
        }
        (false, None) => {
            let issue =
                Issue::in_container("void", container, "has no GPU limit").remedy("set NVIDIA_VISIBLE_DEVICES=void");
            let void = json!({"name": VISIBLE_DEVICES, "value": "void"});
            report.fill(by, issue, Edit::Push(container.path(&["env"]), void));
        }
        (true, None) | (false, Some(_)) => {}
    }

    // Beside `void` the runtime does nothing, whatever else is set.
    if has_gpu || no_gpu == Some(NoGpu::DriverOnly) {
        guard_env_from(container, has_gpu, settings, report);
    }
}

fn guard_env_from(container: Container<'_>, has_gpu: bool, settings: &[GpuSetting<'_>], report: &mut Report) {
    let Some(by) = strictest(settings, |setting| setting.env_from) else {
        return;
    };
    for (name, _) in REFUSED {
        // Without a GPU the container has an entry in `env`, which beats `envFrom`.
        let is_overridden = name == VISIBLE_DEVICES && !has_gpu;
        if is_overridden || !env_from_could_set(container, name) {
            continue;
        }
        let issue = Issue::in_container("envFrom", container, format!("has an envFrom that could set {name}"));
        let issue = issue.about(name).remedy("give it a prefix");
        match by.env_from {
            EnvFromAction::Ignore => {}
            EnvFromAction::Warn => report.warn(by, issue),
            EnvFromAction::Deny => report.deny(by, issue),
        }
        // One prefix mends them all.
        return;
    }
}

fn env_from_could_set(container: Container<'_>, name: &str) -> bool {
    container.items("envFrom").iter().any(|source| {
        let key = name.strip_prefix(text(&source["prefix"]));
        key.is_some_and(|key| !key.is_empty())
    })
}
