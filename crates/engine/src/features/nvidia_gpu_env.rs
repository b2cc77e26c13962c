//! `nvidiaGpuEnv`: keeps containers from using GPUs that were not allocated to them.
//!
//! NVIDIA's runtime gives a container whatever its environment asks for. CUDA images ask for everything,
//! and a Pod's `env` overrides even the device plugin's allocation.

use std::sync::Arc;

use podusher_api::{self as api, EnvFromAction};
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::{Feature, Settings};
use crate::{
    FactKey, Operation, Policy,
    compile::{Problems, shared_regex},
    edit::Edit,
    facts::Lookup,
    pod::{self, Container},
    quantity, quoted,
    review::{Issue, Report, Review, Setting, strictest},
};

pub(super) const FEATURE: Feature = Feature::new_guard("nvidiaGpuEnv", |settings| pick(settings).is_some(), apply);

const VARIABLE: &str = "NVIDIA_VISIBLE_DEVICES";
const SWARM_VARIABLE: &str = "DOCKER_RESOURCE_GPU";
/// The runtime compares this as a plain prefix, so `...-devicesall` asks for every GPU too.
const DEVICE_MOUNTS: &str = "var/run/nvidia-container-devices";

#[derive(Debug)]
pub(super) struct Compiled {
    patterns: Vec<Arc<Regex>>,
    prevent: bool,
    allow_none: bool,
    env_from: EnvFromAction,
}

pub(super) fn compile(source: api::NvidiaGpuEnv, problems: &mut Problems) -> Option<Compiled> {
    let patterns = source.resource_regex.into_iter().enumerate().filter_map(|(index, pattern)| {
        let field = format!("spec.features.nvidiaGpuEnv.resourceRegex[{index}]");
        shared_regex(pattern).map_err(|reason| problems.add(&field, reason)).ok()
    });
    source.enabled.then_some(Compiled {
        patterns: patterns.collect(),
        prevent: source.prevent_pod_creation,
        allow_none: source.allow_none,
        env_from: source.gpu_container_env_from,
    })
}

fn pick(settings: &Settings) -> Option<&Compiled> {
    settings.nvidia_gpu_env.as_ref()
}

/// What becomes of a request for GPUs that bypasses the scheduler.
#[derive(Clone, Copy)]
struct Bypass<'a> {
    policy: &'a Policy,
    prevent: bool,
}

