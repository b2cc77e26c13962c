//! Policies that were stored under the release's CRD.

use std::process::Command;

use podusher_e2e::{ControlPlane, POLICIES, binary, release, run, text, wait, yaml};
use serde_json::json;

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/admissionpolicies.podusher.dev";

#[test]
fn stored_policies_are_whole_and_ready_after_an_upgrade() {
    let cluster = ControlPlane::start();
    cluster.install_multus_crd();
    cluster.delete(CRD).ok();
    wait("today's CRD to go", || {
        cluster.get(CRD).status == 404 && cluster.get(POLICIES).status == 404
    });
    cluster.install_crd(&release::value("crd.yaml"));

    let mut stored = Vec::new();
    for policy in release::policies() {
        let path = format!("{POLICIES}/{}", text(&policy["metadata"]["name"]));
        let mut object = cluster
            .post(&format!("{POLICIES}?fieldValidation=Strict"), &policy)
            .ok();
        if let Some(status) = policy.get("status") {
            object = cluster
                .patch(&format!("{path}/status"), &json!({"status": status}))
                .ok();
            assert_eq!(object["status"], *status);
        }
        stored.push((path, object));
    }

    // The API server takes up a changed CRD a moment later, so one more column shows when it has.
    let mut crd = yaml(&run(Command::new(binary("podusher")).arg("crd"), "").ok());
    let columns = crd["spec"]["versions"][0]["additionalPrinterColumns"]
        .as_array_mut()
        .unwrap();
    columns.push(json!({"name": "Upgraded", "type": "string", "jsonPath": ".metadata.name"}));
    cluster.kubectl_with("replace -f -", &crd.to_string()).ok();
    wait("the upgraded CRD", || {
        cluster.kubectl("get admissionpolicies").stdout.contains("UPGRADED")
    });
    for (path, before) in &stored {
        let after = cluster.get(path).ok();
        assert_eq!(after["spec"], before["spec"], "{path}");
        assert_eq!(after["status"], before["status"], "{path}");
    }

    let _operator = cluster.operator(&[]);
    cluster.await_all_ready();

    // An update is checked only where it changes something, so each is also offered as a new policy.
    for mut policy in release::policies() {
        policy["metadata"]["name"] = "again".into();
        cluster
            .post(&format!("{POLICIES}?dryRun=All&fieldValidation=Strict"), &policy)
            .ok();
    }
}
