//! The Pod and the policy that every side is given.

use podusher_e2e::ControlPlane;
use serde_json::{Value, json};

/// Three containers make a review of about 8.7 kB.
pub fn pod(containers: usize) -> Value {
    let container = |number: usize| {
        let env: Vec<_> = (0..14)
            .map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("the value of setting {n}")}))
            .collect();
        json!({
            "name": format!("c{number}"), "image": "example/app:1.0", "args": ["--serve", "--verbose"], "env": env,
            "ports": [{"containerPort": 8000 + number}], "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
        })
    };
    let spec = json!({"automountServiceAccountToken": false, "containers": (0..containers).map(container).collect::<Vec<_>>()});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "labels": {"app": "bench"}, "annotations": {"owner": "bench"}}, "spec": spec})
}

/// The usual Pod with an init container, and a volume that each container mounts.
pub fn pod_with_mounts() -> Value {
    let mut pod = pod(3);
    pod["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    pod["spec"]["initContainers"] =
        json!([{"name": "fetch", "image": "example/fetch:1.0", "env": [{"name": "SOURCE", "value": "a model"}]}]);
    for list in ["initContainers", "containers"] {
        for container in pod["spec"][list].as_array_mut().unwrap() {
            container["volumeMounts"] = json!([
                {"name": "data", "mountPath": "/data"},
                {"name": "data", "mountPath": "/models", "subPath": "models", "readOnly": true},
            ]);
        }
    }
    pod
}

/// Both Pods, each with its name and the path under which the canned server has its patch.
pub fn pods() -> [(&'static str, &'static str, Value); 2] {
    [
        ("the plain Pod", "plain", pod(3)),
        ("the Pod with mounts", "init", pod_with_mounts()),
    ]
}

/// Podusher and the peer are given the same text.
pub const VALIDATION: &str = "object.spec.containers.all(c, c.image.startsWith('example/'))";

/// A namespace whose label `side` is its name, and the selector of it.
pub fn side(cluster: &ControlPlane, name: &str) -> Value {
    cluster.namespace(name, &json!({"side": name}));
    json!({"matchLabels": {"side": name}})
}

pub fn policy(selector: &Value) -> Value {
    json!({"match": {"namespaceSelector": selector}, "features": {"securityContext": {}, "nvidiaGpuEnv": {}, "defaultScheduler": {"schedulerName": "batch"}}})
}

/// Runs `each` for every number below `count`, on a few threads.
pub fn many(count: usize, each: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..8 {
            let each = &each;
            scope.spawn(move || (first..count).step_by(8).for_each(each));
        }
    });
}

/// Policies with distinct selectors that match nothing.
pub fn bystanders(cluster: &ControlPlane, count: usize) {
    many(count, |number| {
        cluster.store_policy(
            &format!("other{number}"),
            &policy(&json!({"matchLabels": {"team": number.to_string()}})),
        )
    });
    cluster.await_all_ready();
}
