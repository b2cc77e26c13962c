//! Whether a container has been allocated a GPU.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bypass, Compiled, pick};
use crate::{
    FactKey,
    facts::Lookup,
    pod::{self, Container},
    quantity, quoted,
    regex::Regex,
    review::{Issue, Report, Review, Setting},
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
fn device_limits(container: Container<'_>) -> impl Iterator<Item = &str> {
    pod::entries(&container.json["resources"]["limits"]).filter_map(|(name, amount)| {
        // Only an extended resource, which has a domain, comes from a device plugin.
        let is_device = name.contains('/') && !NEVER_DEVICES.iter().any(|prefix| name.starts_with(prefix));
        (is_device && quantity::is_positive(amount)).then_some(name)
    })
}

/// For each pattern of the matching policies, the Pod's resources that match it.
///
/// Each pattern is searched once for the whole Pod, however many containers and policies there are.
pub(super) struct GpuResources<'a>(BTreeMap<&'a Regex, BTreeSet<&'a str>>);

impl<'a> GpuResources<'a> {
    pub(super) fn find(review: Review<'a>) -> Self {
        let names: BTreeSet<_> = review.containers().flat_map(device_limits).collect();
        let mut by_pattern = BTreeMap::new();
        if names.is_empty() {
            return Self(by_pattern);
        }
        for matched in review.policies.iter().chain(review.peers) {
            let Some(setting) = pick(&matched.policy.settings) else {
                continue;
            };
            for pattern in &setting.patterns {
                by_pattern
                    .entry(pattern)
                    .or_insert_with(|| pattern.select(names.iter().copied()).collect());
            }
        }
        Self(by_pattern)
    }

    fn is_gpu(&self, resource: &str, settings: &[Setting<'_, Compiled>]) -> bool {
        let mut patterns = settings.iter().flat_map(|(_, setting)| &setting.patterns);
        patterns.any(|pattern| self.0.get(pattern).is_some_and(|names| names.contains(resource)))
    }

    pub(super) fn has_gpu(
        &self,
        review: Review<'_>,
        container: Container<'_>,
        settings: &[Setting<'_, Compiled>],
        bypass: Bypass<'_>,
        report: &mut Report,
    ) -> bool {
        let mut gpus: Vec<_> = device_limits(container).collect();
        if gpus.is_empty() || container.list == pod::EPHEMERAL {
            return false;
        }
        let peers = review.of_peers().for_container(container, pick);
        gpus.retain(|resource| self.is_gpu(resource, settings) || self.is_gpu(resource, &peers));
        let node_name = pod::text(&review.spec()["nodeName"]);
        if gpus.is_empty() || node_name.is_empty() {
            return !gpus.is_empty();
        }

        // The Pod skips the scheduler, and the kubelet ignores a resource that its node lacks.
        let known = review.scene.facts.nodes.get(node_name);
        let node = match report.missing.require(known, || FactKey::Node(node_name.to_owned())) {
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
        let mut has_gpu = false;
        for resource in gpus {
            let has_any = node.and_then(|node| node.allocatable.get(resource));
            if has_any.is_some_and(|has_any| *has_any || already_runs) {
                has_gpu = true;
                continue;
            }
            let problem = format!(
                "has a limit on {}, which node {} cannot allocate",
                quoted(resource),
                quoted(node_name)
            );
            let issue = Issue::new(container, problem, "remove nodeName or the limit");
            if bypass.prevent {
                report.deny(bypass.policy, issue)
            } else {
                report.warn(bypass.policy, issue)
            }
        }
        has_gpu
    }
}
