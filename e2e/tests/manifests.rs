//! The three ways to install hold the same things. These need no cluster.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::{collections::BTreeMap, process::Command};

use podusher_e2e::{documents, repository, run, text, tool};
use serde_json::{Value, json};
use xtask::Bundle;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn render(program: &str, words: &str) -> BTreeMap<String, Value> {
    let output = run(
        Command::new(tool(program))
            .args(words.split(' '))
            .current_dir(repository("")),
        "",
    )
    .ok();
    let keyed = documents(&output)
        .into_iter()
        .filter(|object| object["kind"] != "Namespace")
        .map(|mut object| {
            json_patch::merge(&mut object, &json!({"metadata": {"annotations": null}}));
            (
                format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"])),
                object,
            )
        });
    keyed.collect()
}

#[test]
fn helm_installs_what_kustomize_does() {
    let kustomize = render("kubectl", "kustomize config/default");
    let helm = render(
        "helm",
        "template podusher config/helm --namespace=podusher-system --kube-version=1.29.0",
    );
    assert_eq!(
        json_patch::diff(&json!(kustomize), &json!(helm)).to_string(),
        "[]",
        "run: make generate"
    );
    assert_eq!(
        kustomize["Deployment podusher"]["spec"]["template"]["spec"]["containers"][0]["image"],
        format!("podusher:{VERSION}")
    );
}

#[test]
fn the_bundle_and_catalog_are_current() {
    let bundle = Bundle::new(VERSION, &format!("podusher:{VERSION}")).unwrap();
    let files = bundle
        .files()
        .into_iter()
        .map(|(name, text)| (format!("bundle/{name}"), text));
    for (name, expected) in files.chain([(
        "catalog/catalog.yaml".into(),
        bundle.catalog(&format!("podusher-bundle:{VERSION}")),
    )]) {
        assert!(
            std::fs::read_to_string(repository("config/olm").join(&name)).unwrap() == expected,
            "{name}: run make generate"
        );
    }
}

#[test]
fn the_charts_rbac_is_current() {
    for (name, expected) in xtask::rbac_templates().unwrap() {
        let stored = std::fs::read_to_string(repository("config/helm/templates").join(&name)).unwrap();
        assert!(stored == expected, "{name}: run make generate");
    }
}

#[test]
fn both_can_leave_out_the_permissions_for_networks_and_for_the_standby() {
    for (part, resource) in [
        ("networks", "network-attachment-definitions"),
        ("standby", "mutatingadmissionpolicies"),
    ] {
        let folder = tempfile::tempdir_in(repository("config")).unwrap();
        let kustomization = format!("resources: [../default]\ncomponents: [../without-{part}]");
        std::fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();
        let kustomize = render("kubectl", &format!("kustomize {}", folder.path().display()));
        let helm = format!("template podusher config/helm --namespace=podusher-system --set={part}=false");
        assert_eq!(kustomize, render("helm", &helm));
        assert!(kustomize.contains_key("ClusterRole podusher") && !json!(kustomize).to_string().contains(resource));
    }
}
