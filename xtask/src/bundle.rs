//! The OLM bundle.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{catalog::catalog, csv, error::Error, sources};

/// The kinds that go in as they are. OLM makes the Deployment and the roles from the ClusterServiceVersion.
const COPIED_KINDS: [&str; 3] = ["PodDisruptionBudget", "PriorityClass", "Service"];

/// One version of Podusher, as OLM installs it.
pub struct Bundle {
    csv: Value,
    others: Vec<Value>,
}

impl Bundle {
    /// Derives the bundle of the operator's `image` from `config/default`.
    pub fn new(version: &str, image: &str) -> Result<Self, Error> {
        let (for_tenants, installed): (Vec<_>, Vec<_>) =
            sources::default_objects()?.into_iter().partition(is_for_tenants);
        let csv = csv::build(version, image, &installed)?;
        let owner = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": csv::OWNER_ROLE},
        });
        let mut others = podusher_api::crds().to_vec();
        for crd in &mut others {
            // An uninstall under OLM v1 would otherwise delete it, and all of its objects.
            crd["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
        }
        others.push(owner);
        others.extend(for_tenants);
        for object in installed {
            if COPIED_KINDS.contains(&kind(&object)) {
                others.push(object);
            }
        }
        Ok(Self { csv, others })
    }

    /// The bundle's files, by their paths.
    pub fn files(&self) -> BTreeMap<String, String> {
        let metadata = json!({"annotations": {
            "operators.operatorframework.io.bundle.mediatype.v1": "registry+v1",
            "operators.operatorframework.io.bundle.manifests.v1": "manifests/",
            "operators.operatorframework.io.bundle.metadata.v1": "metadata/",
            "operators.operatorframework.io.bundle.package.v1": "podusher",
            "operators.operatorframework.io.bundle.channels.v1": "alpha",
            "operators.operatorframework.io.bundle.channel.default.v1": "alpha",
        }});
        let mut files = BTreeMap::new();
        files.insert(
            "metadata/annotations.yaml".to_owned(),
            podusher_yaml::to_string(&metadata),
        );
        for object in std::iter::once(&self.csv).chain(&self.others) {
            let is_one_of_several = is_for_tenants(object) || kind(object) == "CustomResourceDefinition";
            let name = object["metadata"]["name"].as_str();
            let stem = name.filter(|_| is_one_of_several).unwrap_or("podusher");
            let path = format!("manifests/{stem}.{}.yaml", kind(object).to_lowercase());
            files.insert(path, podusher_yaml::to_string(object));
        }
        files
    }

    /// A file-based catalog whose channel holds this bundle, as [`catalog()`] makes it.
    pub fn catalog(&self, bundle_image: &str) -> String {
        catalog(&self.csv, &self.others, bundle_image)
    }
}

fn kind(object: &Value) -> &str {
    object["kind"].as_str().unwrap_or_default()
}

/// Such a role is not the operator's, so its rules stay out of the ClusterServiceVersion.
fn is_for_tenants(object: &Value) -> bool {
    let mut labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    labels.any(|(key, _)| key.starts_with("rbac.authorization.k8s.io/aggregate-to-"))
}
