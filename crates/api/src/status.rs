//! What the operator reports about a policy.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

/// One aspect of the policy's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect, such as Accepted or Ready.
    #[serde(rename = "type")]
    #[schemars(length(max = 316))]
    pub kind: String,
    /// True, False or Unknown.
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    pub status: String,
    /// The cause, as one word for programs.
    #[schemars(length(max = 1024))]
    pub reason: String,
    /// The cause, for people.
    #[schemars(length(max = 4096))]
    pub message: String,
    /// The generation that this condition describes.
    pub observed_generation: i64,
    /// When the status last changed.
    #[schemars(with = "String", length(max = 64), extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
}

/// The state of one exemption.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExemptionStatus {
    /// The exemption's name.
    #[schemars(length(max = 63))]
    pub name: String,
    /// Whether its time has passed.
    pub expired: bool,
    /// How many existing Pods it covers. Absent if it depends on the requester, whom the audit cannot know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<i64>,
}

/// What the audit of existing Pods found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditStatus {
    /// How many unfinished Pods the policy matches.
    pub pods: i64,
    /// How many of them it would change or refuse.
    pub violations: i64,
    /// How many of the violations it would refuse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied: Option<i64>,
    /// How many of the violations it would only change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<i64>,
    /// How many of the violations an exemption by user or group might lift. The audit cannot know who made a Pod.
    pub uncertain: i64,
    /// How many ResourceClaims and their templates would be refused. Absent if there is none.
    #[serde(rename = "deniedClaims", skip_serializing_if = "Option::is_none")]
    pub denied_claims: Option<i64>,
    /// When these counts were first seen. An audit that changes nothing writes nothing.
    #[schemars(with = "String", length(max = 64), extend("format" = "date-time"))]
    pub time: Timestamp,
}
