//! `import`: other tools' configuration as policies. What cannot be carried over is named on standard error.

mod cel;
mod gather;
mod injector;
mod lookup;
mod t9k;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{Policy, Problem};
use serde_json::{Value, json};

use super::{block_on, print_data};
use crate::{
    input::{self, Object},
    options::{Format, Global, Import, Mode},
    output::{self, Exit},
};

pub fn run(global: &Global, options: &Import) -> Result<Exit> {
    let mut notes = Vec::new();
    let objects = if options.filename.is_empty() {
        block_on(gather::from_cluster(global, &mut notes))?
    } else {
        read_files(&options.filename, &mut notes)?
    };

    let t9k_spec = t9k::spec(&objects, &mut notes)?;
    let injector_spec = injector::spec(&objects, &options.flags, &mut notes)?;
    let mut policies = Vec::new();
    for (name, spec) in [("t9k", t9k_spec), ("network-resources", injector_spec)] {
        if let Some(spec) = spec {
            policies.push(from_settings(name, spec, options.mode.unwrap_or(Mode::Enforce))?);
        }
    }
    let converted = cel::convert(&objects, options.mode, &policies, &mut notes);
    policies.extend(converted.policies);

    for note in notes {
        output::note(&format!("note: {}", output::single_line(&note)));
    }
    let manifest = match policies.as_slice() {
        [] if converted.sources > 0 => bail!("none of the policies could be carried over"),
        [] => bail!(
            "found none of the ConfigMaps admission-features, admission-arguments and nri-control-switches, \
             no injector, and no policy of Kubernetes, Kyverno or Gatekeeper"
        ),
        [only] => only.clone(),
        _ => json!({"apiVersion": "v1", "kind": "List", "items": policies}),
    };
    print_data(global.output.unwrap_or(Format::Yaml), &manifest);
    Ok(Exit::Success)
}

/// A field that is misspelt would be read as absent, and a default would take its place.
fn read_files(paths: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Object>> {
    let objects = input::read(paths)?;
    for object in &objects {
        notes.extend(input::check_shape(object).context(object.place.clone())?);
    }
    Ok(objects)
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
