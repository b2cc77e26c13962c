//! What the ways to install hold. These need no cluster.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod chart_schema;
mod chart_values;
mod generated;
mod installs;

use std::{collections::BTreeMap, process::Command};

use podusher_e2e::{documents, repository, run, text, tool};
use serde_json::{Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_LABEL: &str = "app.kubernetes.io/version";

fn render(program: &str, words: &str) -> BTreeMap<String, Value> {
    let output = run(
        Command::new(tool(program))
            .args(words.split(' '))
            .current_dir(repository("")),
        "",
    )
    .assert_ok();
    let keyed = documents(&output)
        .into_iter()
        .filter(|object| object["kind"] != "Namespace")
        .map(|mut object| {
            json_patch::merge(&mut object, &json!({"metadata": {"annotations": null}}));
            // Only the chart labels its objects with the version.
            for pointer in ["/metadata", "/spec/template/metadata"] {
                if let Some(metadata) = object.pointer_mut(pointer) {
                    json_patch::merge(metadata, &json!({"labels": {VERSION_LABEL: null}}));
                }
            }
            // A patch of kustomize's moves the variable that it changes.
            if let Some(Value::Array(env)) = object.pointer_mut("/spec/template/spec/containers/0/env") {
                env.sort_by_key(|variable| text(&variable["name"]).to_owned());
            }
            (
                format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"])),
                object,
            )
        });
    keyed.collect()
}

fn chart(settings: &str) -> BTreeMap<String, Value> {
    render(
        "helm",
        &format!("template podusher config/helm --namespace=podusher-system --no-hooks {settings}"),
    )
}
