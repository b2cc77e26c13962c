//! Whether a container has been allocated a GPU.

use std::collections::{BTreeMap, BTreeSet};

use super::{GpuSetting, NvidiaGpuEnv};
use crate::{
    model::{
        facts::Lookup,
        finding::Limit,
        json::{entries, text},
        names, quantity,
        regex::Regex,
        request::Origin,
        text::quoted,
    },
    review::{
        report::{Issue, Report},
        scope::Scope,
    },
    subject::pod::{Container, PodView},
};

/// No device plugin sets the variable for these, so a container with nothing else would keep its image's `all`.
const NEVER_DEVICES: [&str; 7] = [
    // HAMi's shares of a GPU, and its priority on one.
    "nvidia.com/gpumem",
    "nvidia.com/gpucores",
    "nvidia.com/priority",
    // Volcano's.
    "volcano.sh/vgpu-memory",
    "volcano.sh/vgpu-cores",
    // Koordinator's node agent sets the variable itself, over `void`.
    "koordinator.sh/gpu",
    // DRA's devices arrive by CDI, which `void` does not hinder.
    "deviceclass.resource.kubernetes.io/",
];

/// The resources of a container that a device plugin could allocate.
fn device_limits(container: Container<'_>) -> Vec<&str> {
    let mut resources = Vec::new();
    for (name, amount) in entries(&container.json["resources"]["limits"]) {
        // Only an extended resource, which has a domain, comes from a device plugin.
        let is_extended = name.contains('/') && names::is_qualified_name(name);
        if is_extended && !NEVER_DEVICES.iter().any(|prefix| name.starts_with(prefix)) && quantity::is_positive(amount)
        {
            resources.push(name);
        }
    }
    resources
}

/// Which of a Pod's resources are GPUs.
pub(super) struct GpuResources<'a> {
    scope: &'a Scope<'a, NvidiaGpuEnv>,
    /// Each pattern is searched once for the whole Pod, however many containers and policies there are.
    by_pattern: BTreeMap<&'a Regex, BTreeSet<&'a str>>,
}

impl<'a> GpuResources<'a> {
    /// `None` if the containers name too many resources to search.
    pub(super) fn find(containers: &[Container<'a>], scope: &'a Scope<'a, NvidiaGpuEnv>) -> Option<Self> {
        let names: BTreeSet<_> = containers.iter().copied().flat_map(device_limits).collect();
        if names.len() > Limit::DeviceResources.most() {
            return None;
        }
        let mut by_pattern = BTreeMap::new();
        if !names.is_empty() {
            for pattern in scope.all().flat_map(|setting| &setting.patterns) {
                by_pattern
                    .entry(pattern)
                    .or_insert_with(|| pattern.select(names.iter().copied()).collect());
            }
        }
        Some(Self { scope, by_pattern })
    }

    fn is_gpu(&self, resource: &str, settings: &[GpuSetting<'_>]) -> bool {
        let mut patterns = settings.iter().flat_map(|setting| &setting.values.patterns);
        patterns.any(|pattern| {
            self.by_pattern
                .get(pattern)
                .is_some_and(|names| names.contains(resource))
        })
    }

    pub(super) fn has_gpu(
        &self,
        pod: PodView<'_>,
        container: Container<'_>,
        settings: &[GpuSetting<'_>],
        by: GpuSetting<'_>,
        report: &mut Report,
    ) -> bool {
        let mut gpus = device_limits(container);
        if gpus.is_empty() || container.is_ephemeral() {
            return false;
        }
        // Patterns are pooled. One policy's `void` would otherwise take away the GPU that another knows.
        let peers = self.scope.peers_for_container(container);
        gpus.retain(|resource| self.is_gpu(resource, settings) || self.is_gpu(resource, &peers));
        let node_name = text(&pod.spec()["nodeName"]);
        if gpus.is_empty() || node_name.is_empty() {
            return !gpus.is_empty();
        }

        // The Pod skips the scheduler, and the kubelet ignores a resource that its node lacks.
        let attributes = self.scope.attributes;
        let node = match attributes.facts.node(node_name, &mut report.missing) {
            Lookup::Found(node) => Some(node),
            Lookup::Absent => None,
            Lookup::Pending => return true,
            Lookup::Failed(error) => {
                report.fail(settings, &error);
                return true;
            }
        };
        let mut has_gpu = false;
        for resource in gpus {
            let is_real = match (node, attributes.request.origin) {
                (None, _) => false,
                // A running Pod keeps its GPU while the device plugin restarts and the count is zero.
                (Some(node), Origin::Existing) => node.lists(resource),
                (Some(node), Origin::Requested(_)) => node.can_allocate(resource),
            };
            if is_real {
                has_gpu = true;
                continue;
            }
            let problem = format!(
                "has a limit on {}, which node {} cannot allocate",
                quoted(resource),
                quoted(node_name)
            );
            let issue = Issue::in_container("node", container, problem)
                .about(resource)
                .remedy("remove nodeName or the limit");
            if by.prevents_creation {
                report.deny(by, issue);
            } else {
                report.warn(by, issue);
            }
        }
        has_gpu
    }
}
