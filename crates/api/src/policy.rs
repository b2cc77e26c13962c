//! The policy, from which the CRD is generated.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    accelerators::Accelerators,
    exemption::{Grants, PolicyExemption},
    features::{DefaultScheduler, NetworkResources, NvidiaGpuEnv, SecurityContext},
    images::Images,
    pod_security::PodSecurity,
    rule::{NamedExpression, Rule},
    selector::LabelSelector,
    status::AdmissionPolicyStatus,
    workloads::Workloads,
};

/// Which Pods the policy covers, and what it does to them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "podusher.dev",
    version = "v1alpha1",
    kind = "AdmissionPolicy",
    plural = "admissionpolicies",
    shortname = "admpol",
    category = "admission",
    status = "AdmissionPolicyStatus",
    doc = "An AdmissionPolicy decides what Pods may do on a shared cluster, and fixes them where it can.",
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Features","type":"string","jsonPath":".status.features"}"#,
    printcolumn = r#"{"name":"Namespaces","type":"integer","jsonPath":".status.matchedNamespaces"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Violations","type":"integer","jsonPath":".status.audit.violations"}"#,
    printcolumn = r#"{"name":"Denied","type":"integer","jsonPath":".status.audit.denied"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Priority","type":"integer","priority":1,"jsonPath":".spec.priority"}"#,
    printcolumn = r#"{"name":"Failure-Policy","type":"string","priority":1,"jsonPath":".spec.failurePolicy"}"#,
    printcolumn = r#"{"name":"Replicas","type":"string","priority":1,"jsonPath":".status.replicas"}"#,
    printcolumn = r#"{"name":"Certificate-Expiry","type":"string","priority":1,"jsonPath":".status.certificateExpiry"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct AdmissionPolicySpec {
    /// Enforce changes and refuses Pods. Warn tells the client what Enforce would have done. Audit only records it.
    pub mode: Mode,
    /// Policies apply from the highest priority down, and then by name. Guards take their strictest setting
    /// whatever the priority.
    #[schemars(range(min = -1_000_000, max = 1_000_000))]
    pub priority: i32,
    /// What happens to a Pod when the policy cannot be evaluated: Fail refuses it and Ignore admits it.
    /// A Warn or Audit policy says that it would.
    pub failure_policy: FailurePolicy,
    /// If true, the policy's mutations, networkResources and defaultScheduler also run before other mutating webhooks,
    /// such as those of Kueue, KAI and service meshes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early: Option<bool>,
    /// If true, the API server itself fixes and admits ordinary Pods while every replica is down, and still refuses the
    /// rest. It needs MutatingAdmissionPolicy. The condition Standby says whether it is in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standby: Option<bool>,
    /// The Pods that the policy covers. If absent, every Pod outside the protected namespaces.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matches: Option<Match>,
    /// The built-in features. One is on when its block is present, unless it says enabled: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
    /// Any values, up to 64 KiB, which expressions read as params.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub params: Option<serde_json::Value>,
    /// Rules of your own, in CEL. Their mutations come before the features.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub rules: Vec<Rule>,
    /// Exceptions to this policy. They lift no other policy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub exemptions: Vec<PolicyExemption>,
    /// What an Exemption object may give. Without this, none counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grants: Option<Grants>,
    /// What the author of a Deployment, a RayJob or the like hears when applying it. If absent, a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workloads: Option<Workloads>,
    /// Where a Pod's author finds help, such as a link. It ends each denial.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub help: Option<String>,
}

/// The built-in features.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Features {
    /// Keeps containers from running privileged or gaining privileges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_context: Option<SecurityContext>,
    /// Holds Pods to the Pod Security Standards, with narrow allowances and fixes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,
    /// Keeps containers from using accelerators that were not allocated to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accelerators: Option<Accelerators>,
    /// Keeps containers from using NVIDIA's GPUs that were not allocated to them. `accelerators` does that and more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvidia_gpu_env: Option<NvidiaGpuEnv>,
    /// Admits images only from some registries, pins them by digest, and checks their signatures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    /// Sends Pods that name no scheduler to one of your choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_scheduler: Option<DefaultScheduler>,
    /// Gives Pods the device resources of the Multus networks that they name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_resources: Option<NetworkResources>,
}

/// How much a policy acts on what it finds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    /// Change and refuse Pods.
    #[default]
    Enforce,
    /// Tell the client, and record it.
    Warn,
    /// Only record it.
    Audit,
}

/// What happens to a Pod when a policy cannot be evaluated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FailurePolicy {
    /// Refuse the Pod.
    #[default]
    Fail,
    /// Admit the Pod.
    Ignore,
}

/// The Pods that a policy covers. Every part that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Match {
    /// Selects namespaces by their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Selects Pods by their labels. A Pod's author chooses those, so this is no boundary for a guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// CEL expressions that must all be true. They read object, oldObject, request and namespaceObject.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub match_conditions: Vec<NamedExpression>,
}
