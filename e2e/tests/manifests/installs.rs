//! The three ways to install hold the same things.

use std::process::Command;

use podusher_e2e::{documents, items, repository, run, text, tool, yaml};
use serde_json::json;
use xtask::Bundle;

use crate::{VERSION, chart, render};

#[test]
fn helm_installs_what_kustomize_does() {
    let kustomize = render("kubectl", "kustomize config/default");
    let helm = render(
        "helm",
        "template podusher config/helm --namespace=podusher-system --kube-version=1.29.0 --no-hooks",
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
fn each_component_does_what_a_value_of_the_chart_does() {
    let usual = render("kubectl", "kustomize config/default");
    for (component, setting) in [
        ("without-networks", "networks=false"),
        ("without-standby", "standby=false"),
        ("own-certificate", "certificateSecret=podusher-tls"),
        ("registry-credentials", "registrySecret=podusher-registries"),
        ("registry-ca", "registryCAConfigMap=podusher-registry-ca"),
        ("port-10250", "port=10250"),
        ("port-10250", "env.PODUSHER_PORT=10250"),
        ("host-network", "hostNetwork=true"),
    ] {
        let folder = tempfile::tempdir_in(repository("config")).unwrap();
        let kustomization = format!("resources: [../default]\ncomponents: [../{component}]");
        std::fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();
        let kustomize = render("kubectl", &format!("kustomize {}", folder.path().display()));
        let difference = json_patch::diff(&json!(kustomize), &json!(chart(&format!("--set={setting}"))));
        assert_eq!(difference.to_string(), "[]", "{component}");
        assert_ne!(kustomize, usual, "{component}");
    }
    let without = json!(chart("--set=networks=false,standby=false")).to_string();
    assert!(!without.contains("network-attachment-definitions") && !without.contains("mutatingadmissionpolicies"));
}

#[test]
fn the_chart_has_the_monitoring_that_kustomize_does() {
    let (kustomize, helm) = (
        render("kubectl", "kustomize config/monitoring"),
        chart("--set=alerts=true,serviceMonitor=true"),
    );
    for name in ["PrometheusRule podusher", "ServiceMonitor podusher"] {
        assert_eq!(helm[name], kustomize[name], "run: make generate");
    }
    let labelled = chart("--set=alerts=true,monitoringLabels.release=mine");
    assert_eq!(
        labelled["PrometheusRule podusher"]["metadata"]["labels"],
        json!({"release": "mine"})
    );
}

#[test]
fn no_uninstall_takes_a_namespace_or_a_crd() {
    for (folder, name) in [("default", "podusher"), ("hooks-example", "podusher-hooks")] {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.arg("kustomize").arg(repository("config").join(folder));
        let mut kept = Vec::new();
        for object in documents(&run(&mut kubectl, "").assert_ok()) {
            if object["metadata"]["labels"]["app.kubernetes.io/name"] != name {
                kept.push(text(&object["kind"]).to_owned());
            }
        }
        kept.dedup();
        assert_eq!(kept, ["Namespace", "CustomResourceDefinition"], "{folder}");
    }

    let mut crds = Vec::new();
    for file in Bundle::new(VERSION, "any").unwrap().files().into_values() {
        crds.push(yaml(&file));
    }
    crds.retain(|object| object["kind"] == "CustomResourceDefinition");
    assert!(!crds.is_empty());
    for crd in crds {
        assert_eq!(crd["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    }
}

/// The other components and values are held to these by the tests above.
#[test]
fn every_install_names_the_port_that_it_serves_webhook() {
    let csv = &Bundle::new(VERSION, "any").unwrap().files()["manifests/podusher.clusterserviceversion.yaml"];
    let mut deployments = vec![
        yaml(csv)["spec"]["install"]["spec"]["deployments"][0].take(),
        render("kubectl", "kustomize config/hooks")["Deployment podusher-hooks"].clone(),
    ];
    for setting in ["replicas=2", "port=10250", "hostNetwork=true,env.PODUSHER_PORT=8443"] {
        deployments.push(chart(&format!("--set={setting}"))["Deployment podusher"].clone());
    }
    for deployment in deployments {
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let named = |list: &str, name: &str| {
            items(&container[list])
                .iter()
                .find(|item| item["name"] == name)
                .unwrap()
        };
        assert_eq!(
            named("ports", "webhook")["containerPort"].to_string(),
            text(&named("env", "PODUSHER_PORT")["value"])
        );
    }
}
