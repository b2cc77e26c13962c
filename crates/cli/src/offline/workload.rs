//! The Pod that an object would create, as a webhook would get it.

use anyhow::{Result, anyhow, ensure};
use k8s_openapi::api::core::v1::PodSpec;
use kube::core::ObjectMeta;
use podusher_engine::{User, canonical_quantity, fill_defaults, is_dns_subdomain, items};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::input::Object;

pub struct Workload {
    pub title: String,
    pub namespace: String,
    pub pod: Value,
    /// The controller that requests the Pod.
    pub creator: Option<User>,
}

/// Checks types, so that `privileged: "true"` is not taken for false. The typed value is not used.
fn check<'a, T: Deserialize<'a>>(value: &'a Value, path: &str) -> Result<()> {
    let checked = serde_path_to_error::deserialize::<_, Option<T>>(value);
    checked
        .map(drop)
        .map_err(|error| anyhow!("{path}.{}: {}", error.path(), error.inner()))
}

pub fn check_metadata(object: &Value) -> Result<()> {
    check::<ObjectMeta>(&object["metadata"], "metadata")
}

impl Workload {
    /// `None` for an object of any other kind.
    pub fn from(object: &Object, namespace: &str) -> Result<Option<Self>> {
        let (json, kind) = (&object.json, object.kind());
        let (pointer, owner, controller) = match (object.group(), kind) {
            ("", "Pod") => ("", "", ""),
            ("apps", "Deployment" | "ReplicaSet") => ("/spec/template", "ReplicaSet", "replicaset"),
            ("apps", "StatefulSet") => ("/spec/template", kind, "statefulset"),
            ("apps", "DaemonSet") => ("/spec/template", kind, "daemon-set"),
            ("batch", "Job") => ("/spec/template", kind, "job"),
            ("batch", "CronJob") => ("/spec/jobTemplate/spec/template", "Job", "job"),
            _ => return Ok(None),
        };
        let template = json.pointer(pointer).unwrap_or(&Value::Null);
        let path = |field: &str| {
            format!("{}.{field}", pointer.replace('/', "."))
                .trim_start_matches('.')
                .to_owned()
        };
        check_metadata(json)?;
        check::<ObjectMeta>(&template["metadata"], &path("metadata"))?;
        check::<PodSpec>(&template["spec"], &path("spec"))?;
        ensure!(
            !items(&template["spec"]["containers"]).is_empty(),
            "{}: is required",
            path("spec.containers")
        );
        check_quantities(&template["spec"], &path("spec"))?;

        let namespace = json["metadata"]["namespace"]
            .as_str()
            .filter(|own| !own.is_empty())
            .unwrap_or(namespace)
            .to_owned();
        ensure!(is_dns_subdomain(&namespace), "metadata.namespace: is not a valid name");
        let name = json["metadata"]["generateName"]
            .as_str()
            .filter(|_| object.name().is_empty())
            .unwrap_or(object.name());
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        pod["metadata"]["namespace"] = namespace.as_str().into();
        if !owner.is_empty() {
            pod["metadata"]["generateName"] = format!("{name}-").into();
            pod["metadata"]["ownerReferences"] = json!([{"apiVersion": format!("{}/v1", object.group()), "kind": owner, "name": name, "uid": "", "controller": true}]);
        }
        fill_defaults(&mut pod);
        let creator = (!owner.is_empty()).then(|| User {
            username: format!("system:serviceaccount:kube-system:{controller}-controller"),
            groups: [
                "system:serviceaccounts",
                "system:serviceaccounts:kube-system",
                "system:authenticated",
            ]
            .map(Into::into)
            .into(),
            ..User::default()
        });
        Ok(Some(Self {
            title: format!("{kind} {namespace}/{name}"),
            namespace,
            pod,
            creator,
        }))
    }
}

fn check_quantities(spec: &Value, path: &str) -> Result<()> {
    for list in ["initContainers", "containers"] {
        for (index, container) in items(&spec[list]).iter().enumerate() {
            for kind in ["limits", "requests"] {
                for (name, amount) in container["resources"][kind].as_object().into_iter().flatten() {
                    ensure!(
                        canonical_quantity(amount).is_some(),
                        "{path}.{list}[{index}].resources.{kind}.{name}: {amount} is not a quantity"
                    );
                }
            }
        }
    }
    Ok(())
}
