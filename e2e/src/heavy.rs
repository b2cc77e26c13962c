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

/// A policy whose large selector seven exemptions would cut into thousands of pieces.
pub fn policy_in_pieces(values: usize) -> Value {
    let values: Vec<_> = (0..values).map(|number| format!("v{number}")).collect();
    let terms: Value = (0..32)
        .map(|key| json!({"key": format!("k{key}"), "operator": "NotIn", "values": values}))
        .collect();
    let mut exemptions = Vec::new();
    for number in 0..6 {
        let selector = json!({"matchLabels": {format!("label{number}"): "x"}});
        exemptions.push(json!({"name": format!("e{number}"), "from": ["*"], "groups": [format!("g{number}")], "namespaceSelector": selector}));
    }
    let labels: Value = (0..32).map(|key| (format!("m{key}"), "x")).collect();
    exemptions.push(json!({"name": "last", "from": ["*"], "namespaceSelector": {"matchLabels": labels}}));
    json!({"match": {"namespaceSelector": {"matchExpressions": terms}}, "features": {"securityContext": {}}, "exemptions": exemptions})
}

/// An `Audit` policy that uses up its steps on every Pod.
pub fn costly_trial() -> Value {
    let expression =
        "lists.range(1000).all(i, object.spec.containers.all(c, !c.image.matches('^(a|b)+' + string(i % 50) + '$')))";
    json!({"mode": "Audit", "rules": [{"name": "r", "validations": [{"expression": expression}]}]})
}

pub const RAY_CLUSTERS: &str = "/apis/ray.io/v1/namespaces/default/rayclusters";

/// A workload of many templates, of which the last is privileged.
pub fn ray_cluster(templates: usize, variables: usize) -> Value {
    let env: Value = (0..variables)
        .map(|number| json!({"name": format!("E{number}"), "value": "v"}))
        .collect();
    let mut groups = Vec::new();
    for number in 1..=templates {
        let container =
            json!({"name": "main", "image": "app", "env": env, "securityContext": {"privileged": number == templates}});
        groups.push(json!({"groupName": format!("g{number}"), "template": {"spec": {"containers": [container]}}}));
    }
    json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "ray"}, "spec": {"workerGroupSpecs": groups}})
}

impl Api {
    pub fn install_ray_crd(&self) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": "ray.io", "scope": "Namespaced", "names": {"plural": "rayclusters", "kind": "RayCluster"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        let crd = json!({"metadata": {"name": "rayclusters.ray.io"}, "spec": spec});
        self.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd)
            .assert_ok();
        crate::wait("RayClusters to be served", || self.get(RAY_CLUSTERS).is_ok());
    }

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
