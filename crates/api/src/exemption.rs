//! Exceptions to a policy.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{patterns::DNS_LABEL, pod_security::HostPathAllowance, selector::LabelSelector};

/// An exception to a policy. Every condition that is given must hold, and at least one must be beyond a tenant's
/// choice: namespaces, namespaceSelector, serviceAccounts, users or groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.namespaces) || has(self.namespaceSelector) || has(self.serviceAccounts) || has(self.users) || has(self.groups)",
    "message": "needs one of namespaces, namespaceSelector, serviceAccounts, users or groups",
}, {
    "rule": "has(self.from) || has(self.allow) || has(self.params)",
    "message": "needs one of from, allow or params",
}, {
    "rule": "!has(self.namespaceSelector) || self.namespaceSelector.?matchLabels.orValue({}).size() + self.namespaceSelector.?matchExpressions.orValue([]).size() > 0",
    "message": "is empty, so it would select everything",
    "fieldPath": ".namespaceSelector",
}, {
    "rule": "!has(self.podSelector) || self.podSelector.?matchLabels.orValue({}).size() + self.podSelector.?matchExpressions.orValue([]).size() > 0",
    "message": "is empty, so it would select everything",
    "fieldPath": ".podSelector",
}]))]
pub struct PolicyExemption {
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
    /// What it gives.
    #[serde(flatten)]
    pub terms: Terms,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(
    missing_docs,
    reason = "its fields stand among those of its owner, whose description this would replace"
)]
pub struct Terms {
    /// What is lifted: features, rules, single checks such as podSecurity/hostIPC, or "*" for the whole policy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 127)), extend("x-kubernetes-list-type" = "set"))]
    pub from: Vec<String>,
    /// What podSecurity allows besides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Widening>,
    /// Values in place of the policy's parameters of these names. Each keeps its type, and all may take 4 KiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub params: Option<Map<String, Value>>,
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "maxProperties": 32, "x-kubernetes-preserve-unknown-fields": true})
}

/// More capabilities and host paths than podSecurity allows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Widening {
    /// Capabilities that a container may add, spelt as in a Pod, such as IPC_LOCK.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 63), pattern("^[A-Z][A-Z_]*$")))]
    pub capabilities: Vec<String>,
    /// Folders of the node that a hostPath volume may name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub host_paths: Vec<HostPathAllowance>,
}

/// The most that an Exemption object may give. One that goes beyond it in any way is void.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Grants {
    /// What it may lift. A feature or a rule stands for each of its checks too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 127)), extend("x-kubernetes-list-type" = "set"))]
    pub from: Vec<String>,
    /// What it may allow. A folder stands for all that is under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Widening>,
    /// The names of the parameters that it may set. Tenants can read their values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 253)), extend("x-kubernetes-list-type" = "set"))]
    pub params: Vec<String>,
    /// How long after its creation it must expire, such as 30d or 12h. If absent, it need not expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8), pattern("^[1-9][0-9]{0,4}[smhd]$"))]
    pub max_duration: Option<String>,
}
