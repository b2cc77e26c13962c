//! How each sharing scheme allocates, as rows of data. `docs/accelerators.md` has the same table.
//!
//! A scheme that serves several vendors has a row for each, under one key. Names of annotations and resources are
//! [`KeyPattern`](crate::KeyPattern)s.

use podusher_api as api;

use super::{
    variables::{Acts, Variable},
    vendors::{ASCEND, ILUVATAR, NVIDIA, Vendor},
};
use crate::model::key_pattern::matches_any;

#[derive(Debug)]
pub(super) struct Scheme {
    /// As a policy spells it.
    pub(super) key: &'static str,
    /// As a message does.
    pub(super) name: &'static str,
    /// The key of the vendor whose devices it shares.
    pub(super) vendor: &'static str,
    /// Its own resources that carry a device.
    pub(super) devices: &'static [&'static str],
    /// Its resources that only count a share. No plugin sets the variable for these, so a container with nothing else
    /// would keep its image's `all`.
    pub(super) shares: &'static [&'static str],
    /// The resource that must stand beside a share.
    pub(super) shares_need: Option<&'static str>,
    /// What its Pods hold that the guard would otherwise refuse.
    pub(super) writes: Writes,
    /// Its scheduler's name, where a Pod of any other could forge that.
    pub(super) scheduler: Option<&'static str>,
    /// The variables that would lift the limits of a share. They are refused in a container that has one.
    pub(super) limits: &'static [Variable],
    /// Whether it holds every container of its vendor to a share, so that a policy which names it refuses those everywhere.
    pub(super) limits_all: bool,
    /// The annotations that say which device a Pod has. Only the writers may set them, on a Pod that exists.
    pub(super) allocations: &'static [&'static str],
    /// The annotations that a new Pod may have, and must then keep as they are.
    pub(super) fixed_annotations: &'static [&'static str],
    /// The ServiceAccounts of its default installation, as `namespace:name`.
    pub(super) writers: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Writes {
    Nothing,
    /// The main variable with this value, which gives no device, in containers that have none.
    Value(&'static str),
    /// The main variable, from a ConfigMap that it fills when it binds the Pod.
    VariableFromConfigMap,
    /// The main variable, from this annotation.
    VariableFromAnnotation(&'static str),
    /// The main variable, from the annotation that has the name of the container's resource.
    VariableFromAnnotationOfResource,
    /// An annotation that gives a sidecar all of the node's GPUs.
    DevicePaths,
}

impl Scheme {
    /// Tells an author whose Pod looks like one of this scheme's what the policy lacks.
    pub(super) fn hint(&self) -> String {
        format!(
            "If the cluster runs {}, the policy needs {{scheme: {}}} under features.accelerators.sharing",
            self.name, self.key
        )
    }

    pub(super) fn guarded_annotations(&self) -> impl Iterator<Item = &'static str> {
        self.allocations.iter().chain(self.fixed_annotations).copied()
    }

    pub(super) fn has_resource(&self, resource: &str) -> bool {
        matches_any(self.devices, resource) || matches_any(self.shares, resource)
    }
}

pub(super) const ALL: [&Scheme; 9] = [
    &KAI,
    &HAMI,
    &HAMI_ON_ASCEND,
    &HAMI_ON_ILUVATAR,
    &VOLCANO,
    &KOORDINATOR,
    &GPUSHARE,
    &ASCEND_VOLCANO,
    &GKE_GPU_DIRECT,
];

/// The rows of a scheme. A test holds that each has one.
pub(super) fn rows_of(scheme: api::Scheme) -> Vec<&'static Scheme> {
    let key = serde_json::json!(scheme);
    ALL.into_iter().filter(|row| key == row.key).collect()
}

/// The schemes that share a vendor's devices.
pub(super) fn serving(vendor: &Vendor) -> impl Iterator<Item = &'static Scheme> {
    ALL.into_iter().filter(|scheme| scheme.vendor == vendor.key)
}

const BLANK: Scheme = Scheme {
    key: "",
    name: "",
    vendor: NVIDIA.key,
    devices: &[],
    shares: &[],
    shares_need: None,
    writes: Writes::Nothing,
    scheduler: None,
    limits: &[],
    limits_all: false,
    allocations: &[],
    fixed_annotations: &[],
    writers: &[],
};

