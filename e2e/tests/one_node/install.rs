//! Installing and removing, with kustomize and Helm.

use podusher_e2e::{Api, Identity, NAMESPACE, repository, text, wait};
use serde_json::json;

use crate::cluster::{GUARDS, IMAGE, Node, shell};

const SERVICE: &str = "podusher-webhook.podusher-system.svc";

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn helm_installs_guards_and_uninstalls() {
    let node = Node::attach();
    shell("make undeploy");
    node.kubectl("delete --ignore-not-found crd admissionpolicies.podusher.dev")
        .ok();
    shell(&format!(
        "helm install podusher config/helm --namespace {NAMESPACE} --create-namespace --set image={IMAGE},port=10250 --wait"
    ));
    node.await_replicas();
    node.assert_gpus_are_hidden();
    node.assert_least_privilege();
    shell(&format!("helm uninstall podusher --namespace {NAMESPACE}"));
    node.assert_uninstalled();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn helm_installs_on_the_hosts_network() {
    let node = Node::attach();
    shell("make undeploy");
    node.kubectl("delete --ignore-not-found crd admissionpolicies.podusher.dev")
        .ok();
    let settings = format!("image={IMAGE},hostNetwork=true,replicas=1,metricsPort=9444");
    shell(&format!(
        "helm install podusher config/helm --namespace {NAMESPACE} --create-namespace --set {settings} --wait"
    ));
    node.apply_policy("guards", GUARDS);
    node.await_guarded();
    let replicas = node.replicas();
    assert!(
        replicas
            .iter()
            .any(|replica| replica["status"]["podIP"] == replica["status"]["hostIP"])
    );
    wait("a clean bill of health", || node.plugin("doctor", "").code == Some(0));
    shell(&format!("helm uninstall podusher --namespace {NAMESPACE}"));
    node.assert_uninstalled();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn the_release_image_is_at_most_25_mb() {
    assert!(repository("target/podusher-image.tar").metadata().unwrap().len() <= 25_000_000);
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn kustomize_installs_guards_and_uninstalls() {
    let node = Node::deployed("");
    node.assert_gpus_are_hidden();
    node.assert_least_privilege();
    shell("make undeploy");
    node.assert_uninstalled();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn mounted_certificates_are_served_and_reloaded() {
    let node = Node::attach();
    node.kubectl("apply -f config/default/namespace.yaml").ok();
    let issue = |name| {
        let identity = Identity::new(&[name]);
        let data = json!({"tls.crt": identity.certificate, "tls.key": identity.key, "ca.crt": identity.authority});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "podusher-tls", "namespace": NAMESPACE}, "stringData": data});
        node.kubectl_with("apply -f -", &secret.to_string()).ok();
        identity.authority
    };
    issue(SERVICE);
    let node = Node::deployed("COMPONENTS=own-certificate");
    node.apply_policy("guards", GUARDS);
    node.await_guarded();
    let authority = issue(SERVICE);
    for replica in node.replicas() {
        let url = format!("https://{}:9443", text(&replica["status"]["podIP"]));
        wait("the new certificate", || {
            Api::at_as(&url, SERVICE, &authority).get("/").status == 405
        });
    }
    node.await_guarded();

    issue("another.example.com");
    wait("the doctor's verdict", || {
        node.plugin("doctor", "").stdout.contains("not valid for name")
    });
    podusher_e2e::says(&node.plugin("doctor", "").stdout, &["FAIL certificate of podusher-"]);
    shell("make undeploy");
}
