//! Kubernetes' own workloads, which other tools can refuse too.

use std::collections::BTreeSet;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Controller {
    pub kind: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
}

pub type Controllers = BTreeSet<&'static Controller>;

static ALL: [Controller; 7] = [
    controller("CronJob", "batch", "cronjobs"),
    controller("DaemonSet", "apps", "daemonsets"),
    controller("Deployment", "apps", "deployments"),
    controller("Job", "batch", "jobs"),
    controller("ReplicaSet", "apps", "replicasets"),
    controller("ReplicationController", "", "replicationcontrollers"),
    controller("StatefulSet", "apps", "statefulsets"),
];

const fn controller(kind: &'static str, group: &'static str, resource: &'static str) -> Controller {
    Controller { kind, group, resource }
}

pub fn select(is_wanted: impl Fn(&Controller) -> bool) -> Controllers {
    ALL.iter().filter(|controller| is_wanted(controller)).collect()
}

impl Controller {
    /// As `workloads.denyOnly` lists it.
    pub fn name(&self) -> String {
        match self.group {
            "" => self.resource.to_owned(),
            group => format!("{}.{group}", self.resource),
        }
    }
}
