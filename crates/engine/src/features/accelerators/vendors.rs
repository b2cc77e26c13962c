//! What each vendor's container runtime reads, as rows of data. `docs/accelerators.md` has the same table.

use podusher_api as api;

use super::variables::{Acts, Variable};

#[derive(Debug)]
pub(super) struct Vendor {
    /// As a policy spells it.
    pub(super) key: &'static str,
    /// Another name under which an exemption lifts this row.
    pub(super) alias: Option<&'static str>,
    /// What messages call one of its devices.
    pub(super) device: &'static str,
    /// The resource that messages tell an author to request.
    pub(super) usual_resource: &'static str,
    /// Regular expressions for the resources that carry a device.
    pub(super) resources: &'static [&'static str],
    /// Administrators rename its resources within this domain, so one that no pattern matches may still be a device.
    pub(super) renamed_within: Option<&'static str>,
    /// The variable by which a container asks the runtime for devices.
    pub(super) variable: &'static str,
    /// The value of it that asks for none.
    pub(super) no_devices: &'static str,
    pub(super) delivery: Delivery,
    /// What else the runtime acts on.
    pub(super) refused: &'static [Variable],
    /// A mount whose path starts with this is a request for devices.
    pub(super) device_mounts: Option<&'static str>,
    /// Ends the `vendor/` or the `vendor/class` of its CDI devices.
    pub(super) cdi_kind: Option<&'static str>,
    /// Whether its runtime takes a CDI name without a kind for one of its own.
    pub(super) has_default_cdi_kind: bool,
}

/// How the device plugin hands over what it has allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delivery {
    /// It sets the variable, which an entry in the Pod would override.
    Variable,
    /// It passes the device nodes. The runtime only adds to those, so every container can be told to add none.
    DeviceNodes,
}

pub(super) const ALL: [&Vendor; 5] = [&NVIDIA, &AMD, &GAUDI, &ASCEND, &ILUVATAR];

/// `None` for a vendor that the API has and this table lacks, which a test rules out.
pub(super) fn find(vendor: api::Vendor) -> Option<&'static Vendor> {
    let key = serde_json::json!(vendor);
    ALL.into_iter().find(|row| key == row.key)
}

/// What a policy's `custom` fills in with its own variable and resources.
pub(super) const CUSTOM: Vendor = Vendor {
    key: "custom",
    alias: None,
    device: "device",
    usual_resource: "a device under resources.limits",
    resources: &[],
    renamed_within: None,
    variable: "",
    no_devices: "",
    delivery: Delivery::Variable,
    refused: &[],
    device_mounts: None,
    cdi_kind: None,
    has_default_cdi_kind: false,
};

const LEAVE_MIG_ALONE: &str = "remove it, as only a node agent may manage or monitor MIG";
const REQUEST_OR_ALLOW: &str =
    "remove it and request those devices, or have the policy list it under features.accelerators.allowEnv";
const SWITCHED_OFF: &[&str] = &["", "disabled"];

pub(super) const NVIDIA: Vendor = Vendor {
    key: "nvidia",
    alias: Some("nvidiaGpuEnv"),
    device: "GPU",
    usual_resource: "nvidia.com/gpu",
    resources: &[r"^nvidia\.com/(gpu(\.shared)?$|mig-)"],
    renamed_within: Some("nvidia.com/"),
    variable: "NVIDIA_VISIBLE_DEVICES",
    no_devices: "void",
    delivery: Delivery::Variable,
    refused: &[
        Variable::new("DOCKER_RESOURCE_GPU", Acts::BesideDevices),
        // A channel decides which workloads on other nodes can share a GPU's memory.
        Variable::new("NVIDIA_IMEX_CHANNELS", Acts::BesideDevices)
            .instead("remove it, and get a channel from the device plugin or a ComputeDomain"),
        Variable::new("NVIDIA_MIG_CONFIG_DEVICES", Acts::BesideDevices).instead(LEAVE_MIG_ALONE),
        Variable::new("NVIDIA_MIG_MONITOR_DEVICES", Acts::BesideDevices).instead(LEAVE_MIG_ALONE),
        // These two give every RDMA or NVSwitch device of the node.
        Variable::new("NVIDIA_MOFED", Acts::BesideDevices)
            .instead(REQUEST_OR_ALLOW)
            .harmless_as(SWITCHED_OFF),
        Variable::new("NVIDIA_NVSWITCH", Acts::BesideDevices)
            .instead(REQUEST_OR_ALLOW)
            .harmless_as(SWITCHED_OFF),
    ],
    // The runtime compares this as a plain prefix, so `...-devicesall` asks for every GPU too.
    device_mounts: Some("var/run/nvidia-container-devices"),
    cdi_kind: Some("nvidia.com/"),
    has_default_cdi_kind: true,
};

