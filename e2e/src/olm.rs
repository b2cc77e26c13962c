//! Derives the OLM bundle and its catalog from `config/default`.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{documents, items, repository, text};

/// Under OLM v1 this role owns the webhook configurations. OLM v0 leaves it behind, so there its own roles do.
const OWNER_ROLE: &str = "podusher-olm-owner";

pub struct Bundle {
    pub version: String,
    image: String,
    /// The ClusterServiceVersion first.
    pub objects: Vec<Value>,
}

fn read(path: &str) -> Vec<Value> {
    documents(&std::fs::read_to_string(repository(path)).unwrap())
}

impl Bundle {
    pub fn new(version: &str, image: &str) -> Self {
        let files = read("config/default/kustomization.yaml").remove(0)["resources"].take();
        let files = items(&files).iter().map(text).filter(|file| !file.starts_with(".."));
        let mut sources: Vec<_> = files.flat_map(|file| read(&format!("config/default/{file}"))).collect();
        let rules = |kind: &str| -> Vec<_> {
            sources
                .iter()
                .filter(|object| object["kind"] == kind)
                .flat_map(|role| items(&role["rules"]))
                .cloned()
                .collect()
        };
        let (mut cluster_rules, rules) = (rules("ClusterRole"), rules("Role"));
        // OLM chooses the names of its roles, so they are found by label.
        for rule in cluster_rules
            .iter_mut()
            .filter(|rule| rule["resources"] == json!(["clusterroles"]))
        {
            rule.as_object_mut().unwrap().remove("resourceNames");
        }
        let mut deployment = sources
            .iter()
            .find(|object| object["kind"] == "Deployment")
            .unwrap()
            .clone();
        let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
        container["image"] = image.into();
        let mut variables = container["env"].as_array_mut().unwrap().iter_mut();
        variables
            .find(|variable| variable["name"] == "PODUSHER_OWNER_CLUSTER_ROLE")
            .unwrap()["value"] = OWNER_ROLE.into();

        let mut csv = read("config/olm/csv.yaml").remove(0);
        let examples = ["warn-first", "tenants"].map(|name| read(&format!("config/samples/{name}.yaml")).remove(0));
        let icon = ByteString(std::fs::read(repository("config/olm/icon.svg")).unwrap());
        let generated = json!({
            "metadata": {"name": format!("podusher.v{version}"), "annotations": {
                "alm-examples": json!(examples).to_string(), "containerImage": image, "olm.skipRange": format!("<{version}"),
            }},
            "spec": {
                "version": version,
                "icon": [{"mediatype": "image/svg+xml", "base64data": icon}],
                "relatedImages": [{"name": "podusher", "image": image}],
                "install": {"strategy": "deployment", "spec": {
                    "clusterPermissions": [{"serviceAccountName": "podusher", "rules": cluster_rules}],
                    "permissions": [{"serviceAccountName": "podusher", "rules": rules}],
                    "deployments": [{"name": "podusher", "label": deployment["metadata"]["labels"], "spec": deployment["spec"]}],
                }},
            },
        });
        json_patch::merge(&mut csv, &generated);
        let schema = &podusher_api::crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        for part in ["spec", "status"] {
            for descriptor in csv["spec"]["customresourcedefinitions"]["owned"][0][format!("{part}Descriptors")]
                .as_array_mut()
                .unwrap()
            {
                descriptor["description"] = schema[part]["properties"][text(&descriptor["path"])]["description"]
                    .as_str()
                    .unwrap()
                    .into();
            }
        }

        sources.retain(|object| {
            matches!(
                text(&object["kind"]),
                "PodDisruptionBudget" | "PriorityClass" | "Service"
            )
        });
        let owner = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": OWNER_ROLE}});
        let objects = [csv, podusher_api::crd().clone(), owner]
            .into_iter()
            .chain(sources)
            .collect();
        Self {
            version: version.into(),
            image: image.into(),
            objects,
        }
    }

    /// The bundle's files, by their paths.
    pub fn files(&self) -> BTreeMap<String, String> {
        let facts = [
            ("mediatype", "registry+v1"),
            ("manifests", "manifests/"),
            ("metadata", "metadata/"),
            ("package", "podusher"),
            ("channels", "alpha"),
            ("channel.default", "alpha"),
        ];
        let annotations: Value = facts
            .into_iter()
            .map(|(key, value)| (format!("operators.operatorframework.io.bundle.{key}.v1"), value))
            .collect();
        let manifest = |object: &Value| {
            (
                format!("manifests/podusher.{}.yaml", text(&object["kind"]).to_lowercase()),
                podusher_yaml::to_string(object),
            )
        };
        let metadata = (
            "metadata/annotations.yaml".into(),
            podusher_yaml::to_string(&json!({"annotations": annotations})),
        );
        self.objects.iter().map(manifest).chain([metadata]).collect()
    }

    /// A file-based catalog whose channel holds this bundle. With no image for it, the catalog carries its objects.
    pub fn catalog(&self, bundle_image: &str) -> String {
        let (name, csv) = (format!("podusher.v{}", self.version), &self.objects[0]);
        let mut properties = vec![
            json!({"type": "olm.package", "value": {"packageName": "podusher", "version": self.version}}),
            json!({"type": "olm.gvk", "value": {"group": "podusher.dev", "version": "v1alpha1", "kind": "AdmissionPolicy"}}),
        ];
        let carried = if bundle_image.is_empty() {
            &self.objects[..]
        } else {
            &self.objects[..1]
        };
        let encoded = |object: &Value| json!({"type": "olm.bundle.object", "value": {"data": ByteString(object.to_string().into())}});
        properties.extend(carried.iter().map(encoded));
        let entries = [
            json!({"schema": "olm.package", "name": "podusher", "defaultChannel": "alpha", "icon": csv["spec"]["icon"][0]}),
            json!({"schema": "olm.channel", "package": "podusher", "name": "alpha", "entries": [{"name": name, "skipRange": format!("<{}", self.version)}]}),
            json!({"schema": "olm.bundle", "package": "podusher", "name": name, "image": bundle_image, "properties": properties,
                "relatedImages": [{"name": "podusher", "image": self.image}]}),
        ];
        entries.map(|entry| podusher_yaml::to_string(&entry)).join("---\n")
    }
}