/// A setting of the library that holds a process to its share.
const fn limit(name: &'static str) -> Variable {
    Variable::new(name, Acts::BesideDevices).instead("remove it, and set the share under resources.limits")
}

/// A setting of NVIDIA's toolkit that caps a fraction's memory.
const fn cap(name: &'static str) -> Variable {
    Variable::new(name, Acts::Always).instead("remove it, and set the fraction by KAI's annotations")
}

const KAI: Scheme = Scheme {
    key: "kai",
    name: "KAI",
    writes: Writes::VariableFromConfigMap,
    scheduler: Some("kai-scheduler"),
    limits: &[cap("NVIDIA_GPU_MEMORY_LIMIT"), cap("NVIDIA_GPU_MEMORY_REQUEST")],
    // Under NvFractions a node plugin copies this into the variable, and takes `void` out.
    allocations: &["nvidia.com/container.*.gpus.devices"],
    // Without these the binder would leave the ConfigMap as it found it, or a fraction could grow.
    fixed_annotations: &[
        "gpu-fraction*",
        "gpu-memory",
        "runai/shared-gpu-configmap",
        "nvidia.com/container.*",
    ],
    writers: &["kai-scheduler:binder"],
    ..BLANK
};

/// The library reads this in any case of letters, and `disable` lifts the limit on cores.
const CORE_POLICY: Variable =
    limit("GPU_CORE_UTILIZATION_POLICY").harmless_as(&["", "default", "Default", "DEFAULT", "force", "Force", "FORCE"]);
const OOM_KILLER: Variable = limit("ACTIVE_OOM_KILLER").harmless_as(&["true", "1"]);

pub(super) const HAMI: Scheme = Scheme {
    key: "hami",
    name: "HAMi",
    shares: &["nvidia.com/gpumem*", "nvidia.com/gpucores", "nvidia.com/priority"],
    shares_need: Some("nvidia.com/gpu"),
    writes: Writes::Value("none"),
    limits: &[
        limit("CUDA_DISABLE_CONTROL").harmless_as(&["0", "f", "F", "false", "False", "FALSE"]),
        limit("CUDA_DEVICE_MEMORY_LIMIT*"),
        limit("CUDA_DEVICE_SM_LIMIT*"),
        limit("CUDA_DEVICE_MEMORY_SHARED_CACHE"),
        limit("CUDA_OVERSUBSCRIBE"),
        limit("CUDA_REDIRECT"),
        CORE_POLICY,
        OOM_KILLER,
    ],
    limits_all: true,
    allocations: &[
        "hami.io/vgpu-devices-to-allocate",
        "hami.io/vgpu-devices-allocated",
        "hami.io/vgpu-mig-allocations",
        "hami.io/vgpu-node",
        "hami.io/vgpu-time",
        "hami.io/bind-phase",
        "hami.io/bind-time",
    ],
    writers: &["kube-system:hami-scheduler", "kube-system:hami-device-plugin"],
    ..BLANK
};

const HAMI_ON_ASCEND: Scheme = Scheme {
    key: HAMI.key,
    name: HAMI.name,
    vendor: ASCEND.key,
    shares: &["huawei.com/Ascend*-memory", "huawei.com/Ascend*-core"],
    shares_need: Some(ASCEND.usual_resource),
    writes: Writes::Value(""),
    allocations: &[
        "hami.io/Ascend*-devices-to-allocate",
        "hami.io/Ascend*-devices-allocated",
        "huawei.com/Ascend3*",
        "huawei.com/Ascend9*",
        "hami.io/vgpu-node",
        "hami.io/vgpu-time",
        "hami.io/bind-phase",
        "hami.io/bind-time",
    ],
    writers: &[
        "kube-system:hami-scheduler",
        "kube-system:hami-device-plugin",
        "kube-system:hami-ascend",
    ],
    ..BLANK
};

const HAMI_ON_ILUVATAR: Scheme = Scheme {
    key: HAMI.key,
    name: HAMI.name,
    vendor: ILUVATAR.key,
    shares: &["iluvatar.ai/*.vMem", "iluvatar.ai/*.vCore"],
    shares_need: Some("the model's -vgpu resource"),
    // Each starts with a model's name, which the administrator chooses.
    allocations: &[
        "hami.io/*-devices-to-allocate",
        "hami.io/*-devices-allocated",
        "hami.io/vgpu-node",
        "hami.io/vgpu-time",
        "hami.io/bind-phase",
        "hami.io/bind-time",
    ],
    writers: HAMI.writers,
    ..BLANK
};

