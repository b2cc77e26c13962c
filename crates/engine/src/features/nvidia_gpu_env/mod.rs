//! `nvidiaGpuEnv`: keeps containers from using GPUs that were not allocated to them.
//!
//! NVIDIA's runtime gives a container whatever it asks for, by a variable, a mount or an annotation. CUDA images ask
//! for everything, and a Pod's `env` overrides even the device plugin's allocation.

mod annotations;
mod environment;
mod resources;

use podusher_api::{self as api, EnvFromAction};

use self::resources::GpuResources;
use super::feature::{Feature, Stage};
use crate::{
    model::{
        finding::Limit,
        json::positions,
        problem::Problems,
        regex::{Regex, Syntax},
        request::Operation,
    },
    review::{
        needs::Needs,
        report::{Issue, Report},
        scope::{Scope, Setting, strictest},
    },
    subject::{
        edit::Edit,
        pod::{Container, PodView, mount_path},
    },
};

/// The runtime compares this as a plain prefix, so `...-devicesall` asks for every GPU too.
const DEVICE_MOUNTS: &str = "var/run/nvidia-container-devices";

const REQUEST_A_GPU: &str = "remove it and request nvidia.com/gpu instead";

#[derive(Debug)]
pub(super) struct NvidiaGpuEnv {
    patterns: Vec<Regex>,
    prevents_creation: bool,
    allows_none: bool,
    env_from: EnvFromAction,
}

type GpuSetting<'a> = Setting<'a, NvidiaGpuEnv>;

impl Feature for NvidiaGpuEnv {
    const NAME: &'static str = "nvidiaGpuEnv";
    const STAGE: Stage = Stage::Guard;
    const ANNOTATIONS: &'static [&'static str] = annotations::DOMAINS;

    type Spec = api::NvidiaGpuEnv;

    fn compile(spec: Self::Spec, problems: &mut Problems) -> Option<Self> {
        let mut patterns = Vec::new();
        for (index, pattern) in spec.resource_regex.iter().enumerate() {
            match Regex::new(pattern, Syntax::Ascii) {
                Ok(regex) => patterns.push(regex),
                Err(error) => {
                    let field = format!("spec.features.nvidiaGpuEnv.resourceRegex[{index}]");
                    problems.add(&field, error.describe(pattern));
                }
            }
        }
        spec.enabled.then_some(Self {
            patterns,
            prevents_creation: spec.prevent_pod_creation,
            allows_none: spec.allow_none,
            env_from: spec.gpu_container_env_from,
        })
    }

    fn needs(&self) -> Needs {
        Needs::GUARD
    }

    fn pattern_bytes(&self) -> usize {
        self.patterns.iter().map(|pattern| pattern.size).sum()
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let containers = scope.containers(pod);
        let resources = GpuResources::find(&containers, scope);
        // A debug request cannot change the Pod's annotations. Its containers would inherit what those ask for.
        let inherited = match scope.attributes.request.operation {
            Operation::Debug(stored) => Some(annotations::requests(PodView::new(stored))),
            Operation::Create | Operation::Update(_) => None,
        };
        for container in containers {
            let settings = scope.for_container(container);
            let Some(by) = strictest_on_requests(&settings) else {
                continue;
            };
            let Some(resources) = &resources else {
                return report.over_limit(by, Limit::DeviceResources);
            };
            let has_gpu = resources.has_gpu(pod, container, &settings, by, report);
            environment::guard(container, has_gpu, &settings, by, report);
            guard_mounts(container, by, report);
            if let Some(inherited) = &inherited {
                annotations::guard_inheritance(container, inherited, by, report);
            }
        }
        if inherited.is_none()
            && let Some(by) = strictest_on_requests(&scope.for_pod(pod))
        {
            annotations::guard(pod, by, report);
        }
    }
}

/// The setting that decides what becomes of a request for GPUs that goes round the scheduler.
fn strictest_on_requests<'a>(settings: &[GpuSetting<'a>]) -> Option<GpuSetting<'a>> {
    strictest(settings, |setting| setting.prevents_creation)
}

/// Denies such a request, with the issue's remedy, or else removes it.
fn stop_request(by: GpuSetting<'_>, issue: Issue, removal: Edit, report: &mut Report) {
    if by.prevents_creation {
        report.deny(by, issue);
    } else {
        report.overrule(by, issue.remedy("remove it"), removal);
    }
}

fn guard_mounts(container: Container<'_>, by: GpuSetting<'_>, report: &mut Report) {
    let requests = positions(&container.json["volumeMounts"], |mount| {
        mount_path(mount).join("/").starts_with(DEVICE_MOUNTS)
    });
    if requests.is_empty() {
        return;
    }
    let issue = Issue::in_container(
        "mount",
        container,
        "has a mount under /var/run/nvidia-container-devices",
    );
    stop_request(
        by,
        issue.remedy(REQUEST_A_GPU),
        Edit::Drop(container.path(&["volumeMounts"]), requests),
        report,
    );
}
