//! The settings of the accelerator guard.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    claims::Claims,
    features::EnvFromAction,
    patterns::{DNS_LABEL, DNS_SUBDOMAIN},
};

/// Settings of the accelerator guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Accelerators {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// The vendors whose container runtimes are guarded.
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "set"))]
    pub vendors: Vec<Vendor>,
    /// What to do about a request for devices that goes round the scheduler. Deny refuses the Pod; Remove takes the
    /// request out, with a warning.
    pub requests: RequestAction,
    /// An envFrom can set a refused variable. Under Warn, ConfigMaps and Secrets may not hold one, and an envFrom
    /// passes unless its prefix leads to one. Deny also refuses any envFrom that could set one. Ignore does neither.
    pub env_from: EnvFromAction,
    /// Refused variables to let through, such as NVIDIA_MOFED. A vendor's main variable cannot be among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 256)), extend("x-kubernetes-list-type" = "set"))]
    pub allow_env: Vec<String>,
    /// By vendor, regular expressions for more resources that carry a device, such as a renamed GPU.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16, "additionalProperties" = {
        "type": "array", "maxItems": 32, "items": {"type": "string", "minLength": 1, "maxLength": 256},
    }))]
    pub resource_regex: BTreeMap<String, Vec<String>>,
    /// The sharing schemes that the cluster runs. Their own Pods are admitted, and forgeries of them refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["scheme"]))]
    pub sharing: Vec<Sharing>,
    /// More vendors, whose runtimes read one variable that their device plugins set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub custom: Vec<CustomVendor>,
    /// Limits on ResourceClaims. Without them, only adminAccess and the forging of an allocation are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<Claims>,
}

impl Default for Accelerators {
    fn default() -> Self {
        Self {
            enabled: true,
            vendors: vec![Vendor::Nvidia],
            requests: RequestAction::Deny,
            env_from: EnvFromAction::Warn,
            allow_env: Vec::new(),
            resource_regex: BTreeMap::new(),
            sharing: Vec::new(),
            custom: Vec::new(),
            claims: None,
        }
    }
}

/// A maker of accelerators whose container runtime is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Vendor {
    /// NVIDIA's GPUs.
    Nvidia,
    /// AMD's GPUs.
    Amd,
    /// Intel's Gaudi.
    Gaudi,
    /// Huawei's Ascend.
    Ascend,
    /// Iluvatar's GPUs.
    Iluvatar,
}

/// What to do about a request for devices that goes round the scheduler. Later variants are stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum RequestAction {
    /// Take it out, with a warning.
    Remove,
    /// Refuse the Pod.
    Deny,
}

/// A sharing scheme that the cluster runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sharing {
    /// Which one. Its vendor must be among vendors.
    pub scheme: Scheme,
    /// For kai, koordinator and ascendVolcano: the name of its scheduler, if that is not kai-scheduler,
    /// koord-scheduler or volcano.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub scheduler_name: Option<String>,
    /// The users who may write its allocations into a Pod's annotations, each such as
    /// system:serviceaccount:kube-system:hami-scheduler. They replace those of the scheme's default installation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 512)))]
    pub writers: Option<Vec<String>>,
}

/// A way of sharing accelerators between Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Scheme {
    /// KAI's fractions of a GPU.
    Kai,
    /// HAMi's shares of an NVIDIA, Ascend or Iluvatar device.
    Hami,
    /// Volcano's virtual GPUs.
    Volcano,
    /// Koordinator's shares of a GPU.
    Koordinator,
    /// Alibaba Cloud's gpushare.
    Gpushare,
    /// Ascend's devices, allocated by Volcano.
    AscendVolcano,
    /// The sidecar of GKE's GPUDirect.
    GkeGpuDirect,
}

/// A vendor whose runtime works as NVIDIA's does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomVendor {
    /// Names the vendor in messages.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// A container has a device when it has a limit above zero on a resource that matches one of these.
    #[schemars(length(min = 1, max = 8), inner(length(min = 1, max = 256)))]
    pub resource_regex: Vec<String>,
    /// The variable by which a container asks the runtime for devices.
    #[schemars(length(max = 128), pattern("^[A-Za-z_][A-Za-z0-9_]*$"))]
    pub variable: String,
    /// The value of that variable for which the runtime gives no device, such as void or none.
    #[schemars(length(max = 63), pattern("^[-_.A-Za-z0-9]+$"))]
    pub no_devices: String,
}