const VOLCANO_SCHEDULER: &str = "volcano-system:volcano-scheduler";

const VOLCANO: Scheme = Scheme {
    key: "volcano",
    name: "Volcano's vGPU",
    // The last two are those of its older plugin, which sets the variable too.
    devices: &[
        "volcano.sh/vgpu-number",
        "volcano.sh/gpu-memory",
        "volcano.sh/gpu-number",
    ],
    shares: &["volcano.sh/vgpu-memory*", "volcano.sh/vgpu-cores"],
    shares_need: Some("volcano.sh/vgpu-number"),
    limits: &[
        // Unlike HAMi's, this plugin leaves the library out whatever the value.
        limit("CUDA_DISABLE_CONTROL"),
        limit("CUDA_DEVICE_MEMORY_LIMIT*"),
        limit("CUDA_DEVICE_SM_LIMIT*"),
        limit("CUDA_DEVICE_MEMORY_SHARED_CACHE"),
        limit("CUDA_OVERSUBSCRIBE"),
        limit("CUDA_REDIRECT"),
        CORE_POLICY,
        OOM_KILLER,
    ],
    limits_all: true,
    allocations: &[
        "volcano.sh/devices-to-allocate",
        "volcano.sh/vgpu-ids-new",
        "volcano.sh/vgpu-node",
        "volcano.sh/vgpu-time",
        "volcano.sh/bind-phase",
        "volcano.sh/bind-time",
        "volcano.sh/gpu-index",
        "volcano.sh/predicate-time",
    ],
    writers: &[VOLCANO_SCHEDULER, "kube-system:volcano-device-plugin"],
    ..BLANK
};

const GPU_MINORS: &str = "scheduling.koordinator.sh/gpu-minors";

const KOORDINATOR: Scheme = Scheme {
    key: "koordinator",
    name: "Koordinator",
    // Its node agent sets the variable from the annotation, over `void`.
    shares: &["koordinator.sh/gpu*"],
    writes: Writes::VariableFromAnnotation(GPU_MINORS),
    scheduler: Some("koord-scheduler"),
    allocations: &["scheduling.koordinator.sh/device-allocated", GPU_MINORS],
    writers: &["koordinator-system:koord-scheduler"],
    ..BLANK
};

const GPUSHARE: Scheme = Scheme {
    key: "gpushare",
    name: "gpushare",
    devices: &["aliyun.com/gpu-mem"],
    allocations: &["ALIYUN_COM_GPU_MEM_*"],
    writers: &[
        "kube-system:gpushare-schd-extender",
        "kube-system:gpushare-device-plugin",
    ],
    ..BLANK
};

const ASCEND_VOLCANO: Scheme = Scheme {
    key: "ascendVolcano",
    name: "Ascend's jobs on Volcano",
    vendor: ASCEND.key,
    writes: Writes::VariableFromAnnotationOfResource,
    scheduler: Some("volcano"),
    // Each has the name of a resource. `huawei.com/AscendReal` is the device plugin's own note, and gives nothing.
    allocations: &[
        "huawei.com/Ascend3*",
        "huawei.com/Ascend9*",
        "huawei.com/npu",
        "huawei.com/npu-core",
    ],
    writers: &[VOLCANO_SCHEDULER],
    ..BLANK
};

pub(super) const GKE_GPU_DIRECT: Scheme = Scheme {
    key: "gkeGpuDirect",
    name: "GKE's GPUDirect",
    writes: Writes::DevicePaths,
    ..BLANK
};

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_table_holds_exactly_the_schemes_of_the_crd() {
        let settings = &podusher_api::spec_schema()["properties"]["features"]["properties"]["accelerators"];
        let mut keys = ALL.map(|scheme| scheme.key).to_vec();
        keys.dedup();
        assert_eq!(
            settings["properties"]["sharing"]["items"]["properties"]["scheme"]["enum"],
            json!(keys)
        );
    }
}
