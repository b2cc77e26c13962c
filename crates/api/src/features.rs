//! The settings of the built-in features.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DNS_SUBDOMAIN;

/// The built-in features.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Features {
    /// Keeps containers from running privileged or gaining privileges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_context: Option<SecurityContext>,
    /// Keeps containers from using NVIDIA GPUs that were not allocated to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvidia_gpu_env: Option<NvidiaGpuEnv>,
    /// Sends Pods that name no scheduler to one of your choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_scheduler: Option<DefaultScheduler>,
}

/// What to do about a setting. Later variants are stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    /// Leave it.
    Ignore,
    /// Set it to false, with a warning.
    Mutate,
    /// Refuse the Pod.
    Deny,
}

/// Settings of the privilege guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SecurityContext {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// What to do about privileged: true. Deny refuses the Pod; Mutate sets it to false, with a warning.
    pub privileged: Action,
    /// What to do about allowPrivilegeEscalation: true. Deny refuses the Pod; Mutate sets it to false, with a
    /// warning. Both set it to false where it is unset.
    pub allow_privilege_escalation: Action,
}

impl Default for SecurityContext {
    fn default() -> Self {
        Self { enabled: true, privileged: Action::Deny, allow_privilege_escalation: Action::Deny }
    }
}

/// What to do about an `envFrom` that no patch can neutralise. Later variants are stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum EnvFromAction {
    /// Admit the Pod.
    Ignore,
    /// Admit the Pod, with a warning.
    Warn,
    /// Refuse the Pod.
    Deny,
}

/// Settings of the GPU guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NvidiaGpuEnv {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// A container has a GPU when it has a limit above zero on a resource that matches one of these regular
    /// expressions. Any other container gets NVIDIA_VISIBLE_DEVICES=void.
    #[schemars(length(min = 1, max = 32), inner(length(min = 1, max = 256)))]
    pub resource_regex: Vec<String>,
    /// If true, refuse a Pod that asks the runtime for GPUs behind the scheduler's back. If false, remove the
    /// request, with a warning.
    pub prevent_pod_creation: bool,
    /// Accept NVIDIA_VISIBLE_DEVICES=none, which gives the driver and no GPU, beside void.
    pub allow_none: bool,
    /// What to do when a container with a GPU has an envFrom that could set NVIDIA_VISIBLE_DEVICES. No patch can
    /// neutralise that, so only Deny closes this route to other GPUs.
    pub gpu_container_env_from: EnvFromAction,
}

impl Default for NvidiaGpuEnv {
    fn default() -> Self {
        Self {
            enabled: true,
            resource_regex: vec!["^nvidia.com/gpu.*$".into(), "^nvidia.com/mig.*$".into()],
            prevent_pod_creation: true,
            allow_none: false,
            gpu_container_env_from: EnvFromAction::Warn,
        }
    }
}

/// Settings of the scheduler default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DefaultScheduler {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// Replaces a schedulerName that is default-scheduler or empty. Pods stay Pending unless this scheduler runs.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub scheduler_name: String,
}

impl Default for DefaultScheduler {
    fn default() -> Self {
        Self { enabled: true, scheduler_name: "t9k-scheduler".into() }
    }
}
