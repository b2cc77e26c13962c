//! The user's own certificates, from a mounted Secret.

use podusher_e2e::{Api, Identity, Load, NAMESPACE, says, text, wait};
use serde_json::json;

use crate::cluster::{GUARDS, IMAGE, Node, shell};

const SERVICE: &str = "podusher-webhook.podusher-system.svc";

/// Puts a certificate from a new CA in the Secret, as cert-manager would, and returns that CA.
fn issue(node: &Node, name: &str) -> String {
    let identity = Identity::new(&[name]);
    let mut secret = json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "podusher-tls", "namespace": NAMESPACE},
    });
    for (file, text) in identity.files() {
        secret["stringData"][file] = text.into();
    }
    node.kubectl_with("apply -f -", &secret.to_string()).assert_ok();
    identity.authority
}

fn await_served_under(node: &Node, authority: &str) {
    for replica in node.replicas() {
        let url = format!("https://{}:9443", text(&replica["status"]["podIP"]));
        wait("the new certificate", || {
            Api::at_as(&url, SERVICE, authority).get("/").status == 403
        });
    }
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn no_request_fails_while_the_ca_or_the_source_of_certificates_changes() {
    let node = Node::emptied();
    node.kubectl("apply -f config/default/namespace.yaml").assert_ok();
    let own = format!("--set image={IMAGE},certificateSecret=podusher-tls");
    issue(&node, SERVICE);
    node.helm("config/helm", &own);
    node.apply_policy("guards", GUARDS);
    let load = Load::start(&node, "default");

    let second_authority = issue(&node, SERVICE);
    await_served_under(&node, &second_authority);
    load.await_progress();

    node.helm("config/helm", &format!("--set image={IMAGE}"));
    await_served_under(&node, &node.secret(NAMESPACE, "podusher-webhook-cert", "ca.crt"));
    load.await_progress();

    node.helm("config/helm", &own);
    await_served_under(&node, &second_authority);
    load.assert_flawless();
    shell(&format!("helm uninstall podusher --namespace {NAMESPACE}"));
    node.assert_uninstalled();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn the_doctor_names_a_certificate_for_another_name() {
    let node = Node::attach();
    node.kubectl("apply -f config/default/namespace.yaml").assert_ok();
    issue(&node, SERVICE);
    let node = Node::deployed("COMPONENTS=own-certificate");
    node.apply_policy("guards", GUARDS);
    node.await_guarded();

    issue(&node, "another.example.com");
    wait("the doctor's verdict", || {
        node.plugin("doctor", "").stdout.contains("not valid for name")
    });
    says(&node.plugin("doctor", "").stdout, &["FAIL certificate of podusher-"]);
    shell("make undeploy");
}
