//! Real OLM installs the former release's bundle, upgrades it to today's, and removes that.

use std::{collections::BTreeMap, fs, net::TcpStream, path::PathBuf, process::Command};

use podusher_e2e::{
    Load, MUTATING, NAMESPACE, POLICIES, Process, VALIDATING, documents, items, release, repository, run, text, wait,
    wait_for, yaml,
};
use serde_json::{Value, json};
use xtask::Bundle;

use crate::cluster::{GUARDS, IMAGE, Node, RELEASED_IMAGE, shell};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// OLM's own programs, run beside the cluster.
struct Olm<'a> {
    node: &'a Node,
    programs: PathBuf,
    processes: Vec<Process>,
}

impl<'a> Olm<'a> {
    fn start(node: &'a Node) -> Self {
        let programs = PathBuf::from(std::env::var_os("OLM_DIR").expect("set OLM_DIR"));
        node.kubectl(&format!("apply --server-side -f {}/crds", programs.display()))
            .assert_ok();
        node.kubectl("wait --for=condition=Established crd --all").assert_ok();
        node.namespace("olm", &json!({}));
        let mut olm = Self {
            node,
            programs,
            processes: Vec::new(),
        };
        olm.spawn("olm", &["--namespace=olm"]);
        olm.spawn("catalog", &["--namespace=olm"]);
        olm
    }

    fn command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(name));
        // OLM panics under the variable CI.
        command.args(arguments).env_remove("CI").current_dir(&self.node.folder);
        command
    }

    fn spawn(&mut self, name: &str, arguments: &[&str]) {
        let log = self.node.folder.join(format!("{name}.log"));
        self.processes
            .push(Process::spawn(&mut self.command(name, arguments), log));
    }

    /// Subscribes to a catalog, and waits until its version is the only one installed.
    fn offer(&mut self, version: &str, catalog: &str, port: &str) {
        let folder = self.node.folder.join(version);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("catalog.yaml"), catalog).unwrap();
        run(&mut self.command("opm", &["validate", version]), "").assert_ok();
        self.spawn("opm", &["serve", version, "--port", port]);
        let address = format!("127.0.0.1:{port}");
        wait("the catalog", || TcpStream::connect(&address).is_ok());

        for mut object in documents(&fs::read_to_string(repository("config/olm/subscription.yaml")).unwrap()) {
            if object["kind"] == "CatalogSource" {
                object["spec"] = json!({"sourceType": "grpc", "address": address});
            }
            self.node.kubectl_with("apply -f -", &object.to_string()).assert_ok();
        }
        wait_for("the CSV", &[format!("{version} Succeeded")], || self.installed());
        self.node.await_replicas();
    }

    fn installed(&self) -> Vec<String> {
        let path = format!("/apis/operators.coreos.com/v1alpha1/namespaces/{NAMESPACE}/clusterserviceversions");
        let mut installed = Vec::new();
        for csv in items(&self.node.get(&path).json()["items"]) {
            installed.push(format!(
                "{} {}",
                text(&csv["spec"]["version"]),
                text(&csv["status"]["phase"])
            ));
        }
        installed
    }
}

/// The bundle as it was released, but for the image's name. The catalog carries it, so no registry is needed.
fn released_catalog() -> String {
    let mut objects = Vec::new();
    for file in fs::read_dir(repository("target/released/config/olm/bundle/manifests")).unwrap() {
        let manifest = fs::read_to_string(file.unwrap().path()).unwrap();
        objects.push(yaml(&manifest.replace("podusher:0.2.0", RELEASED_IMAGE)));
    }
    let position = objects
        .iter()
        .position(|object| object["kind"] == "ClusterServiceVersion");
    let csv = objects.remove(position.unwrap());
    xtask::catalog(&csv, &objects, "")
}

/// Stores the release's policies. In `Audit`, none of them stands in the load's way.
fn store_released_policies(node: &Node) {
    for file in fs::read_dir(release::V0_2.path("policies")).unwrap() {
        let file = file.unwrap().path();
        if file.is_dir() {
            continue;
        }
        for mut policy in documents(&fs::read_to_string(file).unwrap()) {
            if policy["kind"] == "AdmissionPolicy" {
                policy["spec"]["mode"] = "Audit".into();
                node.post(POLICIES, &policy).assert_ok();
            }
        }
    }
    node.await_all_ready();
}

/// Each policy's identity and spec.
fn stored_policies(node: &Node) -> BTreeMap<String, Value> {
    let mut stored = BTreeMap::new();
    for policy in items(&node.get(POLICIES).assert_ok()["items"]) {
        let metadata = &policy["metadata"];
        let kept = json!([metadata["uid"], metadata["generation"], policy["spec"]]);
        stored.insert(text(&metadata["name"]).to_owned(), kept);
    }
    stored
}

#[test]
#[ignore = "needs the one-node cluster and OLM: make e2e-olm"]
fn a_subscription_upgrades_from_the_release_with_its_policies_and_uninstalls() {
    let node = Node::attach();
    shell("ctr images import target/released/target/podusher-image.tar");
    let of_configurations = |field: &str| {
        [MUTATING, VALIDATING].map(|kind| node.get(&format!("{kind}/podusher")).assert_ok()["metadata"][field].take())
    };
    let mut olm = Olm::start(&node);
    olm.offer("0.2.0", &released_catalog(), "50051");
    node.assert_replicas_run(RELEASED_IMAGE);
    node.apply_policy("guards", GUARDS);
    store_released_policies(&node);
    let policies = stored_policies(&node);
    let uids = of_configurations("uid");

    let load = Load::start(&node, "default");
    olm.offer(VERSION, &Bundle::new(VERSION, IMAGE).unwrap().catalog(""), "50052");
    node.assert_replicas_run(IMAGE);
    wait("the old roles to go", || {
        !json!(of_configurations("ownerReferences"))
            .to_string()
            .contains("v0.2.0")
    });
    load.assert_flawless();
    node.await_all_ready();
    assert_eq!(stored_policies(&node), policies);
    assert_eq!(of_configurations("uid"), uids);
    println!("{} policies are intact", policies.len());

    node.delete(POLICIES).assert_ok();
    wait("Pods to be admitted", || {
        node.try_pod("default", &podusher_e2e::privileged_pod()).is_ok()
    });
    node.assert_gpus_are_hidden();
    node.assert_least_privilege();
    node.kubectl(&format!(
        "-n {NAMESPACE} delete subscription/podusher csv/podusher.v{VERSION}"
    ))
    .assert_ok();
    shell("config/mark-uninstalled.sh");
    node.assert_uninstalled();
}
