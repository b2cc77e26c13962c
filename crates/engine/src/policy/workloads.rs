//! The kinds of workload whose templates a policy judges.

use podusher_api::WorkloadAction;

use super::Policy;
use crate::review::needs::Call;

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
    ("argoproj.io", "experiments"),
    ("argoproj.io", "rollouts"),
    ("batch.volcano.sh", ALL),
    ("flow.volcano.sh", ALL),
    ("jobset.x-k8s.io", ALL),
    ("kubeflow.org", ALL),
    ("leaderworkerset.x-k8s.io", ALL),
    ("ray.io", ALL),
    ("serving.knative.dev", ALL),
    ("serving.kserve.io", ALL),
    ("spark.apache.org", ALL),
    ("sparkoperator.k8s.io", ALL),
    ("trainer.kubeflow.org", ALL),
    ("workload.codeflare.dev", ALL),
];

/// Whether every policy counts a resource as a workload.
pub fn is_built_in_workload(group: &str, resource: &str) -> bool {
    is_among(BUILT_IN.iter().copied(), group, resource)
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
        if self.needs.has(Call::WORKLOAD) && self.lists_workload(group, resource) {
            self.workloads.action
        } else {
            WorkloadAction::Ignore
        }
    }
}
