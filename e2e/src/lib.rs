//! Real clusters for the tests, the demo and the benchmarks. Everything here panics when it fails.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::missing_panics_doc,
    reason = "a harness"
)]
#![allow(missing_docs, reason = "not published")]

mod api;
mod collector;
mod control_plane;
pub mod flood;
pub mod heavy;
mod hooks;
pub mod kyverno;
mod load;
mod multus;
mod operator;
pub mod playground;
mod pod_schema;
mod process;
mod proxy;
mod registry;
mod relay;
pub mod release;
mod server;

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use api::{Api, EXEMPTIONS, MUTATING, POLICIES, Reply, VALIDATING};
pub use collector::Collector;
pub use control_plane::ControlPlane;
pub use hooks::{ANSIBLE, OLD_ANSIBLE};
pub use load::{Load, Tally};
pub use multus::{network, networks_in, pod_on};
pub use operator::{NAMESPACE, Replica};
pub use pod_schema::POD_SCHEMA_FILE;
pub use podusher_engine::{items, text};
pub use process::{Output, Process, binary, free_port, run, tool};
pub use proxy::Proxy;
pub use registry::{PROVENANCE, Registry, digest_of};
pub use relay::{Relay, Treatment};
use serde_json::{Value, json};
pub use server::{Identity, Server};

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Waits until `check` holds.
#[track_caller]
pub fn wait(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, &true, &mut check);
}

/// Waits until `read` gives `expected`.
#[track_caller]
pub fn wait_for<T: Debug + PartialEq<E>, E: Debug + ?Sized>(what: &str, expected: &E, mut read: impl FnMut() -> T) {
    let started = Instant::now();
    loop {
        let seen = read();
        if seen == *expected {
            return;
        }
        assert!(
            started.elapsed() < Duration::from_mins(2),
            "waited in vain for {what}: {seen:?} is not {expected:?}"
        );
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}

/// Reads YAML documents, less the empty ones.
pub fn documents(text: &str) -> Vec<Value> {
    podusher_yaml::parse(text)
        .unwrap()
        .into_iter()
        .filter(|document| !document.is_null())
        .collect()
}

/// Reads one YAML document.
pub fn yaml(text: &str) -> Value {
    documents(text).remove(0)
}

/// One of the files from which the engine's tests generate their input.
pub fn parts(name: &str) -> Value {
    yaml(&std::fs::read_to_string(repository(&format!("crates/engine/tests/parts/{name}.yaml"))).unwrap())
}

/// The `match` of a policy for one namespace.
pub fn only_in(namespace: &str) -> Value {
    json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}})
}

/// A Pod with one container, which has these further fields, given as YAML.
pub fn pod(container: &str) -> Value {
    let mut main = json!({"name": "main", "image": "localhost/workload:1"});
    json_patch::merge(&mut main, &yaml(container));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": {"containers": [main]}})
}

pub fn privileged_pod() -> Value {
    pod("securityContext: {privileged: true}")
}

/// A Deployment of this Pod.
pub fn deployment(name: &str, pod: &Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod["spec"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

pub fn exemption(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "podusher.dev/v1alpha1", "kind": "Exemption", "metadata": {"name": name}, "spec": spec})
}

pub fn policy(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "podusher.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec})
}

/// What the API server sends for the creation of a Pod.
pub fn review(object: &Value) -> Value {
    let request =
        json!({"uid": "1", "kind": {"kind": "Pod"}, "namespace": "default", "operation": "CREATE", "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// Asserts that a text holds all of some words.
#[track_caller]
pub fn says(text: &str, words: &[&str]) {
    assert!(
        words.iter().all(|word| text.contains(word)),
        "expected {words:?} in:\n{text}"
    );
}
