//! `accelerators`: keeps containers from using devices that were not allocated to them.
//!
//! A vendor's container runtime gives a container whatever it asks for, by a variable, a mount or an annotation. Its
//! images ask for everything, and a Pod's `env` overrides even the device plugin's allocation. So each container that
//! was allocated no device is made to ask for none, and every other request is stopped.
//!
//! A sharing scheme bends that in two ways. Its own Pods hold something that looks like such a request, which is
//! admitted where it cannot be a forgery. And it keeps its allocations in annotations, which become requests too.
//!
//! A Pod also reaches devices by what it refers to, so its [`claims`] and the [`sources`] of its variables are guarded too.
//!
//! The facts are rows in [`vendors`] and [`schemes`]. What a row cannot say of one scheme is in [`kai`],
//! [`gpu_direct`] and [`imitation`].

mod allocations;
mod annotations;
mod claim_clauses;
mod claims;
mod clauses;
mod env_from;
mod environment;
mod gpu_direct;
mod image_env;
mod imitation;
mod kai;
mod lost_devices;
mod resources;
mod runtime;
mod scheme_entries;
mod schemes;
mod settings;
mod sources;
mod variables;
mod vendors;

pub(crate) use self::resources::count_devices;
pub(super) use self::{claims::CLAIMS, image_env::refused_in_image, settings::Accelerators, sources::SOURCES};
use self::{
    resources::DeviceResources,
    runtime::{Exposure, Guard, Runtime},
};
use super::feature::{Blocks, Compile, Feature, Stage};
use crate::{
    model::{
        finding::Limit, json::positions, key_pattern::KeyPattern, objects::Namespace, problem::Problems, review::Change,
    },
    review::{
        fill::{Fill, NeedsWebhook},
        needs::{Author, Call, Needs, Watched},
        report::{Issue, Report},
        scope::Scope,
        settled::Settled,
    },
    subject::{
        Subject,
        edit::Edit,
        pod::{Container, PodView, mount_path},
    },
};

impl Feature for Accelerators {
    const NAME: &'static str = "accelerators";
    const STAGE: Stage = Stage::Guard;
    const CHECKS: &'static [&'static str] = &[
        "adminAccess",
        "allocation",
        "amount",
        "annotation",
        "claimClass",
        "claimConfig",
        "claimDevices",
        "claimFinalizer",
        "claimForm",
        "claimStatus",
        "claimsPerPod",
        "envFrom",
        "fraction",
        "hidden",
        "inherited",
        "mount",
        "noDevices",
        "node",
        "privileged",
        "scheme",
        "sharedSource",
        "source",
        "twoValues",
        "unmatched",
        "variable",
        "writer",
    ];
    const ANNOTATIONS: &'static [&'static str] = annotations::DOMAINS;
    /// It is the row `nvidia`, with patterns of its own.
    const OTHER_SPELLING: Option<(&'static str, Compile<Self>)> = Some(("nvidiaGpuEnv", compile_nvidia_gpu_env));

    fn compile(features: &Blocks<'_>, problems: &mut Problems) -> Option<Self> {
        let spec = features.accelerators.as_ref()?;
        let leaves_privilege_to_others = features.security_context.as_ref().is_some_and(|spec| spec.enabled)
            || features.pod_security.as_ref().is_some_and(|spec| spec.enabled);
        let settings = Self::from_spec(spec, !leaves_privilege_to_others, features.selects_pods, problems);
        spec.enabled.then_some(settings)
    }

    fn explain(&self) -> String {
        let mut sentences = vec!["A container sees only the devices that it was allocated.".to_owned()];
        for row in &self.rows {
            sentences.push(format!(
                "Ask for {}, and do not set {}.",
                row.vendor.usual_resource, row.variable
            ));
        }
        if let Some(claims) = &self.claims {
            for class in claims.classes.iter().flatten() {
                let most = class
                    .max_devices
                    .map_or("any number".to_owned(), |most| format!("up to {most}"));
                sentences.push(format!("A claim may ask for {most} of {}.", class.name));
            }
            sentences.extend(
                claims
                    .max_per_pod
                    .map(|most| format!("The most claims that a Pod may have is {most}.")),
            );
        }
        sentences.join(" ")
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::guard();
        for sharing in self.all_sharing() {
            for key in sharing.scheme.guarded_annotations() {
                needs.watch(Call::UPDATE, Author::Anyone, Watched::Annotation(KeyPattern(key)));
            }
        }
        for pattern in allocations::all() {
            needs.watch(Call::UPDATE, Author::Tenant, Watched::Annotation(pattern));
        }
        if let Some(limits) = &self.claims {
            for test in claim_clauses::may_break(limits)
                .into_iter()
                .chain([claim_clauses::forges_allocation()])
            {
                needs.watch(Call::referred(CLAIMS.name), Author::Anyone, test);
            }
        }
        if self.guards_sources
            && let Some(test) = sources::may_break(self)
        {
            needs.watch(Call::referred(SOURCES.name), Author::Anyone, test);
        }
        needs
    }

    fn settled(&self) -> Option<Settled> {
        clauses::settled(self)
    }

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        Ok(clauses::fills(self))
    }

    fn imitate_webhooks(&self, subject: &mut Subject<'_>, namespace: &Namespace) -> Vec<&'static str> {
        imitation::imitate_webhooks(self, subject, namespace)
    }

    fn is_written_later(annotation: &str) -> bool {
        allocations::all().any(|pattern| pattern.matches(annotation))
    }

    fn pattern_bytes(&self) -> usize {
        let patterns = self.rows.iter().flat_map(|row| &row.patterns);
        patterns.map(|pattern| pattern.size).sum()
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let runtimes = Runtime::of(scope.deciding(), scope.peers());
        review_containers(pod, scope, &runtimes, report);
        // A debug request cannot change the Pod's annotations.
        if !matches!(scope.attributes.request.change, Change::Debug(_)) {
            let all = runtimes.iter().flat_map(|runtime| &runtime.guards).copied();
            let guards: Vec<_> = all.filter(|guard| guard.by.covers_pod(pod)).collect();
            annotations::check(pod, &guards, report);
            allocations::check(pod, scope.attributes, &guards, report);
            for setting in scope.for_pod(pod) {
                claims::check_pod(pod, setting, report);
            }
        }
    }
}

