//! Multus' kind, without Multus.

use serde_json::{Value, json};

use crate::{Api, Reply, pod, text};

impl Api {
    pub fn install_multus_crd(&self) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.install_crd(&json!({
            "metadata": {"name": "network-attachment-definitions.k8s.cni.cncf.io"},
            "spec": {
                "group": "k8s.cni.cncf.io",
                "names": {"kind": "NetworkAttachmentDefinition", "plural": "network-attachment-definitions"},
                "scope": "Namespaced",
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        }));
    }

    pub fn create_network(&self, network: &Value) -> Reply {
        self.post(&networks_in(text(&network["metadata"]["namespace"])), network)
    }
}

pub fn networks_in(namespace: &str) -> String {
    format!("/apis/k8s.cni.cncf.io/v1/namespaces/{namespace}/network-attachment-definitions")
}

pub fn network(namespace: &str, name: &str, resource: &str) -> Value {
    let metadata =
        json!({"namespace": namespace, "name": name, "annotations": {"k8s.v1.cni.cncf.io/resourceName": resource}});
    json!({"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": metadata})
}

pub fn pod_on(networks: &str) -> Value {
    let mut pod = pod("{}");
    pod["metadata"]["annotations"] = json!({"k8s.v1.cni.cncf.io/networks": networks});
    pod
}
