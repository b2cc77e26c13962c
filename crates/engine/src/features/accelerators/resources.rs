//! Which resources carry a device, and whether a container has been allocated one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use super::{
    lost_devices,
    runtime::{Exposure, Guard, Runtime},
    schemes,
    settings::{Accelerators, compile_patterns},
    vendors::{self, Delivery},
};
use crate::{
    cel::{self, Budget},
    model::{
        device_count::{count_of, device_count},
        facts::Lookup,
        finding::Limit,
        json::text,
        key_pattern::matches_any,
        names,
        problem::Problems,
        quantity::Quantity,
        regex::Regex,
        review::Origin,
        text::quoted,
    },
    review::{
        attributes::Attributes,
        enabled::Enabled,
        report::{Issue, Report},
    },
    subject::pod::Container,
};

/// DRA's devices arrive by CDI, which no value of a variable hinders.
pub(super) const DRA_CLASSES: &str = "deviceclass.resource.kubernetes.io/";

/// The classes of the drivers for GPUs and their like.
const GPU_CLASSES: [&str; 6] = [
    "gpu.nvidia.com",
    "mig.nvidia.com",
    "vfio.gpu.nvidia.com",
    "gpu.amd.com",
    "gpu.intel.com",
    "gaudi.intel.com",
];

/// These count gigabytes or cores, all on one device.
const PARTS_OF_ONE_DEVICE: [&str; 3] = ["aliyun.com/gpu-mem", "volcano.sh/gpu-memory", "huawei.com/npu-core"];

/// Whether a device plugin could allocate a device for a resource, if some pattern says so.
fn may_carry_device(resource: &str) -> bool {
    // Only an extended resource, which has a domain, comes from a device plugin.
    let is_extended = resource.contains('/') && names::is_qualified_name(resource);
    let is_share = || schemes::ALL.iter().any(|scheme| matches_any(scheme.shares, resource));
    is_extended && !resource.starts_with(DRA_CLASSES) && !is_share()
}

fn limited_resources(container: Container<'_>) -> impl Iterator<Item = &str> {
    container.extended_limits().map(|(resource, _)| resource)
}

/// Which of a Pod's resources carry a device.
pub(super) struct DeviceResources<'a> {
    attributes: &'a Attributes<'a>,
    /// Each pattern is searched once for the whole Pod, however many containers and policies there are.
    by_pattern: BTreeMap<&'a Regex, BTreeSet<&'a str>>,
}

