//! Policies that were stored under a release's CRD.

use std::process::Command;

use podusher_e2e::{
    ControlPlane, POLICIES, binary, policy,
    release::{self, Release},
    run, text, wait, yaml,
};
use serde_json::{Value, json};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/admissionpolicies.podusher.dev";

/// A policy for each feature, with no setting. The API server stores the release's defaults in it.
fn bare_policies(crd: &Value) -> Vec<Value> {
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let mut policies = Vec::new();
    for feature in spec["properties"]["features"]["properties"].as_object().unwrap().keys() {
        let name = format!("bare-{}", feature.to_lowercase());
        policies.push(policy(&name, &json!({"features": {feature: {}}})));
    }
    policies
}

#[test]
fn stored_policies_are_whole_and_ready_after_an_upgrade() {
    for release in release::ALL {
        upgrade_from(release);
    }
}

fn upgrade_from(release: Release) {
    let cluster = ControlPlane::start();
    cluster.install_multus_crd();
    cluster.delete(CRD).assert_ok();
    wait("today's CRD to go", || {
        cluster.get(CRD).status == 404 && cluster.get(POLICIES).status == 404
    });
    let released_crd = release.value("crd.yaml");
    cluster.install_crd(&released_crd);

    let mut stored = Vec::new();
    for policy in [release.policies(), bare_policies(&released_crd)].concat() {
        let path = format!("{POLICIES}/{}", text(&policy["metadata"]["name"]));
        let mut object = cluster
            .post(&format!("{POLICIES}?fieldValidation=Strict"), &policy)
            .assert_ok();
        if let Some(status) = policy.get("status") {
            object = cluster
                .patch(&format!("{path}/status"), &json!({"status": status}))
                .assert_ok();
            assert_eq!(object["status"], *status);
        }
        stored.push((path, object));
    }

    // The API server takes up a changed CRD a moment later, so one more column shows when it has.
    let mut crd = yaml(&run(Command::new(binary("podusher")).arg("crd"), "").assert_ok());
    let columns = crd["spec"]["versions"][0]["additionalPrinterColumns"]
        .as_array_mut()
        .unwrap();
    columns.push(json!({"name": "Upgraded", "type": "string", "jsonPath": ".metadata.name"}));
    cluster.kubectl_with("replace -f -", &crd.to_string()).assert_ok();
    wait("the upgraded CRD", || {
        cluster.kubectl("get admissionpolicies").stdout.contains("UPGRADED")
    });
    for (path, before) in &stored {
        let after = cluster.get(path).assert_ok();
        assert_eq!(after["spec"], before["spec"], "{path} of {release}");
        assert_eq!(after["status"], before["status"], "{path} of {release}");
    }

    let _operator = cluster.operator(&[]);
    cluster.await_all_ready();

    // An update is checked only where it changes something, so each is also offered as a new policy.
    let offer = |spec: &Value| {
        let path = format!("{POLICIES}?dryRun=All&fieldValidation=Strict");
        cluster.post(&path, &policy("again", spec)).assert_ok();
    };
    for (_, as_stored) in &stored {
        offer(&as_stored["spec"]);
    }
    for as_written in release.policies() {
        offer(&as_written["spec"]);
    }
}
