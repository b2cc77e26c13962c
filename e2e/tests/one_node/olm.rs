//! Real OLM installs, upgrades and removes the bundle.

use std::{fs, path::PathBuf, process::Command};

use podusher_e2e::{
    Load, MUTATING, NAMESPACE, Process, VALIDATING, documents, items, repository, text, wait, wait_for,
};
use serde_json::json;
use xtask::Bundle;

use crate::cluster::{IMAGE, Node, shell};

#[test]
#[ignore = "needs the one-node cluster and OLM: make e2e-olm"]
fn a_subscription_installs_upgrades_and_uninstalls() {
    let (node, programs) = (
        Node::attach(),
        PathBuf::from(std::env::var_os("OLM_DIR").expect("set OLM_DIR")),
    );
    let start = |name: &str, flags: &[&str]| {
        let mut command = Command::new(programs.join(name));
        Process::spawn(
            command.args(flags).env_remove("CI").current_dir(&node.folder),
            node.folder.join(format!("{name}.log")),
        )
    };
    node.kubectl(&format!("apply --server-side -f {}/crds", programs.display()))
        .ok();
    node.kubectl("wait --for=condition=Established crd --all").ok();
    node.namespace("olm", &json!({}));
    let _olm = [
        start("olm", &["--namespace=olm"]),
        start("catalog", &["--namespace=olm"]),
    ];

    // Serves a catalog that carries its bundle, so that no registry is needed.
    let offer = |version: &str, port: &str| {
        fs::create_dir(node.folder.join(version)).unwrap();
        fs::write(
            node.folder.join(version).join("catalog.yaml"),
            Bundle::new(version, IMAGE).unwrap().catalog(""),
        )
        .unwrap();
        let server = start("opm", &["serve", version, "--port", port]);
        wait("the catalog", || {
            std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()
        });
        for mut object in documents(&fs::read_to_string(repository("config/olm/subscription.yaml")).unwrap()) {
            if object["kind"] == "CatalogSource" {
                object["spec"] = json!({"sourceType": "grpc", "address": format!("127.0.0.1:{port}")});
            }
            node.kubectl_with("apply -f -", &object.to_string()).ok();
        }
        let csvs = || {
            node.get(&format!(
                "/apis/operators.coreos.com/v1alpha1/namespaces/{NAMESPACE}/clusterserviceversions"
            ))
            .json()
        };
        wait_for("the CSV", &[format!("{version} Succeeded")], || {
            items(&csvs()["items"])
                .iter()
                .map(|csv| format!("{} {}", text(&csv["spec"]["version"]), text(&csv["status"]["phase"])))
                .collect::<Vec<_>>()
        });
        node.await_replicas();
        println!("{}", shell(&format!("kubectl -n {NAMESPACE} get csv")));
        server
    };
    let metadata = || [MUTATING, VALIDATING].map(|kind| node.get(&format!("{kind}/podusher")).ok()["metadata"].take());

    let _first = offer("0.1.0", "50051");
    node.assert_gpus_are_hidden();
    node.assert_least_privilege();
    let (before, load) = (metadata(), Load::start(&node, "default"));
    let _second = offer("0.2.0", "50052");
    wait("the old roles to go", || {
        !json!(metadata().map(|mut object| object["ownerReferences"].take()))
            .to_string()
            .contains("v0.1.0")
    });
    load.assert_flawless();
    let uids = [before, metadata()].map(|both| both.map(|mut object| object["uid"].take()));
    println!("UIDs before and after: {}", json!(uids));
    assert_eq!(uids[0], uids[1]);

    node.kubectl(&format!(
        "-n {NAMESPACE} delete subscription/podusher csv/podusher.v0.2.0"
    ))
    .ok();
    node.assert_uninstalled();
}
