//! The policy and its spec.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    exemption::Exemption,
    features::Features,
    rule::{NamedExpression, Rule},
    selector::LabelSelector,
    status::AdmissionPolicyStatus,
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
