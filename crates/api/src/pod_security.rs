//! The settings of the Pod Security Standards.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the guard for the Pod Security Standards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSecurity {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// Baseline keeps a Pod from the node. Restricted also has it run as a user other than root, with no capabilities.
    pub level: SecurityLevel,
    /// The version of the Pod Security Standards.
    pub version: StandardsVersion,
    /// If true, fill in what Restricted needs and the author left unset. Nothing is ever overridden.
    pub fix: bool,
    /// What Pods may have although the level forbids it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Allowances>,
}

impl Default for PodSecurity {
    fn default() -> Self {
        Self {
            enabled: true,
            level: SecurityLevel::Baseline,
            version: StandardsVersion::V1_34,
            fix: true,
            allow: None,
        }
    }
}

/// A level of the Pod Security Standards. Later variants are stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum SecurityLevel {
    /// Stops the known ways to gain privileges.
    Baseline,
    /// Also demands the usual hardening.
    Restricted,
}

/// A version of the Pod Security Standards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum StandardsVersion {
    /// Those of Kubernetes 1.34.
    #[serde(rename = "v1.34")]
    V1_34,
    /// Those of Kubernetes 1.35.
    #[serde(rename = "v1.35")]
    V1_35,
    /// Those of Kubernetes 1.36.
    #[serde(rename = "v1.36")]
    V1_36,
    /// Those of Kubernetes 1.37.
    #[serde(rename = "v1.37")]
    V1_37,
}

/// Narrow exceptions to a level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Allowances {
    /// Capabilities that a container may add, spelt as in a Pod, such as IPC_LOCK.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 63), pattern("^[A-Z][A-Z_]*$")))]
    pub capabilities: Vec<String>,
    /// Folders of the node that a hostPath volume may name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub host_paths: Vec<HostPathAllowance>,
    /// Checks that are left out altogether, by Kubernetes' own names for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("items" = {"type": "string", "enum": CHECKS}))]
    pub checks: Vec<String>,
}

const CHECKS: [&str; 22] = [
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities_baseline",
    "capabilities_restricted",
    "hostIPC",
    "hostNamespaces",
    "hostNetwork",
    "hostPID",
    "hostPathVolumes",
    "hostPorts",
    "hostProbesAndHostLifecycle",
    "privileged",
    "procMount",
    "procMount_restricted",
    "restrictedVolumes",
    "runAsNonRoot",
    "runAsUser",
    "seLinuxOptions",
    "seccompProfile_baseline",
    "seccompProfile_restricted",
    "sysctls",
    "windowsHostProcess",
];

/// A folder of the node, and all that is under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostPathAllowance {
    /// An absolute and clean path, such as /datasets. It matches whole segments, so not /datasets-private.
    #[schemars(length(min = 1, max = 1024))]
    pub path_prefix: String,
    /// If true, every mount of such a volume must have readOnly: true, and is made read-only all the way down.
    /// The volume may not create its path.
    #[serde(default)]
    pub read_only: bool,
}
