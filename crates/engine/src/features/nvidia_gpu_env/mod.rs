//! `nvidiaGpuEnv`: keeps containers from using GPUs that were not allocated to them.
//!
//! NVIDIA's runtime gives a container whatever it asks for, by a variable, a mount or an annotation. CUDA images ask
//! for everything, and a Pod's `env` overrides even the device plugin's allocation.

mod annotations;
mod environment;
mod resources;

use podusher_api::{self as api, EnvFromAction};

pub(super) use self::annotations::DOMAINS as ANNOTATIONS;
use self::resources::GpuResources;
use super::{Feature, Settings};
use crate::{
    Operation, Policy,
    compile::Problems,
    edit::Edit,
    pod::{self, Container},
    regex::{Regex, Syntax},
    review::{Issue, Report, Review, Setting, strictest},
};

pub(super) const FEATURE: Feature = Feature::new_guard("nvidiaGpuEnv", |settings| pick(settings).is_some(), apply);

/// The runtime compares this as a plain prefix, so `...-devicesall` asks for every GPU too.
const DEVICE_MOUNTS: &str = "var/run/nvidia-container-devices";

#[derive(Debug)]
pub(super) struct Compiled {
    pub(super) patterns: Vec<Regex>,
    prevent: bool,
    allow_none: bool,
    env_from: EnvFromAction,
}

pub(super) fn compile(source: &api::NvidiaGpuEnv, problems: &mut Problems) -> Option<Compiled> {
    let mut patterns = Vec::new();
    for (index, pattern) in source.resource_regex.iter().enumerate() {
        match Regex::new(pattern, Syntax::Ascii) {
            Ok(regex) => patterns.push(regex),
            Err(error) => {
                let field = format!("spec.features.nvidiaGpuEnv.resourceRegex[{index}]");
                problems.add(&field, error.describe(pattern));
            }
        }
    }
    source.enabled.then_some(Compiled {
        patterns,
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
        let (policy, prevent) = strictest(settings, |setting| setting.prevent)?;
        Some(Self { policy, prevent })
    }

    /// Denies the request or removes it. `instead` is what its author is told to do, if it is denied.
    fn stop(self, issue: Issue, instead: &'static str, removal: Edit, report: &mut Report) {
        if self.prevent {
            report.deny(self.policy, issue.with_remedy(instead));
        } else {
            report.overrule(self.policy, issue.with_remedy("remove it"), removal);
        }
    }
}

const REQUEST_A_GPU: &str = "remove it and request nvidia.com/gpu instead";

fn apply(review: Review<'_>, report: &mut Report) {
    let resources = GpuResources::find(review);
    let inherited = match review.scene.request.operation {
        Operation::Debug(stored) => Some(annotations::requests(stored)),
        Operation::Create | Operation::Update(_) => None,
    };
    for container in review.containers() {
        let settings = review.for_container(container, pick);
        let Some(bypass) = Bypass::under(&settings) else {
            continue;
        };
        let has_gpu = resources.has_gpu(review, container, &settings, bypass, report);
        environment::guard(container, has_gpu, &settings, bypass, report);
        guard_mounts(container, bypass, report);
        if let Some(inherited) = &inherited {
            annotations::guard_inheritance(container, inherited, bypass.policy, report);
        }
    }
    if inherited.is_none()
        && let Some(bypass) = Bypass::under(&review.for_pod(pick))
    {
        annotations::guard(review.pod, bypass, report);
    }
}

fn guard_mounts(container: Container<'_>, bypass: Bypass<'_>, report: &mut Report) {
    let mut requests = Vec::new();
    for (index, mount) in pod::items(&container.json["volumeMounts"]).iter().enumerate() {
        if pod::mount_path(mount).join("/").starts_with(DEVICE_MOUNTS) {
            requests.push(index);
        }
    }
    if !requests.is_empty() {
        let issue = Issue::new(container, "has a mount under /var/run/nvidia-container-devices", "");
        bypass.stop(
            issue,
            REQUEST_A_GPU,
            Edit::Drop(container.path(&["volumeMounts"]), requests),
            report,
        );
    }
}
