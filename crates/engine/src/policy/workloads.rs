//! The kinds of workload whose templates a policy judges.

use std::collections::BTreeSet;

use podusher_api::WorkloadAction;
use serde_json::Value;

use super::Policy;
use crate::{
    model::json::{items, text},
    review::needs::Call,
};

const ALL: &str = "*";

/// By group and resource. A group that is not installed costs nothing.
const BUILT_IN: &[(&str, &str)] = &[
    ("", "replicationcontrollers"),
    ("apps", "daemonsets"),
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("batch", "cronjobs"),
    ("batch", "jobs"),
    // Argo CD and Argo Workflows share this group.
    ("argoproj.io", "cronworkflows"),
    ("argoproj.io", "experiments"),
    ("argoproj.io", "rollouts"),
    ("argoproj.io", "workflows"),
    ("argoproj.io", "workflowtemplates"),
    ("apps.kruise.io", ALL),
    ("batch.volcano.sh", ALL),
    ("disaggregatedset.x-k8s.io", ALL),
    ("flow.volcano.sh", ALL),
    ("grove.io", ALL),
    ("jobset.x-k8s.io", ALL),
    ("keda.sh", "scaledjobs"),
    ("kubeflow.org", ALL),
    ("kubernetes.dask.org", ALL),
    ("leaderworkerset.x-k8s.io", ALL),
    ("mindxdl.gitee.com", ALL),
    ("ray.io", ALL),
    ("serving.knative.dev", ALL),
    ("serving.kserve.io", ALL),
    ("spark.apache.org", ALL),
    ("sparkoperator.k8s.io", ALL),
    ("tekton.dev", ALL),
    ("trainer.kubeflow.org", ALL),
    ("workload.codeflare.dev", ALL),
];

/// Whether every policy counts a resource as a workload.
pub fn is_built_in_workload(group: &str, resource: &str) -> bool {
    is_among(BUILT_IN.iter().copied(), group, resource)
}

/// These kinds take their Pods' templates from a runtime or a preset, and hold at most a patch of them.
pub(crate) const KINDS_WITHOUT_TEMPLATES: [&str; 3] = ["TrainJob", "InferenceService", "LLMInferenceService"];

/// The groups whose workloads hold the templates of those that they make. `v1` stands for the core group.
pub(crate) fn groups_with_templates() -> BTreeSet<&'static str> {
    BUILT_IN
        .iter()
        .map(|(group, _)| if group.is_empty() { "v1" } else { group })
        .collect()
}

/// Whether a workload was made of a template in its controller's own object, which has been judged.
pub fn was_judged_with_its_owner(workload: &Value) -> bool {
    items(&workload["metadata"]["ownerReferences"]).iter().any(|owner| {
        let group = text(&owner["apiVersion"]).split('/').next().unwrap_or_default();
        owner["controller"] == true
            && groups_with_templates().contains(group)
            && !KINDS_WITHOUT_TEMPLATES.contains(&text(&owner["kind"]))
    })
}

fn is_among<'a>(mut list: impl Iterator<Item = (&'a str, &'a str)>, group: &str, resource: &str) -> bool {
    list.any(|listed| listed == (group, resource) || listed == (group, ALL))
}

impl Policy {
    /// The groups and resources that count as its workloads. A resource may be `*`.
    pub fn workload_resources(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.workloads.resources.iter();
        let own = own.map(|listed| (listed.group.as_str(), listed.resource.as_str()));
        BUILT_IN.iter().copied().chain(own)
    }

    /// Whether a resource is among them.
    pub fn lists_workload(&self, group: &str, resource: &str) -> bool {
        is_among(self.workload_resources(), group, resource)
    }

    /// What it does about a workload of one kind.
    pub(crate) fn workload_action(&self, group: &str, resource: &str) -> WorkloadAction {
        if !self.needs.has(Call::WORKLOAD) || !self.lists_workload(group, resource) {
            return WorkloadAction::Ignore;
        }
        let deniable = &self.workloads.deny_only;
        let is_this = |name: &String| name.split_once('.').unwrap_or((name, "")) == (resource, group);
        if deniable.is_empty() || deniable.iter().any(is_this) {
            self.workloads.action
        } else {
            self.workloads.action.min(WorkloadAction::Warn)
        }
    }
}
