//! Exemptions as objects of their own, and the requests by which a team asks for one.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    exemption::Terms,
    patterns::{DNS_LABEL, DNS_SUBDOMAIN},
    selector::LabelSelector,
};

/// What is given, to whom, and for how long.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "podusher.dev",
    version = "v1alpha1",
    kind = "Exemption",
    category = "admission",
    status = "ExemptionObjectStatus",
    doc = "An Exemption gives one namespace a narrow exception to one policy, within that policy's grants.",
    printcolumn = r#"{"name":"Policy","type":"string","jsonPath":".spec.policy"}"#,
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.namespace"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expires"}"#,
    printcolumn = r#"{"name":"Needed-By","type":"integer","jsonPath":".status.pods"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","priority":1,"jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.message"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.from) || has(self.allow) || has(self.params)",
    "message": "needs one of from, allow or params",
}]))]
pub struct ExemptionSpec {
    /// The one namespace in which it holds.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: String,
    /// All else, as a request has it.
    #[serde(flatten)]
    pub request: ExemptionRequestSpec,
}

/// What is given, to whom, and for how long.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "podusher.dev",
    version = "v1alpha1",
    kind = "ExemptionRequest",
    namespaced,
    status = "ExemptionRequestStatus",
    doc = "An ExemptionRequest asks an administrator for an Exemption. By itself it changes nothing.",
    printcolumn = r#"{"name":"Policy","type":"string","jsonPath":".spec.policy"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expires"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ExemptionRequestSpec {
    /// The name of the AdmissionPolicy.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub policy: String,
    /// What it gives.
    #[serde(flatten)]
    pub terms: Terms,
    /// Narrows it to Pods with these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// Narrows it to images that match one of these globs, where * is any text and ? one character.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 512)))]
    pub images: Option<Vec<String>>,
    /// Narrows it to Pods that run as one of these ServiceAccounts of the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(min = 1, max = 16),
        inner(length(max = 317), pattern("^([-a-z0-9]+/)?[-.a-z0-9]+$"))
    )]
    pub service_accounts: Option<Vec<String>>,
    /// From this time on, such as 2030-01-01T00:00:00Z, it gives nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 64), extend("format" = "date-time"))]
    pub expires: Option<Timestamp>,
    /// Why it is needed, for whoever reviews it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
}

/// What the operator has made of the Exemption.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExemptionObjectStatus {
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Whether it holds.
    pub state: Option<ExemptionState>,
    /// Why it is void, or which of its parameters a newer Exemption overrides.
    #[schemars(length(max = 4096))]
    pub message: Option<String>,
    /// How many unfinished Pods would be changed or refused without it.
    pub pods: Option<i64>,
    /// Whether the namespace has been told that it is about to expire.
    pub expiry_announced: Option<bool>,
}

/// Whether an Exemption holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExemptionState {
    /// It holds.
    InForce,
    /// Its time has passed.
    Expired,
    /// It gives nothing, and the message says why.
    Void,
}

/// What became of the request. It only informs: an Exemption alone grants anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExemptionRequestStatus {
    /// The generation that was approved or refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The answer.
    pub state: RequestState,
    /// Who answered, and how.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub message: Option<String>,
}

/// The answer to a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RequestState {
    /// There is none yet.
    #[default]
    Pending,
    /// An Exemption was created.
    Approved,
    /// It was turned down.
    Refused,
}
