//! Installing and removing, with kustomize and Helm.

use std::{fs, path::Path, process::Command};

use podusher_e2e::{Load, NAMESPACE, repository, run, says, text, wait, wait_for, yaml};
use serde_json::Value;

use crate::cluster::{GUARDS, IMAGE, Node, shell};

/// What `make dist` wrote for [`IMAGE`].
const DIST: &str = "target/e2e-dist";
const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Node {
    /// Leaves a Secret of the user's in our namespace, and a policy whose status claims all that it can.
    fn settle_in(&self) {
        self.kubectl(&format!(
            "-n {NAMESPACE} create secret generic mine --from-literal=key=precious"
        ))
        .assert_ok();
        self.apply_policy("guards", &format!("{{standby: true, {GUARDS}}}"));
        // Before Kubernetes 1.34 there is no standby. This one is in place, but the early policy has none.
        if self.kubectl("get mutatingadmissionpolicies").code == Some(0) {
            self.await_reason("guards", "Standby", "Blocked");
        }
    }

    /// Checks that the Secret of `settle_in` has outlived an uninstall, and takes it away.
    fn assert_secret_stayed(&self) {
        assert_eq!(self.secret(NAMESPACE, "mine", "key"), "precious");
        self.kubectl(&format!("-n {NAMESPACE} delete secret mine")).assert_ok();
    }

    fn target_port(&self) -> Value {
        let service = self.get(&format!("/api/v1/namespaces/{NAMESPACE}/services/podusher-webhook"));
        service.assert_ok()["spec"]["ports"][0]["targetPort"].take()
    }
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn helm_installs_changes_the_port_uninstalls_and_installs_again_on_the_hosts_network() {
    let node = Node::emptied();
    let chart = format!("{DIST}/podusher-{VERSION}.tgz");
    node.helm(&chart, "");
    node.assert_gpus_are_hidden();
    node.assert_least_privilege();
    node.settle_in();

    let load = Load::start(&node, "default");
    node.helm(&chart, "--reuse-values --set port=10250");
    for replica in node.replicas() {
        assert_eq!(replica["spec"]["containers"][0]["ports"][0]["containerPort"], 10250);
    }
    load.assert_flawless();
    assert_eq!(node.target_port(), "webhook");

    let uninstall = format!("uninstall podusher --namespace {NAMESPACE}");
    shell(&format!("helm {uninstall}"));
    node.assert_uninstalled();
    node.assert_secret_stayed();

    let settings = format!("image={IMAGE},hostNetwork=true,replicas=1,metricsPort=9444");
    shell(&format!(
        "helm install podusher config/helm --namespace {NAMESPACE} --set {settings} --wait"
    ));
    node.await_all_ready();
    node.await_guarded();
    let status = node.replicas()[0]["status"].take();
    assert_eq!(status["podIP"], status["hostIP"]);
    assert_eq!(node.target_port(), "webhook");
    wait("a clean bill of health", || node.plugin("doctor", "").code == Some(0));

    // This image lacks the program. The release goes all the same, and the script does what the hook could not.
    shell(&format!(
        "helm upgrade podusher config/helm --namespace {NAMESPACE} --reuse-values --set image=localhost/workload:user"
    ));
    let refusal = run(Command::new("helm").args(uninstall.split(' ')), "").assert_failed();
    says(&refusal, &["podusher-uninstall"]);
    assert_eq!(shell(&format!("helm list --namespace {NAMESPACE} --short")), "");
    shell("config/mark-uninstalled.sh");
    node.assert_uninstalled();
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn the_release_image_is_at_most_25_mb() {
    assert!(repository("target/podusher-image.tar").metadata().unwrap().len() <= 25_000_000);
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn kustomize_installs_and_uninstalls_and_the_releases_manifest_installs_again() {
    let node = Node::deployed("");
    node.assert_gpus_are_hidden();
    node.assert_least_privilege();
    node.settle_in();
    shell("make undeploy");
    node.assert_uninstalled();
    assert_eq!(node.secret(NAMESPACE, "mine", "key"), "precious");

    shell(&format!("kubectl apply -f {DIST}/install.yaml"));
    node.await_replicas();
    node.await_all_ready();
    node.await_guarded();
    assert_the_releases_files_work();

    // As under OLM, only the flag changes, and the Pod still names its former port.
    node.kubectl(&format!(
        "-n {NAMESPACE} set env deployment/podusher PODUSHER_PORT=8443"
    ))
    .assert_ok();
    wait_for("the Service to follow", &8443, || node.target_port());
    node.await_guarded();

    shell(&format!(
        "kubectl delete -f {DIST}/install.yaml -l app.kubernetes.io/name=podusher"
    ));
    shell(&format!("bash {DIST}/mark-uninstalled.sh"));
    node.assert_uninstalled();
    node.assert_secret_stayed();
}

/// Unpacks an archive of the release into `folder`.
fn unpack(archive: &str, folder: &Path) {
    shell(&format!("tar -xzf {DIST}/{archive} -C {}", folder.display()));
}

/// The programs need no other file, and the plugin finds the running install healthy.
fn assert_the_releases_files_work() {
    let mut verify = Command::new("sha256sum");
    run(verify.args(["--check", "SHA256SUMS"]).current_dir(repository(DIST)), "").assert_ok();

    let read = |name: &str| fs::read_to_string(repository(DIST).join(name)).unwrap();
    let platform = yaml(&read("krew.yaml"))["spec"]["platforms"][0].take();
    let (_, archive) = text(&platform["uri"]).rsplit_once('/').unwrap();
    says(
        &read("SHA256SUMS"),
        &[&format!("{}  {archive}", text(&platform["sha256"]))],
    );
    let folder = tempfile::tempdir().unwrap();
    for program in ["kubectl-podusher", "podusher", "podusher-hooks"] {
        unpack(&archive.replace("kubectl-podusher", program), folder.path());
        // There is no shared library under this root.
        let version = shell(&format!(
            "unshare --root={} /{program} --version",
            folder.path().display()
        ));
        says(&version, &[VERSION]);
    }
    let mut doctor = Command::new(folder.path().join(text(&platform["bin"])));
    doctor.arg("doctor");
    wait("a clean bill of health", || run(&mut doctor, "").code == Some(0));

    unpack(&format!("podusher-bundle-{VERSION}.tar.gz"), folder.path());
    let csv = folder.path().join("manifests/podusher.clusterserviceversion.yaml");
    says(&fs::read_to_string(csv).unwrap(), &[IMAGE]);
}
