//! The ClusterServiceVersion: `config/olm/csv.yaml`, completed with the Deployment and the roles of `config/default`.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{error::Error, sources};

/// Under OLM v1 this role owns the webhook configurations. OLM v0 leaves it behind, so there its own roles do.
pub const OWNER_ROLE: &str = "podusher-olm-owner";
const OWNER_VARIABLE: &str = "PODUSHER_OWNER_CLUSTER_ROLE";
const BASE: &str = "config/olm/csv.yaml";

/// `installed` holds the objects of `config/default`.
pub fn build(version: &str, image: &str, installed: &[Value]) -> Result<Value, Error> {
    let deployment = deployment(installed, image)?;
    let examples = json!([
        sources::first_object("config/samples/warn-first.yaml")?,
        sources::first_object("config/samples/tenants.yaml")?,
        sources::first_object("config/olm/examples/exemption.yaml")?,
        sources::first_object("config/olm/examples/request.yaml")?,
    ]);
    let icon = ByteString(sources::text("config/olm/icon.svg")?.into_bytes());
    let generated = json!({
        "metadata": {
            "name": format!("podusher.v{version}"),
            "annotations": {
                "alm-examples": examples.to_string(),
                "containerImage": image,
                "olm.skipRange": format!("<{version}"),
            },
        },
        "spec": {
            "version": version,
            "icon": [{"mediatype": "image/svg+xml", "base64data": icon}],
            "relatedImages": [{"name": "podusher", "image": image}],
            "install": {
                "strategy": "deployment",
                "spec": {
                    "clusterPermissions": [{"serviceAccountName": "podusher", "rules": cluster_rules(installed)}],
                    "permissions": [{"serviceAccountName": "podusher", "rules": rules_of("Role", installed)}],
                    "deployments": [{
                        "name": "podusher",
                        "label": deployment["metadata"]["labels"],
                        "spec": deployment["spec"],
                    }],
                },
            },
        },
    });
    let mut csv = sources::first_object(BASE)?;
    json_patch::merge(&mut csv, &generated);
    for (position, crd) in podusher_api::crds().iter().enumerate() {
        describe_fields(&mut csv, position, crd, "spec")?;
        describe_fields(&mut csv, position, crd, "status")?;
    }
    Ok(csv)
}

fn rules_of(kind: &str, installed: &[Value]) -> Vec<Value> {
    let mut all = Vec::new();
    for object in installed {
        if object["kind"] == kind
            && let Some(rules) = object["rules"].as_array()
        {
            all.extend_from_slice(rules);
        }
    }
    all
}

fn cluster_rules(installed: &[Value]) -> Vec<Value> {
    let mut rules = rules_of("ClusterRole", installed);
    for rule in &mut rules {
        // OLM chooses the names of its roles, so they are found by label.
        if rule["resources"] == json!(["clusterroles"])
            && let Some(fields) = rule.as_object_mut()
        {
            fields.remove("resourceNames");
        }
    }
    rules
}

fn deployment(installed: &[Value], image: &str) -> Result<Value, Error> {
    let Some(mut deployment) = installed.iter().find(|object| object["kind"] == "Deployment").cloned() else {
        return Err(Error::missing(sources::DEFAULT, "Deployment"));
    };
    let Some(container) = deployment.pointer_mut("/spec/template/spec/containers/0") else {
        return Err(Error::missing("the Deployment", "container"));
    };
    let Some(owner) = variable_mut(container, OWNER_VARIABLE) else {
        return Err(Error::missing("the Deployment's container", OWNER_VARIABLE));
    };
    owner["value"] = OWNER_ROLE.into();
    container["image"] = image.into();
    Ok(deployment)
}

fn variable_mut<'a>(container: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let variables = container.get_mut("env")?.as_array_mut()?;
    variables.iter_mut().find(|variable| variable["name"] == name)
}

/// Gives each descriptor of `spec` or `status` the description that the CRD has for its field.
fn describe_fields(csv: &mut Value, position: usize, crd: &Value, part: &str) -> Result<(), Error> {
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let pointer = format!("/spec/customresourcedefinitions/owned/{position}/{part}Descriptors");
    let Some(Value::Array(descriptors)) = csv.pointer_mut(&pointer) else {
        return Err(Error::missing(BASE, &pointer));
    };
    for descriptor in descriptors {
        let field = descriptor["path"].as_str().unwrap_or_default();
        let mut described = &schema["properties"][part];
        for step in field.split('.') {
            described = &described["properties"][step];
        }
        let Some(description) = described["description"].as_str() else {
            return Err(Error::missing(
                "the CRD",
                &format!("{part}.{field}, which {BASE} names"),
            ));
        };
        descriptor["description"] = description.into();
    }
    Ok(())
}
