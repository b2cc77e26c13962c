//! The Pod that an object would create, as a webhook would get it.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::PodSpec;
use kube::core::ObjectMeta;
use podusher_engine::{User, canonical_quantity, fill_defaults, is_dns_subdomain, items, text};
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

/// How a kind of workload comes to a Pod.
struct Controller {
    /// The path to the Pod's template.
    template: &'static [&'static str],
    /// The kind that owns the Pod, which for a Deployment or a CronJob is the one in between.
    owner_kind: &'static str,
    /// The ServiceAccount in `kube-system` that requests the Pod.
    account: &'static str,
}

impl Controller {
    fn of(object: &Object) -> Option<Self> {
        const USUAL: &[&str] = &["spec", "template"];
        const IN_JOB: &[&str] = &["spec", "jobTemplate", "spec", "template"];
        let (template, owner_kind, account) = match (object.group(), object.kind()) {
            ("apps", "Deployment" | "ReplicaSet") => (USUAL, "ReplicaSet", "replicaset-controller"),
            ("apps", "StatefulSet") => (USUAL, "StatefulSet", "statefulset-controller"),
            ("apps", "DaemonSet") => (USUAL, "DaemonSet", "daemon-set-controller"),
            ("batch", "Job") => (USUAL, "Job", "job-controller"),
            ("batch", "CronJob") => (IN_JOB, "Job", "job-controller"),
            _ => return None,
        };
        Some(Self {
            template,
            owner_kind,
            account,
        })
    }

    fn user(&self) -> User {
        let groups = [
            "system:serviceaccounts",
            "system:serviceaccounts:kube-system",
            "system:authenticated",
        ];
        User {
            username: format!("system:serviceaccount:kube-system:{}", self.account),
            groups: groups.map(str::to_owned).to_vec(),
            ..User::default()
        }
    }
}

impl Workload {
    /// `None` for an object of any other kind.
    pub fn from(object: &Object, default_namespace: &str) -> Result<Option<Self>> {
        let controller = Controller::of(object);
        let steps = match &controller {
            Some(controller) => controller.template,
            None if object.group().is_empty() && object.kind() == "Pod" => &[],
            None => return Ok(None),
        };
        check_metadata(&object.json)?;
        let template = checked_template(&object.json, steps)?;

        let metadata = &object.json["metadata"];
        let namespace = match text(&metadata["namespace"]) {
            "" => default_namespace,
            own => own,
        };
        ensure!(is_dns_subdomain(namespace), "metadata.namespace: is not a valid name");
        let name = match object.name() {
            "" => text(&metadata["generateName"]),
            name => name,
        };

        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        pod["metadata"]["namespace"] = namespace.into();
        if let Some(controller) = &controller {
            pod["metadata"]["generateName"] = format!("{name}-").into();
            pod["metadata"]["ownerReferences"] = json!([{
                "apiVersion": format!("{}/v1", object.group()),
                "kind": controller.owner_kind,
                "name": name,
                "uid": "",
                "controller": true,
            }]);
        }
        fill_defaults(&mut pod);
        Ok(Some(Self {
            title: format!("{} {namespace}/{name}", object.kind()),
            namespace: namespace.to_owned(),
            pod,
            creator: controller.as_ref().map(Controller::user),
        }))
    }
}

pub fn check_metadata(object: &Value) -> Result<()> {
    check_types::<ObjectMeta>(&object["metadata"], "metadata")
}

/// The Pod or template that `steps` lead to, if the API server could read it.
fn checked_template<'a>(object: &'a Value, steps: &[&str]) -> Result<&'a Value> {
    let mut template = object;
    let mut prefix = String::new();
    for step in steps {
        template = &template[step];
        prefix.push_str(step);
        prefix.push('.');
    }
    let spec = &template["spec"];
    let spec_path = format!("{prefix}spec");
    check_types::<ObjectMeta>(&template["metadata"], &format!("{prefix}metadata"))?;
    check_types::<PodSpec>(spec, &spec_path)?;
    ensure!(
        !items(&spec["containers"]).is_empty(),
        "{spec_path}.containers: is required"
    );
    check_quantities(spec, &spec_path)?;
    Ok(template)
}

/// So that `privileged: "true"` is not taken for false. The typed value is not used.
fn check_types<'a, T: Deserialize<'a>>(value: &'a Value, path: &str) -> Result<()> {
    if let Err(error) = serde_path_to_error::deserialize::<_, Option<T>>(value) {
        bail!("{path}.{}: {}", error.path(), error.inner());
    }
    Ok(())
}

/// The typed check takes any string for a quantity.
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