fn compile_nvidia_gpu_env(features: &Blocks<'_>, problems: &mut Problems) -> Option<Accelerators> {
    let spec = features.nvidia_gpu_env.as_ref()?;
    let settings = Accelerators::from_nvidia_gpu_env(spec, features.selects_pods, problems);
    spec.enabled.then_some(settings)
}

fn review_containers(pod: PodView<'_>, scope: &Scope<'_, Accelerators>, runtimes: &[Runtime<'_>], report: &mut Report) {
    let attributes = scope.attributes;
    let containers = scope.containers(pod);
    let resources = DeviceResources::find(&containers, runtimes, attributes);
    let inherited = match attributes.request.change {
        Change::Debug(stored) => annotations::find_all(PodView::new(stored)),
        Change::Create | Change::Update(_) | Change::Resize(_) => Vec::new(),
    };
    for container in containers {
        let mut exposures: Vec<_> = runtimes
            .iter()
            .filter_map(|runtime| Exposure::new(runtime, container))
            .collect();
        for exposure in &mut exposures {
            let Some(resources) = &resources else {
                return report.over_limit(exposure.strictest.by, Limit::DeviceResources);
            };
            resources.check_limits(container, exposure, report);
            exposure.has_device = resources.has_device(container, exposure, report);
        }
        check_privilege(container, &exposures, report);
        environment::check(container, &exposures, attributes, report);
        for exposure in &exposures {
            check_mounts(container, exposure.strictest, report);
        }
        annotations::check_inheritance(container, &inherited, &exposures, report);
        if report.is_full() {
            return;
        }
    }
}

fn check_privilege(container: Container<'_>, exposures: &[Exposure<'_>], report: &mut Report) {
    if container.json["securityContext"]["privileged"] != true {
        return;
    }
    let mut guards = exposures.iter().flat_map(|exposure| &exposure.guards);
    if let Some(guard) = guards.find(|guard| guard.by.refuses_privileged) {
        let problem = "sets securityContext.privileged=true, and so sees every device of its node";
        report.deny(
            guard.by,
            Issue::in_container("privileged", container, problem).remedy("set it to false"),
        );
    }
}

fn check_mounts(container: Container<'_>, guard: Guard<'_>, report: &mut Report) {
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
