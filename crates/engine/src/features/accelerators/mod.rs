//! `accelerators`: keeps containers from using devices that were not allocated to them.
//!
//! A vendor's container runtime gives a container whatever it asks for, by a variable, a mount or an annotation. Its
//! images ask for everything, and a Pod's `env` overrides even the device plugin's allocation. So each container that
//! was allocated no device is made to ask for none, and every other request is stopped.
//!
//! A sharing scheme bends that in two ways. Its own Pods hold something that looks like such a request, which is
//! admitted where it cannot be a forgery. And it keeps its allocations in annotations, which become requests too.
//!
//! The facts are rows in [`vendors`] and [`schemes`]. What a row cannot say of one scheme is in [`kai`],
//! [`gpu_direct`] and [`imitation`].

mod allocations;
mod annotations;
mod env_from;
mod environment;
mod gpu_direct;
mod guard;
mod imitation;
mod in_tree;
mod kai;
mod lost_devices;
mod resources;
mod scheme_entries;
mod schemes;
mod settings;
mod variables;
mod vendors;

use podusher_api as api;

pub(crate) use self::{
    allocations::is_allocation, imitation::imitate_webhooks, resources::count_devices, settings::Accelerators,
};
use self::{
    guard::{Guard, Guarded, Runtime},
    resources::DeviceResources,
};
use super::feature::{Feature, Spelling, Stage};
use crate::{
    model::{finding::Limit, json::positions, key_pattern::KeyPattern, problem::Problems, request::Operation},
    review::{
        fill::Fill,
        needs::Needs,
        report::{Issue, Report},
        scope::Scope,
        settled::Settled,
    },
    subject::{
        edit::Edit,
        pod::{Container, PodView, mount_path},
    },
};

impl Feature for Accelerators {
    const NAME: &'static str = "accelerators";
    const STAGE: Stage = Stage::Guard;
    const ANNOTATIONS: &'static [&'static str] = annotations::DOMAINS;

    fn compile(features: &api::Features, problems: &mut Problems) -> Option<Self> {
        let spec = features.accelerators.as_ref()?;
        let leaves_privilege_to_others = features.security_context.as_ref().is_some_and(|spec| spec.enabled)
            || features.pod_security.as_ref().is_some_and(|spec| spec.enabled);
        let settings = Self::from_spec(spec, !leaves_privilege_to_others, problems);
        spec.enabled.then_some(settings)
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::guard();
        for sharing in self.all_sharing() {
            let annotations = sharing.scheme.guarded_annotations();
            needs.allocation_annotations.extend(annotations.map(KeyPattern));
        }
        needs.tenant_annotations = allocations::all().collect();
        needs
    }

    fn settled(&self) -> Option<Settled> {
        in_tree::settled(self)
    }

    fn fills(&self) -> Option<Vec<Fill>> {
        Some(in_tree::fills(self))
    }

    fn pattern_bytes(&self) -> usize {
        let patterns = self.rows.iter().flat_map(|row| &row.patterns);
        patterns.map(|pattern| pattern.size).sum()
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let runtimes = Runtime::all(scope);
        review_containers(pod, scope, &runtimes, report);
        // A debug request cannot change the Pod's annotations.
        if !matches!(scope.attributes.request.operation, Operation::Debug(_)) {
            let all = runtimes.iter().flat_map(|runtime| &runtime.guards).copied();
            let guards: Vec<_> = all.filter(|guard| guard.by.covers_pod(pod)).collect();
            annotations::guard(pod, &guards, report);
            allocations::guard(pod, scope.attributes, &guards, report);
        }
    }
}

/// `nvidiaGpuEnv`, which is the row `nvidia` with patterns of its own.
pub(crate) struct NvidiaGpuEnv;

impl Spelling for NvidiaGpuEnv {
    const NAME: &'static str = "nvidiaGpuEnv";

    type Feature = Accelerators;

    fn compile(features: &api::Features, problems: &mut Problems) -> Option<Accelerators> {
        let spec = features.nvidia_gpu_env.as_ref()?;
        let settings = Accelerators::from_nvidia_gpu_env(spec, problems);
        spec.enabled.then_some(settings)
    }
}

fn review_containers(pod: PodView<'_>, scope: &Scope<'_, Accelerators>, runtimes: &[Runtime<'_>], report: &mut Report) {
    let attributes = scope.attributes;
    let containers = scope.containers(pod);
    let resources = DeviceResources::find(&containers, runtimes, attributes);
    let inherited = match attributes.request.operation {
        Operation::Debug(stored) => annotations::find_all(PodView::new(stored)),
        Operation::Create | Operation::Update(_) | Operation::Resize(_) => Vec::new(),
    };
    for container in containers {
        let mut all_guarded: Vec<_> = runtimes
            .iter()
            .filter_map(|runtime| Guarded::new(runtime, container))
            .collect();
        for guarded in &mut all_guarded {
            let Some(resources) = &resources else {
                return report.over_limit(guarded.strictest.by, Limit::DeviceResources);
            };
            resources.check_limits(container, guarded, report);
            guarded.has_device = resources.has_device(container, guarded, report);
        }
        guard_privilege(container, &all_guarded, report);
        environment::guard(container, &all_guarded, attributes, report);
        for guarded in &all_guarded {
            guard_mounts(container, guarded.strictest, report);
        }
        annotations::guard_inheritance(container, &inherited, &all_guarded, report);
        if report.is_full() {
            return;
        }
    }
}

fn guard_privilege(container: Container<'_>, all_guarded: &[Guarded<'_>], report: &mut Report) {
    if container.json["securityContext"]["privileged"] != true {
        return;
    }
    let mut guards = all_guarded.iter().flat_map(|guarded| &guarded.guards);
    if let Some(guard) = guards.find(|guard| guard.by.refuses_privileged) {
        let problem = "sets securityContext.privileged=true, and so sees every device of its node";
        report.deny(
            guard.by,
            Issue::in_container("privileged", container, problem).remedy("set it to false"),
        );
    }
}

fn guard_mounts(container: Container<'_>, guard: Guard<'_>, report: &mut Report) {
    let Some(prefix) = guard.row.vendor.device_mounts else {
        return;
    };
    let requests = positions(&container.json["volumeMounts"], |mount| {
        mount_path(mount).join("/").starts_with(prefix)
    });
    if !requests.is_empty() {
        let issue = Issue::in_container("mount", container, format!("has a mount under /{prefix}"));
        let removal = Edit::Drop(container.path(&["volumeMounts"]), requests);
        guard.stop_request(issue.into(), Some(removal), report);
    }
}