const AMD: Vendor = Vendor {
    key: "amd",
    device: "AMD GPU",
    usual_resource: "amd.com/gpu",
    resources: &[r"^amd\.com/(gpu|[a-z]px_nps[0-9]+)$"],
    variable: "AMD_VISIBLE_DEVICES",
    no_devices: "none",
    delivery: Delivery::DeviceNodes,
    // The last of these and the main variable wins.
    refused: &[Variable::new("DOCKER_RESOURCE_*", Acts::Always)],
    cdi_kind: Some("amd.com/"),
    ..CUSTOM
};

const GAUDI: Vendor = Vendor {
    key: "gaudi",
    device: "Gaudi",
    usual_resource: "habana.ai/gaudi",
    resources: &[r"^habana\.ai/gaudi$"],
    variable: "HABANA_VISIBLE_DEVICES",
    // In the runtime's legacy mode, `void` means every device.
    no_devices: "none",
    // The first variable whose name starts so wins.
    refused: &[Variable::new("HABANA_VISIBLE_DEVICES*", Acts::Always)],
    cdi_kind: Some("intel.com/gaudi"),
    ..CUSTOM
};

pub(super) const ASCEND: Vendor = Vendor {
    key: "ascend",
    device: "Ascend NPU",
    usual_resource: "a huawei.com/Ascend resource",
    // A model, perhaps with a slice such as `-2c.1cpu` or a card such as `-VPro`. HAMi's `-memory` is neither.
    resources: &[r"^huawei\.com/(Ascend[0-9][0-9A-Za-z]*(-[0-9A-Z][0-9A-Za-z.]*)?|npu|npu-core)$"],
    variable: "ASCEND_VISIBLE_DEVICES",
    // With `none` the container fails to start.
    no_devices: "void",
    refused: &[
        // At any value, it mounts the sockets of the node's container engines.
        Variable::new("MOUNT_BY_RUNTIME_FOR_DP", Acts::Always)
            .instead("remove it, as it is only for the device plugin"),
        Variable::new("ASCEND_VNPU_SPECS", Acts::BesideDevices).instead("remove it and request a slice instead"),
    ],
    cdi_kind: Some("ascend.com/"),
    ..CUSTOM
};

pub(super) const ILUVATAR: Vendor = Vendor {
    key: "iluvatar",
    device: "Iluvatar GPU",
    usual_resource: "iluvatar.com/gpu",
    resources: &[r"^iluvatar\.(com/gpu|ai/[-0-9A-Za-z]+-vgpu)$"],
    variable: "IX_VISIBLE_DEVICES",
    no_devices: "void",
    cdi_kind: Some("iluvatar.com/"),
    ..CUSTOM
};

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_table_holds_exactly_the_vendors_of_the_crd() {
        let settings = &podusher_api::spec_schema()["properties"]["features"]["properties"]["accelerators"];
        assert_eq!(
            settings["properties"]["vendors"]["items"]["enum"],
            json!(ALL.map(|vendor| vendor.key))
        );
    }
}
