//! The settings of the built-in features.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::patterns::{DNS_LABEL, DNS_SUBDOMAIN};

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
    /// warning. Both set it to false where it is unset. The capability SYS_ADMIN counts as escalation, unless
    /// podSecurity.allow.capabilities lists it.
    pub allow_privilege_escalation: Action,
}

impl Default for SecurityContext {
    fn default() -> Self {
        Self {
            enabled: true,
            privileged: Action::Deny,
            allow_privilege_escalation: Action::Deny,
        }
    }
}

/// What to do about an `envFrom` that no patch can neutralise. Later variants are stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum EnvFromAction {
    /// Admit the Pod.
    Ignore,
    /// Guard the ConfigMaps and Secrets. Where a policy cannot, as it selects Pods, admit the Pod with a warning.
    Warn,
    /// Guard those, and refuse the Pod too.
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
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.schedulerName) || !self.enabled",
    "message": "is required; name the scheduler that the cluster runs, such as volcano",
    "fieldPath": ".schedulerName",
}]))]
pub struct DefaultScheduler {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// Replaces a schedulerName that is default-scheduler or empty. Pods stay Pending unless this scheduler runs.
    /// It is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub scheduler_name: Option<String>,
}

impl Default for DefaultScheduler {
    fn default() -> Self {
        Self {
            enabled: true,
            scheduler_name: None,
        }
    }
}

/// Settings of the network injector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "they are the API's switches")]
pub struct NetworkResources {
    /// Set to false to turn the feature off and keep its settings.
    pub enabled: bool,
    /// The annotations of a NetworkAttachmentDefinition that name its resource.
    #[schemars(length(min = 1, max = 8), inner(length(min = 1, max = 317)))]
    pub resource_name_keys: Vec<String>,
    /// If true, add one device for each attachment on top of what the Pod asks for. If false, top the Pod up to
    /// that number.
    pub honor_existing_resources: bool,
    /// Mount the Pod's labels and annotations at /etc/podnetinfo when a resource is involved.
    pub downward_api: bool,
    /// Add each container's hugepage requests and limits to /etc/podnetinfo, and set its CONTAINER_NAME.
    pub hugepages_downward_api: bool,
    /// Where Multus looks for a default network that names no namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub default_network_namespace: String,
    /// If true, a Pod may use only the networks of its own namespace, of globalNamespaces, and of the injections that
    /// it asks for.
    pub namespace_isolation: bool,
    /// The namespaces whose networks every Pod may use under namespaceIsolation.
    #[schemars(length(max = 64), inner(length(max = 63), pattern(DNS_LABEL)))]
    pub global_namespaces: Vec<String>,
    /// Annotations that a Pod can ask for with a label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["label"]))]
    pub injections: Vec<Injection>,
}

impl Default for NetworkResources {
    fn default() -> Self {
        Self {
            enabled: true,
            resource_name_keys: vec!["k8s.v1.cni.cncf.io/resourceName".into()],
            honor_existing_resources: false,
            downward_api: true,
            hugepages_downward_api: false,
            default_network_namespace: "kube-system".into(),
            namespace_isolation: true,
            global_namespaces: vec!["default".into()],
            injections: Vec::new(),
        }
    }
}

/// Annotations that a Pod can ask for with a label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Injection {
    /// Applies to a Pod that has this label with the value true, in any case.
    #[schemars(length(min = 1, max = 317))]
    pub label: String,
    /// The annotations to add. The Pod's own win.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 16, "additionalProperties" = {"type": "string", "maxLength": 8192}))]
    pub annotations: std::collections::BTreeMap<String, String>,
}
