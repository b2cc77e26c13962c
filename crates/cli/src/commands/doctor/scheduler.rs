//! Whether the schedulers that policies send Pods to exist. A scheduler does not register anywhere, so this looks for
//! its Lease or its Pod.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};
use kube::ResourceExt;
use podusher_engine::text;
use serde::de::DeserializeOwned;

use crate::cluster::{Cluster, StoredPolicy};

/// A scheduler renews its Lease every few seconds.
const MAX_LEASE_AGE: SignedDuration = SignedDuration::from_mins(2);

/// All but Kubernetes' own scheduler.
pub fn named_by(policies: &[StoredPolicy]) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for policy in policies {
        let settings = &policy.spec["features"]["defaultScheduler"];
        if settings["enabled"] == true {
            names.insert(text(&settings["schedulerName"]));
        }
    }
    names.remove("default-scheduler");
    names
}

pub async fn check(cluster: &Cluster, name: &str) -> Result<String> {
    let named = format!("metadata.name={name}");
    if let Some(lease) = find_last(cluster, &named, |lease| is_held(lease, Timestamp::now())).await? {
        return Ok(format!("holds the Lease {lease}"));
    }
    if let Some(pod) = find_last(cluster, "status.phase=Running", |pod| runs_scheduler(pod, name)).await? {
        return Ok(format!("runs as {pod}"));
    }
    bail!("no Lease or running Pod has its name, so Pods that are sent to it may stay Pending")
}

/// Searches what a field selector selects in all namespaces, and returns `namespace/name`.
async fn find_last<K>(cluster: &Cluster, fields: &str, is_wanted: impl Fn(&K) -> bool) -> Result<Option<String>>
where
    K: kube::Resource<DynamicType = ()> + DeserializeOwned,
{
    let mut objects = cluster.stream(&cluster.all::<K>(), fields);
    let mut found = None;
    while let Some(object) = objects.next::<K>().await? {
        if is_wanted(&object) {
            found = Some(format!(
                "{}/{}",
                object.namespace().unwrap_or_default(),
                object.name_any()
            ));
        }
    }
    Ok(found)
}

fn is_held(lease: &Lease, now: Timestamp) -> bool {
    let Some(spec) = &lease.spec else { return false };
    let Some(renewed) = &spec.renew_time else { return false };
    now.duration_since(renewed.0) < MAX_LEASE_AGE
}

fn runs_scheduler(pod: &Pod, scheduler: &str) -> bool {
    let name = pod.name_any();
    if name.starts_with(scheduler) && name.contains("scheduler") {
        return true;
    }
    let Some(container) = pod.spec.as_ref().and_then(|spec| spec.containers.first()) else {
        return false;
    };
    let flag = format!("scheduler-name={scheduler}");
    let mut words = container.command.iter().chain(&container.args).flatten();
    words.any(|word| word.ends_with(&flag))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_scheduler_is_known_by_its_pods_name_or_its_flag() {
        let runs_batch = |name: &str, argument: &str| {
            let pod = json!({"metadata": {"name": name}, "spec": {"containers": [{"args": [argument]}]}});
            runs_scheduler(&serde_json::from_value(pod).unwrap(), "batch")
        };
        assert!(runs_batch("batch-scheduler-0", ""));
        assert!(runs_batch("other", "--scheduler-name=batch"));
        assert!(!runs_batch("batch-job", "--scheduler-name=batch-2"));
    }

    #[test]
    fn a_lease_is_held_for_two_minutes() {
        let lease = serde_json::from_value(json!({"spec": {"renewTime": "2030-01-01T00:00:00.000000Z"}})).unwrap();
        assert!(is_held(&lease, "2030-01-01T00:01:59Z".parse().unwrap()));
        assert!(!is_held(&lease, "2030-01-01T00:02:00Z".parse().unwrap()));
    }
}
