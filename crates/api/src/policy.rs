//! The parts of a spec that say which Pods a policy covers, and how firmly.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{rule::NamedExpression, selector::LabelSelector};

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