impl<'a> Bypass<'a> {
    fn under(settings: &[Setting<'a, Compiled>]) -> Option<Self> {
        strictest(settings, |setting| setting.prevent).map(|(policy, prevent)| Self { policy, prevent })
    }

    fn stop(self, issue: impl FnOnce(&'static str) -> Issue, removal: Edit, report: &mut Report) {
        if self.prevent {
            report.deny(self.policy, issue("remove it and request nvidia.com/gpu instead"));
        } else {
            report.overrule(self.policy, issue("remove it"), removal);
        }
    }
}

fn apply(review: Review<'_>, report: &mut Report) {
    for container in review.containers() {
        let settings = review.for_container(container, pick);
        let Some(bypass) = Bypass::under(&settings) else { continue };
        let has_gpu = has_gpu(review, container, &settings, bypass, report);
        let allow_none = settings.iter().all(|(_, setting)| setting.allow_none);
        guard_env(container, has_gpu, allow_none, bypass, report);
        guard_mounts(container, bypass, report);
        if let Operation::Debug(stored) = review.scene.request.operation {
            guard_inheritance(container, stored, bypass.policy, report);
        }
        if has_gpu {
            guard_env_from(container, &settings, report);
        }
    }
    if !matches!(review.scene.request.operation, Operation::Debug(_))
        && let Some(bypass) = Bypass::under(&review.for_pod(pick))
    {
        guard_annotations(review.pod, bypass, report);
    }
}

fn has_gpu(
    review: Review<'_>,
    container: Container<'_>,
    settings: &[Setting<'_, Compiled>],
    bypass: Bypass<'_>,
    report: &mut Report,
) -> bool {
    let peers = review.of_peers().for_container(container, pick);
    let is_gpu = |resource: &str| {
        let mut patterns = settings.iter().chain(&peers).flat_map(|(_, setting)| &setting.patterns);
        // Only an extended resource, which has a domain, comes from a device plugin.
        resource.contains('/') && patterns.any(|pattern| pattern.is_match(resource.as_bytes()))
    };
    let limits = pod::entries(&container.json["resources"]["limits"]);
    let gpus: Vec<_> = limits.filter(|(name, amount)| is_gpu(name) && quantity::is_positive(amount)).collect();
    if gpus.is_empty() || container.list == pod::EPHEMERAL {
        return false;
    }
    let name = pod::text(&review.spec()["nodeName"]);
    if name.is_empty() {
        return true;
    }
    // The Pod skips the scheduler, and the kubelet ignores a resource that its node lacks.
    let node = match report.missing.require(review.scene.facts.nodes.get(name), || FactKey::Node(name.to_owned())) {
        Lookup::Found(node) => Some(node),
        Lookup::Absent => None,
        Lookup::Pending => return true,
        Lookup::Failed(reason) => {
            report.fail(settings, &reason);
            return true;
        }
    };
    // A Pod that already runs keeps its GPU while the device plugin restarts and the count is zero.
    let already_runs = review.scene.request.user.is_none();
    let (real, lacking): (Vec<_>, Vec<_>) = gpus.into_iter().partition(|(resource, _)| {
        node.is_some_and(|node| node.allocatable.get(*resource).is_some_and(|any| *any || already_runs))
    });
    for (resource, _) in lacking {
        let problem = format!("has a limit on {}, which node {} cannot allocate", quoted(resource), quoted(name));
        let issue = Issue::new(container, problem, "remove nodeName or the limit");
        if bypass.prevent { report.deny(bypass.policy, issue) } else { report.warn(bypass.policy, issue) }
    }
    !real.is_empty()
}

fn guard_env(container: Container<'_>, has_gpu: bool, allow_none: bool, bypass: Bypass<'_>, report: &mut Report) {
    let (mut unwanted, mut asks, mut asks_swarm, mut blocks) = (Vec::new(), false, false, false);
    for (index, entry) in pod::items(&container.json["env"]).iter().enumerate() {
        let harmless =
            || entry["valueFrom"].is_null() && (entry["value"] == "void" || (allow_none && entry["value"] == "none"));
        match pod::text(&entry["name"]) {
            VARIABLE if harmless() => {
                blocks = true;
                unwanted.extend(has_gpu.then_some(index));
                continue;
            }
            VARIABLE => asks = true,
            SWARM_VARIABLE => asks_swarm = true,
            _ => continue,
        }
        unwanted.push(index);
    }

    let env = || container.path(&["env"]);
    // Positions shift after a removal, so the first edit takes all of them.
    let mut removal = || Edit::Drop(env(), std::mem::take(&mut unwanted));
    if asks {
        bypass.stop(|remedy| Issue::new(container, "sets NVIDIA_VISIBLE_DEVICES", remedy), removal(), report);
    }
    if asks_swarm {
        bypass.stop(|remedy| Issue::new(container, "sets DOCKER_RESOURCE_GPU", remedy), removal(), report);
    }
    match (has_gpu, blocks) {
        (true, true) => {
            let issue = Issue::new(container, "hides its own GPU with NVIDIA_VISIBLE_DEVICES", "remove it");
            report.overrule(bypass.policy, issue, removal());
        }
        (false, false) => {
            let issue = Issue::new(container, "has no GPU limit", "set NVIDIA_VISIBLE_DEVICES=void");
            report.fill(bypass.policy, issue, Edit::Push(env(), json!({"name": VARIABLE, "value": "void"})));
        }
        (true, false) | (false, true) => {}
    }
}

fn guard_mounts(container: Container<'_>, bypass: Bypass<'_>, report: &mut Report) {
    let mounts = pod::items(&container.json["volumeMounts"]).iter().enumerate();
    let requests: Vec<_> = mounts
        .filter(|(_, mount)| pod::mount_path(mount).join("/").starts_with(DEVICE_MOUNTS))
        .map(|(index, _)| index)
        .collect();
    if !requests.is_empty() {
        let issue = |remedy| Issue::new(container, "has a mount under /var/run/nvidia-container-devices", remedy);
        bypass.stop(issue, Edit::Drop(container.path(&["volumeMounts"]), requests), report);
    }
}

fn guard_env_from(container: Container<'_>, settings: &[Setting<'_, Compiled>], report: &mut Report) {
    let could_set =
        |source: &Value| VARIABLE.strip_prefix(pod::text(&source["prefix"])).is_some_and(|key| !key.is_empty());
    if !pod::items(&container.json["envFrom"]).iter().any(could_set) {
        return;
    }
    let issue = Issue::new(container, "has an envFrom that could set NVIDIA_VISIBLE_DEVICES", "give it a prefix");
    match strictest(settings, |setting| setting.env_from) {
        None | Some((_, EnvFromAction::Ignore)) => {}
        Some((policy, EnvFromAction::Warn)) => report.warn(policy, issue),
        Some((policy, EnvFromAction::Deny)) => report.deny(policy, issue),
    }
}

/// The annotations that ask for NVIDIA's devices, each with the other devices that it names.
fn cdi_requests(pod: &Value) -> impl Iterator<Item = (&str, &str, Vec<&str>)> {
    let is_nvidia = |devices: &str| devices.contains("nvidia.com/");
    pod::strings(&pod["metadata"]["annotations"]).filter_map(move |(key, value)| match key.split('/').next()? {
        "nvidia.cdi.k8s.io" => Some((key, value, Vec::new())),
        "cdi.k8s.io" if is_nvidia(value) => {
            Some((key, value, value.split(',').filter(|device| !is_nvidia(device)).collect()))
        }
        _ => None,
    })
}

fn guard_annotations(pod: &Value, bypass: Bypass<'_>, report: &mut Report) {
    for (key, value, others) in cdi_requests(pod) {
        let path = pod::annotation_path(key);
        let removal = if others.is_empty() { Edit::Unset(path) } else { Edit::Set(path, others.join(",").into()) };
        let problem = format!("annotation {} asks for the devices {}", quoted(key), quoted(value));
        bypass.stop(|remedy| Issue::in_pod(problem, remedy).about(value), removal, report);
    }
}

/// An ephemeral container gets the devices of its Pod's annotations, which that request cannot remove.
fn guard_inheritance(container: Container<'_>, stored: &Value, policy: &Policy, report: &mut Report) {
    let reaches =
        |key: &str| key.strip_prefix("nvidia.cdi.k8s.io/container.").is_none_or(|name| name == container.name());
    if let Some((key, ..)) = cdi_requests(stored).find(|(key, ..)| reaches(key)) {
        let problem = format!("would get GPUs from the Pod's annotation {}", quoted(key));
        report.deny(policy, Issue::new(container, problem, "debug a copy of the Pod instead"));
    }
}
