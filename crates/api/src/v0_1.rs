//! The policy in the exact shape that release 0.1.0 gave it. Its successors are in [`v1alpha1`](crate::v1alpha1).
//!
//! These read any stored policy, and pass over the fields that came later. So install [`crd`](crate::crd()), and not
//! the CRD that is derived here.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    exemption::Exemption,
    features::{DefaultScheduler, NetworkResources, NvidiaGpuEnv, SecurityContext},
    patterns::DNS_LABEL,
    policy::{FailurePolicy, Match, Mode},
    rule::{Mutation, NamedExpression, Validation},
    status::{Condition, ExemptionStatus},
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
    /// Warn and Audit policies always act as Ignore.
    pub failure_policy: FailurePolicy,
    /// The Pods that the policy covers. If absent, every Pod outside the protected namespaces.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matches: Option<Match>,
    /// The built-in features. One is on when its block is present, unless it says enabled: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
    /// Rules of your own, in CEL. Their mutations come before the features.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub rules: Vec<Rule>,
    /// Exceptions to this policy. They lift no other policy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub exemptions: Vec<Exemption>,
}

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
    /// Gives Pods the device resources of the Multus networks that they name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_resources: Option<NetworkResources>,
}

/// A rule of your own. Its expressions read object, oldObject, request, namespaceObject and variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// Names the rule in messages, and under an exemption's from.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// The rule applies only if all of these are true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub match_conditions: Vec<NamedExpression>,
    /// Values that later expressions read as variables.NAME. Each may use those before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub variables: Vec<NamedExpression>,
    /// Changes to a new Pod, in order. Run again on their own result, they must change nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub mutations: Vec<Mutation>,
    /// What must be true of the final Pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub validations: Vec<Validation>,
}

/// What the operator has made of the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionPolicyStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Accepted means that the policy compiles. Ready means that a Pod created from now on meets it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The features that are on, and "rules" if there are any, separated by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub features: Option<String>,
    /// How many namespaces the policy covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_namespaces: Option<i64>,
    /// How many of the live replicas have loaded this generation, such as 2/2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub replicas: Option<String>,
    /// When the webhook's certificate expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 64), extend("format" = "date-time"))]
    pub certificate_expiry: Option<Timestamp>,
    /// What the audit of existing Pods found under this generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<AuditStatus>,
    /// The state of each exemption.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub exemptions: Vec<ExemptionStatus>,
}

/// What the audit of existing Pods found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditStatus {
    /// How many unfinished Pods the policy matches.
    pub pods: i64,
    /// How many of them it would change or refuse.
    pub violations: i64,
    /// How many of the violations an exemption by user or group might lift. The audit cannot know who made a Pod.
    pub uncertain: i64,
    /// When these counts were first seen. An audit that changes nothing writes nothing.
    #[schemars(with = "String", length(max = 64), extend("format" = "date-time"))]
    pub time: Timestamp,
}
