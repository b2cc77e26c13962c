//! Where Kyverno's CEL differs from ours.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use podusher_engine::{quoted, text};
use serde_json::{Value, json};

use crate::import::{
    cel::{calls, draft::Draft, parameters},
    index::Index,
};

/// A method of an image, and what gives the same answer here. `$` stands for the image.
const IMAGE_METHODS: [(&str, &str); 4] = [
    (
        "registry",
        r#"($.registry() == "docker.io" ? "index.docker.io" : $.registry())"#,
    ),
    ("tag", r#"($.digest() == "" ? $.tag() : "")"#),
    ("containsDigest", r#"($.digest() != "")"#),
    ("identifier", r#"($.digest() == "" ? $.tag() : $.digest())"#),
];
const SERVICE_ACCOUNT: &str = r#"[$.split(":")].map(parts, size(parts) == 4 && parts[0] == "system" && parts[1] == "serviceaccount" ? {"Namespace": parts[2], "Name": parts[3]} : {"Namespace": "", "Name": ""})[0]"#;
const OWN_NAMESPACE: [&str; 2] = ["request.namespace", "object.metadata.namespace"];

pub fn translate(draft: &mut Draft, all: &Index<'_>) -> Result<()> {
    let mut config_maps = BTreeMap::new();
    for expression in draft.expressions_mut() {
        *expression = translate_lookups(&translate_functions(expression), &mut config_maps);
    }
    for (key, (namespace, name)) in config_maps {
        let mut namesakes = all.named("ConfigMap", &name).iter();
        let found = namesakes.find(|object| object.namespace_or("default") == namespace);
        let found =
            found.with_context(|| format!("it reads the ConfigMap {}, which is not in the input", quoted(&key)))?;
        draft.note(format!(
            "spec.params has a copy of the ConfigMap {}, and will not follow its changes",
            quoted(&key)
        ));
        draft.params.get_or_insert_default()[key] = parameters::without_bookkeeping(&found.json);
    }
    if draft.failure_policy == "Ignore" && !draft.validations.is_empty() {
        draft.failure_policy = "Fail".into();
        draft.note(
            "Kyverno denies a Pod for which a validation errs, so failurePolicy is Fail; an outage now denies too",
        );
    }
    Ok(())
}

/// Whether the import of a policy needs the cluster's ConfigMaps.
pub fn reads_config_map(policy: &Value) -> bool {
    let spec = policy["spec"].to_string();
    spec.contains("resource.Get") && spec.contains("configmaps")
}

fn translate_functions(source: &str) -> String {
    let mut cel = calls::replace(source, "parseImageReference", |call| {
        Some(format!("image({})", call.arguments.join(", ")))
    });
    cel = calls::replace(&cel, "parseServiceAccount", |call| {
        Some(SERVICE_ACCOUNT.replace('$', &format!("({})", call.arguments.join(", "))))
    });
    for (method, replacement) in IMAGE_METHODS {
        cel = calls::replace(&cel, method, |call| {
            call.receiver.map(|image| replacement.replace('$', image))
        });
    }
    cel
}

/// Two look-ups need none here: the Pod's own Namespace, and a ConfigMap with a constant name.
fn translate_lookups(source: &str, config_maps: &mut BTreeMap<String, (String, String)>) -> String {
    calls::replace(source, "Get", |call| {
        let (Some("resource"), [_, resource, namespace, name]) = (call.receiver, call.arguments.as_slice()) else {
            return None;
        };
        match calls::constant(resource)? {
            "namespaces" if OWN_NAMESPACE.contains(name) => Some("namespaceObject".into()),
            "configmaps" => {
                let (namespace, name) = (calls::constant(namespace)?, calls::constant(name)?);
                let key = json!(format!("{namespace}/{name}"));
                config_maps.insert(text(&key).to_owned(), (namespace.to_owned(), name.to_owned()));
                Some(format!("params[{key}]"))
            }
            _ => None,
        }
    })
}
