//! `import`: another tool's configuration as a policy. What cannot be carried over is named on standard error.

mod injector;
mod t9k;

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{Policy, Problem, text};
use serde_json::{Value, json};

use crate::{
    args::{Format, Global, Import},
    input::{self, Object},
    live::{self, Cluster},
    output,
};

pub fn run(global: &Global, import: &Import) -> Result<bool> {
    let objects = if import.filename.is_empty() {
        live::with(global, gather)?
    } else {
        input::read(&import.filename)?
    };
    // Anyone can make a namesake in their own namespace, so say which were read.
    let mut notes: Vec<_> = objects
        .iter()
        .filter(|_| import.filename.is_empty())
        .map(|object| format!("read {}", object.place))
        .collect();
    let specs = [
        ("t9k", t9k::spec(&objects, &mut notes)?),
        (
            "network-resources",
            injector::spec(&objects, &import.flags, &mut notes)?,
        ),
    ];
    let mut policies = Vec::new();
    for (name, spec) in specs {
        let Some(mut spec) = spec else { continue };
        spec["mode"] = format!("{:?}", import.mode).into();
        let compiled = Policy::compile(name, &spec);
        ensure!(
            compiled.problems().is_empty(),
            "the {name} settings make no valid policy: {}",
            Problem::summary(compiled.problems())
        );
        policies.push(json!({"apiVersion": "podusher.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec}));
    }
    let all = match policies.as_slice() {
        [] => bail!(
            "found none of the ConfigMaps admission-features, admission-arguments and nri-control-switches, and no injector"
        ),
        [only] => only.clone(),
        _ => json!({"apiVersion": "v1", "kind": "List", "items": policies}),
    };
    notes.iter().for_each(|note| output::note(&format!("note: {note}")));
    output::data(global.output.unwrap_or(Format::Yaml), &all);
    Ok(true)
}

async fn gather(cluster: &Cluster<'_>) -> Result<Vec<Object>> {
    let scope = cluster
        .global
        .namespace
        .as_ref()
        .map(|namespace| format!("/namespaces/{namespace}"))
        .unwrap_or_default();
    let maps = [t9k::FEATURES, t9k::ARGUMENTS, injector::SWITCHES]
        .map(|name| ("ConfigMap", format!("/api/v1{scope}/configmaps"), name));
    let servers = ["Deployment", "DaemonSet"].map(|kind| {
        (
            kind,
            format!("/apis/apps/v1{scope}/{}s", kind.to_lowercase()),
            injector::NAME,
        )
    });
    let webhook = (
        t9k::WEBHOOK.0,
        "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations".into(),
        t9k::WEBHOOK.1,
    );
    let mut objects = Vec::new();
    for (kind, path, name) in maps.into_iter().chain(servers).chain([webhook]) {
        let keep = async |mut json: Value| {
            json["kind"] = kind.into();
            objects.push(Object {
                place: format!("{kind} {}/{name}", text(&json["metadata"]["namespace"])),
                json,
            });
            Ok(())
        };
        cluster.each(&path, &format!("metadata.name={name}"), keep).await?;
    }
    Ok(objects)
}

/// The one object of a kind and name. Anyone can make a namesake in their own namespace, so two are an error.
fn find<'a>(objects: &'a [Object], kind: &str, name: &str) -> Result<Option<&'a Object>> {
    match objects
        .iter()
        .filter(|object| object.kind() == kind && object.name() == name)
        .collect::<Vec<_>>()[..]
    {
        [first, second, ..] => {
            bail!(
                "both {} and {} are the {kind} {name}; give only one, or choose with -n",
                first.place,
                second.place
            )
        }
        ref one => Ok(one.first().copied()),
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value))
}

/// The JSON object under one key of a ConfigMap.
fn embedded(map: &Object, key: &str) -> Result<Value> {
    let parsed = serde_json::from_str::<serde_json::Map<_, _>>(text(&map.json["data"][key]));
    Ok(parsed
        .with_context(|| format!("{}: {key} is not a JSON object", map.place))?
        .into())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    proptest! {
        #[test]
        fn odd_settings_give_a_spec_or_an_error_with_its_place(
            settings in vec((select(&["privileged", "features", "user-defined-injections", "resource-regex", "x"]), r#"null|1|"deny"|\[\]|\{"a":(1|\{\})\}"#), 0..3),
        ) {
            let body = format!("{{{}}}", settings.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect::<Vec<_>>().join(","));
            let data = json!({"config.json": body, "security.securitycontext.pod-mutation.json": body});
            let objects = [t9k::ARGUMENTS, injector::SWITCHES].map(|name| Object { place: "here".into(), json: json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": data}) });
            for spec in [t9k::spec(&objects, &mut Vec::new()), injector::spec(&objects, &[], &mut Vec::new())] {
                prop_assert!(spec.map_or_else(|error| error.to_string().starts_with("here"), |spec| spec.is_some()));
            }
        }
    }
}
