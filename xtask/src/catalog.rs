//! The file-based catalog that offers a bundle to OLM.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

/// A catalog whose channel holds one bundle. With no image for that, the catalog carries all of its objects.
pub fn catalog(csv: &Value, others: &[Value], bundle_image: &str) -> String {
    let name = &csv["metadata"]["name"];
    let spec = &csv["spec"];
    let mut properties =
        vec![json!({"type": "olm.package", "value": {"packageName": "podusher", "version": spec["version"]}})];
    for crd in podusher_api::crds() {
        let value = json!({"group": "podusher.dev", "version": "v1alpha1", "kind": crd["spec"]["names"]["kind"]});
        properties.push(json!({"type": "olm.gvk", "value": value}));
    }
    properties.push(object_property(csv));
    if bundle_image.is_empty() {
        properties.extend(others.iter().map(object_property));
    }

    let package = json!({
        "schema": "olm.package",
        "name": "podusher",
        "defaultChannel": "alpha",
        "icon": spec["icon"][0],
    });
    let mut entry = json!({"name": name, "skipRange": csv["metadata"]["annotations"]["olm.skipRange"]});
    if let Some(replaced) = spec.get("replaces") {
        entry["replaces"] = replaced.clone();
    }
    let channel = json!({"schema": "olm.channel", "package": "podusher", "name": "alpha", "entries": [entry]});
    let bundle = json!({
        "schema": "olm.bundle",
        "package": "podusher",
        "name": name,
        "image": bundle_image,
        "properties": properties,
        "relatedImages": spec["relatedImages"],
    });
    [&package, &channel, &bundle]
        .map(podusher_yaml::to_string)
        .join("---\n")
}

fn object_property(object: &Value) -> Value {
    let data = ByteString(object.to_string().into_bytes());
    json!({"type": "olm.bundle.object", "value": {"data": data}})
}
