//! What Kubernetes' controllers add when they make a Pod of a template. A test compares this with the real ones.
//!
//! It is always a workload's first Pod. What a controller would draw at random has a placeholder.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    model::{
        json::{fill, insert, items, items_mut, push, text},
        user::User,
    },
    schema::AUTHORED_CONTAINERS,
};

/// Stands for the end of a generated name.
pub(crate) const RANDOM_SUFFIX: &str = "xxxxx";
/// Stands for the hash of a template, and for the minute of a CronJob's run.
const HASH: &str = "xxxxxxxx";
const UID: &str = "00000000-0000-0000-0000-000000000000";
const NODE: &str = "node";

const JOB_DOMAIN: &str = "batch.kubernetes.io";
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Controller {
    /// The object is a Pod itself.
    None,
    Replication,
    ReplicaSet,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    /// The controller of a custom kind, of which nothing is known.
    Custom,
}

impl Controller {
    pub(super) fn of(workload: &Value) -> Self {
        let group = text(&workload["apiVersion"])
            .split_once('/')
            .map_or("", |(group, _)| group);
        match (group, text(&workload["kind"])) {
            ("", "Pod") => Self::None,
            ("", "ReplicationController") => Self::Replication,
            ("apps", "ReplicaSet") => Self::ReplicaSet,
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            ("batch", "CronJob") => Self::CronJob,
            _ => Self::Custom,
        }
    }

    /// Where the workload must have its Pod's spec.
    pub(super) fn spec_path(self) -> Option<&'static str> {
        match self {
            Self::None => Some("spec"),
            Self::CronJob => Some("spec.jobTemplate.spec.template.spec"),
            Self::Custom => None,
            _ => Some("spec.template.spec"),
        }
    }

    /// Who requests the Pod, where each controller has an account of its own, as is usual.
    pub(super) fn user(self) -> Option<User> {
        let account = match self {
            Self::Replication => "replication-controller",
            Self::ReplicaSet | Self::Deployment => "replicaset-controller",
            Self::StatefulSet => "statefulset-controller",
            Self::DaemonSet => "daemon-set-controller",
            Self::Job | Self::CronJob => "job-controller",
            Self::None | Self::Custom => return None,
        };
        let groups = [
            "system:serviceaccounts",
            "system:serviceaccounts:kube-system",
            "system:authenticated",
        ];
        Some(User {
            username: format!("system:serviceaccount:kube-system:{account}"),
            groups: groups.map(str::to_owned).to_vec(),
            ..User::default()
        })
    }

    /// `pod` has the template's metadata and spec, and both are objects.
    pub(super) fn complete(self, pod: &mut Value, workload: &Value) {
        let name = name_of(workload);
        let uid = workload["metadata"]["uid"].as_str().unwrap_or(UID);
        let kind = text(&workload["kind"]);
        let owned_by = |pod: &mut Value, kind, name: &str, uid| {
            set_owner(pod, text(&workload["apiVersion"]), kind, name, uid);
        };
        match self {
            Self::None => {}
            Self::Replication | Self::ReplicaSet => owned_by(pod, kind, &name, uid),
            Self::Deployment => {
                owned_by(pod, "ReplicaSet", &format!("{name}-{HASH}"), UID);
                label(pod, "pod-template-hash", HASH);
            }
            Self::StatefulSet => {
                owned_by(pod, kind, &name, uid);
                complete_for_stateful_set(pod, &name, &workload["spec"]);
            }
            Self::DaemonSet => {
                owned_by(pod, kind, &name, uid);
                complete_for_daemon_set(pod);
            }
            Self::Job => {
                owned_by(pod, kind, &name, uid);
                complete_for_job(pod, &name, uid, &workload["spec"]);
            }
            Self::CronJob => {
                let job = format!("{name}-{HASH}");
                owned_by(pod, "Job", &job, UID);
                complete_for_job(pod, &job, UID, &workload["spec"]["jobTemplate"]["spec"]);
            }
            Self::Custom => {
                owned_by(pod, kind, &name, uid);
                name_containers(pod);
            }
        }
    }
}

fn name_of(workload: &Value) -> String {
    match text(&workload["metadata"]["name"]) {
        "" => format!("{}{RANDOM_SUFFIX}", text(&workload["metadata"]["generateName"])),
        name => name.to_owned(),
    }
}

fn label(pod: &mut Value, key: &str, value: &str) {
    insert(&mut pod["metadata"], "labels", key, value);
}

