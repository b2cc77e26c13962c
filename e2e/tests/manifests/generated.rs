//! The generated files are current, and name this version.

use podusher_e2e::{items, repository, says, yaml};
use xtask::Bundle;

use crate::{VERSION, render};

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
fn the_csv_describes_every_field_and_feature() {
    let csv = repository("config/olm/bundle/manifests/podusher.clusterserviceversion.yaml");
    let csv = yaml(&std::fs::read_to_string(csv).unwrap());
    let owned = &csv["spec"]["customresourcedefinitions"]["owned"][0];
    let schema = &podusher_api::crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let parts = [
        ("specDescriptors", "", &schema["spec"]),
        (
            "specDescriptors",
            "features.",
            &schema["spec"]["properties"]["features"],
        ),
        ("statusDescriptors", "", &schema["status"]),
    ];
    for (list, prefix, block) in parts {
        for field in block["properties"].as_object().unwrap().keys() {
            let path = format!("{prefix}{field}");
            let is_described = items(&owned[list]).iter().any(|descriptor| descriptor["path"] == path);
            assert!(is_described, "add {path} to the {list} of config/olm/csv.yaml");
        }
    }
}

#[test]
fn every_manifest_names_this_version() {
    let chart = yaml(&std::fs::read_to_string(repository("config/helm/Chart.yaml")).unwrap());
    assert_eq!([&chart["version"], &chart["appVersion"]], [VERSION; 2]);
    for (file, image) in [
        ("config/hooks/deployment.yaml", "podusher-hooks"),
        ("config/olm/subscription.yaml", "podusher-catalog"),
    ] {
        let manifest = std::fs::read_to_string(repository(file)).unwrap();
        says(&manifest, &[&format!("image: {image}:{VERSION}\n")]);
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
fn with_the_schema_a_kustomize_patch_keeps_the_other_rules() {
    let schema = std::fs::read_to_string(repository("config/kustomize-schema.json")).unwrap();
    assert!(schema == xtask::merge_schema(), "run make generate");
    let with_rules = |rules: &str| podusher_e2e::policy("p", &yaml(&format!("rules: {rules}"))).to_string();
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| std::fs::write(folder.path().join(file), text).unwrap();
    write("schema.json", &schema);
    write("policy.yaml", &with_rules("[{name: a}, {name: b}]"));
    write("patch.yaml", &with_rules("[{name: b, description: patched}]"));
    for (openapi, expected) in [
        ("", "[{name: b, description: patched}]"),
        (
            "openapi: {path: schema.json}",
            "[{name: b, description: patched}, {name: a}]",
        ),
    ] {
        write(
            "kustomization.yaml",
            &format!("resources: [policy.yaml]\npatches: [{{path: patch.yaml}}]\n{openapi}"),
        );
        let rendered = render("kubectl", &format!("kustomize {}", folder.path().display()));
        assert_eq!(rendered["AdmissionPolicy p"]["spec"]["rules"], yaml(expected));
    }
}
