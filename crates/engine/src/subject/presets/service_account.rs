//! What the admission plugin ServiceAccount adds: the volume of a token, and secrets to pull images with.

use serde_json::{Value, json};

use crate::{
    model::json::{fill, items, items_mut, push, text},
    schema::AUTHORED_CONTAINERS,
    subject::controllers::RANDOM_SUFFIX,
};

const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// A tenant can write any number. Real accounts have a few.
const MAX_PULL_SECRETS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct ServiceAccount {
    mounts_token: Option<bool>,
    pull_secrets: Vec<Value>,
}

impl ServiceAccount {
    pub(super) fn new(object: &Value) -> Self {
        let pull_secrets = items(&object["imagePullSecrets"]).iter().take(MAX_PULL_SECRETS);
        Self {
            mounts_token: object["automountServiceAccountToken"].as_bool(),
            pull_secrets: pull_secrets.cloned().collect(),
        }
    }

    pub(super) fn apply(&self, spec: &mut Value) {
        if spec["automountServiceAccountToken"].as_bool().or(self.mounts_token) != Some(false) {
            mount_token(spec);
        }
        if !self.pull_secrets.is_empty() {
            fill(spec, "imagePullSecrets", self.pull_secrets.clone());
        }
    }
}

fn mount_token(spec: &mut Value) {
    let mut names = items(&spec["volumes"]).iter().map(|volume| text(&volume["name"]));
    let existing = names.find(|name| name.starts_with(VOLUME_PREFIX)).map(str::to_owned);
    let name = existing.clone().unwrap_or(format!("{VOLUME_PREFIX}{RANDOM_SUFFIX}"));

    let mut is_used = false;
    for list in AUTHORED_CONTAINERS {
        for container in items_mut(spec, list) {
            let mut mounts = items(&container["volumeMounts"]).iter();
            if !mounts.any(|mount| mount["mountPath"] == MOUNT_PATH) {
                let mount = json!({"name": name, "readOnly": true, "mountPath": MOUNT_PATH});
                push(container, "volumeMounts", mount);
                is_used = true;
            }
        }
    }
    if is_used && existing.is_none() {
        push(spec, "volumes", token_volume(&name));
    }
}

fn token_volume(name: &str) -> Value {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    json!({
        "name": name,
        "projected": {
            "defaultMode": 420,
            "sources": [
                {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
                {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
                {"downwardAPI": {"items": [namespace]}},
            ],
        },
    })
}
