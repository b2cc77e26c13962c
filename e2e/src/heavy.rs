//! Inputs that are each within Kubernetes' limits, and that cost a replica as much memory as they can.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::{Api, POLICIES, Reply, pod, policy};

/// No scheduler takes these Pods up, so none of them runs.
fn unscheduled(mut pod: Value, name: String) -> Value {
    pod["metadata"]["name"] = name.into();
    pod["spec"]["schedulerName"] = "none".into();
    pod["spec"]["automountServiceAccountToken"] = false.into();
    pod
}

/// A Pod of 1.4 MB, which is nearly all that etcd stores.
pub fn large_pod(number: usize) -> Value {
    let mut large = pod("{}");
    large["spec"]["containers"][0]["args"] = json!(["a".repeat(1_400_000)]);
    unscheduled(large, format!("large-{number}"))
}

pub fn pod_of_containers(count: usize) -> Value {
    let containers: Value = (0..count)
        .map(|number| json!({"name": format!("c{number}"), "image": "a"}))
        .collect();
    unscheduled(
        json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers}}),
        "many".into(),
    )
}

/// A policy that every Pod passes, after a search with each of `count` large regular expressions.
pub fn regex_policy(count: usize) -> Value {
    let hundred = |first: usize| {
        let searches: Vec<_> = (first..first + 100)
            .map(|number| format!("'a'.matches('.{{200}}{number}')"))
            .collect();
        json!({"expression": format!("![{}].exists(found, found)", searches.join(","))})
    };
    let validations: Value = (0..count).step_by(100).map(hundred).collect();
    json!({"rules": [{"name": "regexes", "validations": validations}]})
}

/// A GraphQL query for one field of every violation, under as many names as one query may hold.
pub fn query_of_aliases() -> Value {
    let mut fields = String::new();
    for number in 0..199 {
        write!(fields, " a{number}: message").unwrap();
    }
    json!({"query": format!("{{ violation {{{fields} }} }}")})
}

impl Api {
    /// Stores 100 `Audit` policies with both guards, for the namespace `default`.
    pub fn store_audit_policies(&self) {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "default"}});
        let features = json!({"securityContext": {}, "nvidiaGpuEnv": {}});
        let spec = json!({"mode": "Audit", "match": {"namespaceSelector": selector}, "features": features});
        for number in 0..100 {
            self.store_policy(&format!("audit-{number}"), &spec);
        }
    }

    /// Creates a policy as a dry run.
    pub fn try_policy(&self, spec: &Value) -> Reply {
        self.post(&format!("{POLICIES}?dryRun=All"), &policy("tried", spec))
    }
}