fn set_owner(pod: &mut Value, api_version: &str, kind: &str, name: &str, uid: &str) {
    pod["metadata"]["generateName"] = format!("{name}-").into();
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": api_version,
        "kind": kind,
        "name": name,
        "uid": uid,
        "controller": true,
        "blockOwnerDeletion": true,
    }]);
}

fn complete_for_stateful_set(pod: &mut Value, set: &str, set_spec: &Value) {
    let ordinal = set_spec["ordinals"]["start"].as_i64().unwrap_or_default();
    let name = format!("{set}-{ordinal}");
    pod["metadata"]["name"] = name.as_str().into();
    label(pod, "statefulset.kubernetes.io/pod-name", &name);
    label(pod, "apps.kubernetes.io/pod-index", &ordinal.to_string());
    label(pod, "controller-revision-hash", &format!("{set}-{HASH}"));

    let spec = &mut pod["spec"];
    spec["hostname"] = name.as_str().into();
    spec["subdomain"] = set_spec["serviceName"].clone();
    let claims = items(&set_spec["volumeClaimTemplates"]).iter();
    let claims: BTreeSet<_> = claims.map(|claim| text(&claim["metadata"]["name"])).collect();
    let mut volumes = Vec::new();
    for claim in &claims {
        volumes.push(json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}")}}));
    }
    for volume in items(&spec["volumes"]) {
        if !claims.contains(text(&volume["name"])) {
            volumes.push(volume.clone());
        }
    }
    spec["volumes"] = volumes.into();
}

fn complete_for_daemon_set(pod: &mut Value) {
    label(pod, "controller-revision-hash", HASH);
    label(pod, "pod-template-generation", "1");

    let spec = &mut pod["spec"];
    for condition in ["not-ready", "unreachable"] {
        tolerate(spec, condition, "NoExecute");
    }
    for condition in ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"] {
        tolerate(spec, condition, "NoSchedule");
    }
    if spec["hostNetwork"] == true {
        tolerate(spec, "network-unavailable", "NoSchedule");
    }
    let on_its_node = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [NODE]}]});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_its_node]}});
    json_patch::merge(spec, &json!({"affinity": {"nodeAffinity": required}}));
}

/// For ever, even if the template has the same toleration with a time limit.
fn tolerate(spec: &mut Value, condition: &str, effect: &str) {
    let wanted = json!({"key": format!("node.kubernetes.io/{condition}"), "operator": "Exists", "effect": effect});
    let is_same = |own: &&mut Value| {
        ["key", "operator", "effect"]
            .iter()
            .all(|field| own[field] == wanted[field])
    };
    match items_mut(spec, "tolerations").iter_mut().find(is_same) {
        Some(own) => *own = wanted,
        None => push(spec, "tolerations", wanted),
    }
}

fn complete_for_job(pod: &mut Value, job: &str, uid: &str, job_spec: &Value) {
    if job_spec["manualSelector"] != true {
        for (key, value) in [("job-name", job), ("controller-uid", uid)] {
            label(pod, key, value);
            label(pod, &format!("{JOB_DOMAIN}/{key}"), value);
        }
    }
    push(
        &mut pod["metadata"],
        "finalizers",
        format!("{JOB_DOMAIN}/job-tracking").into(),
    );
    if job_spec["completionMode"] != "Indexed" {
        return;
    }

    pod["metadata"]["generateName"] = format!("{job}-0-").into();
    label(pod, COMPLETION_INDEX, "0");
    insert(&mut pod["metadata"], "annotations", COMPLETION_INDEX, "0");
    if !job_spec["backoffLimitPerIndex"].is_null() {
        let key = format!("{JOB_DOMAIN}/job-index-failure-count");
        insert(&mut pod["metadata"], "annotations", &key, "0");
    }
    pod["spec"]["hostname"] = format!("{job}-0").into();
    let source = json!({"fieldRef": {"fieldPath": format!("metadata.labels['{COMPLETION_INDEX}']")}});
    let variable = json!({"name": "JOB_COMPLETION_INDEX", "valueFrom": source});
    for list in AUTHORED_CONTAINERS {
        for container in items_mut(&mut pod["spec"], list) {
            if items(&container["env"])
                .iter()
                .all(|own| own["name"] != variable["name"])
            {
                push(container, "env", variable.clone());
            }
        }
    }
}

/// Knative and others let a template leave the names out.
fn name_containers(pod: &mut Value) {
    for (index, container) in items_mut(&mut pod["spec"], "containers").iter_mut().enumerate() {
        fill(container, "name", format!("container-{index}"));
    }
}
