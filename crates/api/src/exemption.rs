//! Exceptions to a policy.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{patterns::DNS_LABEL, selector::LabelSelector};

/// An exception to a policy. Every condition that is given must hold, and at least one must be beyond a tenant's
/// choice: namespaces, namespaceSelector, serviceAccounts, users or groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.namespaces) || has(self.namespaceSelector) || has(self.serviceAccounts) || has(self.users) || has(self.groups)",
    "message": "needs one of namespaces, namespaceSelector, serviceAccounts, users or groups",
}, {
    "rule": "!has(self.namespaceSelector) || self.namespaceSelector.?matchLabels.orValue({}).size() + self.namespaceSelector.?matchExpressions.orValue([]).size() > 0",
    "message": "is empty, so it would select everything",
    "fieldPath": ".namespaceSelector",
}, {
    "rule": "!has(self.podSelector) || self.podSelector.?matchLabels.orValue({}).size() + self.podSelector.?matchExpressions.orValue([]).size() > 0",
    "message": "is empty, so it would select everything",
    "fieldPath": ".podSelector",
}]))]
pub struct Exemption {
    /// Names the exemption in status and explanations.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// Why the exemption exists, for whoever reviews it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
    /// From this time on, such as 2030-01-01T00:00:00Z, the exemption lifts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 64), extend("format" = "date-time"))]
    pub expires: Option<Timestamp>,
    /// What is lifted: names of features or rules, or "*" for the whole policy.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 63)), extend("x-kubernetes-list-type" = "set"))]
    pub from: Vec<String>,
    /// The Pod is in one of these namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(max = 63), pattern(DNS_LABEL)))]
    pub namespaces: Option<Vec<String>>,
    /// The Pod's namespace has these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// The Pod runs as one of these ServiceAccounts, each written namespace/name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(min = 1, max = 256),
        inner(length(max = 317), pattern("^[-a-z0-9]+/[-.a-z0-9]+$"))
    )]
    pub service_accounts: Option<Vec<String>>,
    /// The request comes from one of these users. A workload's Pods are requested by its controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 512)))]
    pub users: Option<Vec<String>>,
    /// The request comes from a member of one of these groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 512)))]
    pub groups: Option<Vec<String>>,
    /// Narrows the exemption to Pods with these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// Narrows the exemption to images that match one of these globs, where * is any text and ? one character.
    /// Guards are lifted for the containers that match; anything else only if all of the Pod's containers do.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 512)))]
    pub images: Option<Vec<String>>,
}
