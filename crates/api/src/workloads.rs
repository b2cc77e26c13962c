//! What a policy tells the authors of Deployments, RayJobs and the like.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::patterns::DNS_SUBDOMAIN;

/// What happens when a workload is applied whose Pods the policy would refuse or overrule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Workloads {
    /// Warn tells the client. Deny refuses the workload, if the policy is enforced and the denial of its Pods is
    /// certain. Ignore does neither. A workload is never changed.
    pub action: WorkloadAction,
    /// Limits Deny to these resources, such as deployments.apps or replicationcontrollers. The others get Warn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 317), pattern(DNS_SUBDOMAIN)))]
    pub deny_only: Vec<String>,
    /// More kinds of workload than those of Kubernetes and of the common batch, training and serving projects. They
    /// need not be installed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub resources: Vec<WorkloadResource>,
}

/// What to do about a workload. Later variants are stricter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum WorkloadAction {
    /// Say nothing.
    Ignore,
    /// Tell the client.
    #[default]
    Warn,
    /// Refuse it.
    Deny,
}

/// A kind of object that holds templates of Pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadResource {
    /// Its API group, such as example.com.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub group: String,
    /// Its plural name in lower case, such as trainings, or * for all of the group.
    #[schemars(length(max = 63), pattern(r"^(\*|[a-z]([-a-z0-9]*[a-z0-9])?)$"))]
    pub resource: String,
}
