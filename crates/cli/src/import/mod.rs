//! Other tools' configuration as policies. Whatever cannot be carried over gets a note.

mod cel;
mod gather;
mod index;
mod injector;
mod lookup;
mod t9k;

use anyhow::{Result, ensure};
use podusher_engine::{Policy, Problem};
use serde_json::{Value, json};

pub use self::{
    cel::{Converted, Fate, Row},
    gather::from_cluster,
};
use crate::{
    input::Object,
    options::{Import, Mode},
};

pub fn convert(objects: &[Object], options: &Import, notes: &mut Vec<String>) -> Result<Converted> {
    let t9k_spec = t9k::spec(objects, notes)?;
    let injector_spec = injector::spec(objects, &options.flags, notes)?;
    let (mut policies, mut rows) = (Vec::new(), Vec::new());
    for (source, name, spec) in [
        ("T9k", "t9k", t9k_spec),
        (injector::NAME, "network-resources", injector_spec),
    ] {
        if let Some(spec) = spec {
            policies.push(from_settings(name, spec, options.mode.unwrap_or(Mode::Enforce))?);
            // Both features differ from their sources in ways that the manual lists.
            rows.push(Row {
                source: source.into(),
                fate: Fate::Changed { policy: name.into() },
            });
        }
    }
    let mut converted = cel::convert(objects, options.mode, &policies, notes);
    converted.policies.splice(..0, policies);
    converted.rows.splice(..0, rows);
    Ok(converted)
}

/// The spec is not typed, so that the manifest holds only what the other tool sets and none of our defaults.
fn from_settings(name: &str, mut spec: Value, mode: Mode) -> Result<Value> {
    spec["mode"] = format!("{mode:?}").into();
    let compiled = Policy::compile(name, &spec);
    let problems = compiled.problems();
    ensure!(
        problems.is_empty(),
        "the {name} settings make no valid policy: {}",
        Problem::summary(problems)
    );
    Ok(manifest(name, &spec))
}

/// Our own policy, as it is written out.
fn manifest(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "podusher.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec})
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
