//! Rules in CEL. The field names are those of Kubernetes' own admission policies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::patterns::DNS_LABEL;

/// A rule of your own. Its expressions read object, oldObject, request, namespaceObject, params and variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// Names the rule in messages, and under an exemption's from.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// What the rule asks of a Pod, in plain words. Tenants read it with kubectl podusher explain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub description: Option<String>,
    /// The requests that it sees, whoever makes them. Without this, it sees new Pods, and its validations also judge
    /// each later change by a tenant to a field that they read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4), extend("x-kubernetes-list-type" = "set"))]
    pub operations: Option<Vec<RuleOperation>>,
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

/// A kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RuleOperation {
    /// A new Pod.
    Create,
    /// Any update of a Pod, but not of its status.
    Update,
    /// A change to the resources of a running Pod.
    Resize,
    /// New ephemeral containers, as from kubectl debug.
    Debug,
}

/// A CEL expression with a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamedExpression {
    /// The name.
    #[schemars(length(min = 1, max = 317))]
    pub name: String,
    /// The expression.
    #[schemars(length(min = 1, max = 8192))]
    pub expression: String,
}

/// A change to a new Pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.jsonPatch) == (self.patchType == 'JSONPatch') && has(self.applyConfiguration) != has(self.jsonPatch)",
    "message": "needs the one of applyConfiguration and jsonPatch that patchType names",
}]))]
pub struct Mutation {
    /// Which of the other two fields is set.
    pub patch_type: PatchType,
    /// Gives an Object{...}, which is merged into the Pod. Lists merge by their keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply_configuration: Option<Patch>,
    /// Gives a list of JSONPatch{op, path, value}.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_patch: Option<Patch>,
}

/// The form of a mutation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PatchType {
    /// A partial object.
    ApplyConfiguration,
    /// A list of operations.
    #[serde(rename = "JSONPatch")]
    JsonPatch,
}

/// The expression of a mutation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// The expression, in CEL.
    #[schemars(length(min = 1, max = 8192))]
    pub expression: String,
}

/// Something that must be true of a Pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// The Pod is refused unless this is true.
    #[schemars(length(min = 1, max = 8192))]
    pub expression: String,
    /// What its author is told. Say how to fix the Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub message: Option<String>,
    /// Works the message out. If it fails or gives nothing, message is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 8192))]
    pub message_expression: Option<String>,
    /// Accepted so that Kubernetes' own policies paste in. Every denial has the reason Forbidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub reason: Option<String>,
}