impl<'a> DeviceResources<'a> {
    /// `None` if the containers name too many resources to search.
    pub(super) fn find(
        containers: &[Container<'a>],
        runtimes: &[Runtime<'a>],
        attributes: &'a Attributes<'a>,
    ) -> Option<Self> {
        let mut names: BTreeSet<_> = containers.iter().copied().flat_map(limited_resources).collect();
        names.retain(|name| may_carry_device(name));
        if names.len() > Limit::DeviceResources.most() {
            return None;
        }
        let mut by_pattern = BTreeMap::new();
        if !names.is_empty() {
            let guards = runtimes
                .iter()
                .flat_map(|runtime| runtime.guards.iter().chain(&runtime.peers));
            for pattern in guards.flat_map(|guard| &guard.row.patterns) {
                by_pattern
                    .entry(pattern)
                    .or_insert_with(|| pattern.select(names.iter().copied()).collect());
            }
        }
        Some(Self { attributes, by_pattern })
    }

    fn is_device_to(&self, guard: &Guard<'_>, resource: &str) -> bool {
        let is_matched = |pattern| {
            self.by_pattern
                .get(pattern)
                .is_some_and(|names| names.contains(resource))
        };
        let mut schemes = guard.row.sharing.iter().map(|sharing| sharing.scheme);
        guard.row.patterns.iter().any(is_matched) || schemes.any(|scheme| matches_any(scheme.devices, resource))
    }

    /// Denies a limit that Kubernetes would misread, and one on a scheme's device that no policy knows for one.
    pub(super) fn check_limits(&self, container: Container<'_>, exposure: &Exposure<'_>, report: &mut Report) {
        for (resource, limit) in container.extended_limits() {
            let counting = exposure.guards.iter().find(|guard| self.is_device_to(guard, resource));
            let scheme = exposure.shared_by.iter().find(|scheme| scheme.has_resource(resource));
            if counting.is_none() && scheme.is_none() {
                continue;
            }
            let by = counting.unwrap_or(&exposure.strictest).by;
            if let Err(reason) = device_count(resource, limit) {
                let problem = format!("has a limit on {}, which {reason}", quoted(resource));
                report.deny(
                    by,
                    Issue::in_container("amount", container, problem)
                        .about(resource)
                        .remedy("correct it"),
                );
            } else if let Some(scheme) = scheme.filter(|scheme| matches_any(scheme.devices, resource))
                && !self.is_device(resource, container, exposure)
            {
                // `void` would take away a device that the Pod is charged for.
                let problem = format!("has a limit on {}, whose scheme no policy names", quoted(resource));
                let issue = Issue::in_container("scheme", container, problem).about(resource);
                report.deny(by, issue.remedy(format!("remove the limit. {}", scheme.hint())));
            }
        }
    }

    /// Patterns are pooled. One policy's `void` would otherwise take away the device that another knows.
    fn is_device(&self, resource: &str, container: Container<'_>, exposure: &Exposure<'_>) -> bool {
        let peers = exposure
            .runtime
            .peers
            .iter()
            .filter(|peer| peer.by.covers_container(container));
        exposure
            .guards
            .iter()
            .chain(peers)
            .any(|guard| self.is_device_to(guard, resource))
    }

    /// Whether the runtime's device plugin will set its variable for a container.
    pub(super) fn has_device(&self, container: Container<'_>, exposure: &Exposure<'_>, report: &mut Report) -> bool {
        let resources: Vec<_> = limited_resources(container).collect();
        if resources.is_empty() || container.is_ephemeral() || exposure.runtime.vendor.delivery != Delivery::Variable {
            return false;
        }
        let mut devices = resources.clone();
        devices.retain(|resource| self.is_device(resource, container, exposure));
        if devices.is_empty() {
            lost_devices::warn_of_limits(container, &resources, exposure, self.attributes, report);
            return false;
        }
        match text(&container.pod().spec()["nodeName"]) {
            "" => true,
            node => self.node_has_any(node, &devices, container, exposure, report),
        }
    }

    /// A Pod that names its node skips the scheduler, and the kubelet ignores a resource that the node lacks.
    fn node_has_any(
        &self,
        node_name: &str,
        devices: &[&str],
        container: Container<'_>,
        exposure: &Exposure<'_>,
        report: &mut Report,
    ) -> bool {
        let node = match self.attributes.facts.node(node_name, &mut report.missing) {
            Lookup::Found(node) => Some(node),
            Lookup::Absent => None,
            Lookup::Pending => return true,
            Lookup::Failed(error) => {
                let settings: Vec<_> = exposure.guards.iter().map(|guard| guard.by).collect();
                report.fail(&settings, &error);
                return true;
            }
        };
        let mut has_any = false;
        for &resource in devices {
            let is_real = match (node, self.attributes.request.origin) {
                (None, _) => false,
                // A running Pod keeps its device while the device plugin restarts and the count is zero.
                (Some(node), Origin::Existing) => node.lists(resource),
                (Some(node), Origin::Requested(_) | Origin::Expected(_)) => node.can_allocate(resource),
            };
            if is_real {
                has_any = true;
                continue;
            }
            let problem = format!(
                "has a limit on {}, which node {} cannot allocate",
                quoted(resource),
                quoted(node_name)
            );
            let issue = Issue::in_container("node", container, problem)
                .about(resource)
                .remedy("remove nodeName or the limit")
                .provisional();
            if exposure.strictest.denies_requests() {
                report.deny(exposure.strictest.by, issue);
            } else {
                report.warn(exposure.strictest.by, issue);
            }
        }
        has_any
    }
}

static BUILT_IN: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns: Vec<_> = vendors::ALL.iter().flat_map(|vendor| vendor.resources).collect();
    compile_patterns(&patterns, "", &mut Problems::default())
});

/// How many devices a limit stands for: by every built-in row, whether or not it is on, and by those of a policy's features.
pub(crate) fn count_devices(
    resource: &str,
    limit: Option<Quantity>,
    features: &[Enabled],
    budget: &Budget<'_>,
) -> Result<i64, cel::Error> {
    let own = features.iter().filter_map(Enabled::settings_of);
    if !is_counted(resource, own, budget)? {
        return Ok(0);
    }
    match count_of(resource, limit) {
        Ok(_) if PARTS_OF_ONE_DEVICE.contains(&resource) => Ok(1),
        Ok(count) => Ok(count),
        Err(reason) => Err(cel::Error::NotACount {
            quoted_resource: quoted(resource).into(),
            reason,
        }),
    }
}

fn is_counted<'a>(
    resource: &str,
    own: impl Iterator<Item = &'a Accelerators>,
    budget: &Budget<'_>,
) -> Result<bool, cel::Error> {
    if !may_carry_device(resource) {
        return Ok(resource
            .strip_prefix(DRA_CLASSES)
            .is_some_and(|class| GPU_CLASSES.contains(&class)));
    }
    if PARTS_OF_ONE_DEVICE.contains(&resource)
        || schemes::ALL.iter().any(|scheme| matches_any(scheme.devices, resource))
    {
        return Ok(true);
    }
    let own_patterns = own.flat_map(|settings| &settings.rows).flat_map(|row| &row.patterns);
    for pattern in BUILT_IN.iter().chain(own_patterns) {
        budget.step(Regex::steps_to_search(resource.len(), pattern.size))?;
        if pattern.select(std::iter::once(resource)).next().is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
