//! The one-node cluster, and the checks that hold under every kind of install.

use std::{ops::Deref, path::PathBuf, process::Command};

use podusher_e2e::{
    Api, MUTATING, NAMESPACE, POLICIES, VALIDATING, items, pod, privileged_pod, repository, run, says, text, wait,
    wait_for, yaml,
};
use serde_json::{Value, json};

pub const IMAGE: &str = "localhost/podusher:e2e";
/// The former release's, which `make e2e-upgrade` and `make e2e-olm` build in `target/released`.
pub const RELEASED_IMAGE: &str = "localhost/podusher:released";
pub const GUARDS: &str = "features: {securityContext: {}, nvidiaGpuEnv: {}}";
/// The namespace of the Pods that fill a replica's memory.
pub const LARGE_PODS: &str = "large";

pub struct Node {
    api: Api,
    pub folder: PathBuf,
}

impl Deref for Node {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// Runs a command from the repository's root.
#[track_caller]
pub fn shell(words: &str) -> String {
    let mut words = words.split_whitespace();
    run(
        Command::new(words.next().unwrap())
            .args(words)
            .current_dir(repository("")),
        "",
    )
    .assert_ok()
}

impl Node {
    /// The cluster, with our image in it and no policy or tenant's Pod.
    pub fn attach() -> Self {
        let folder = PathBuf::from(std::env::var_os("NODE_DIR").expect("run this with make e2e"));
        shell("ctr images import target/podusher-image.tar");
        let node = Self {
            api: Api::from_kubeconfig(&folder.join("kubeconfig")),
            folder,
        };
        node.delete(POLICIES);
        // What a failed test has left would fail the next one too.
        for namespace in ["default", LARGE_PODS] {
            node.delete(&format!("/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0"));
        }
        node
    }

    /// The cluster with no trace of an earlier install, since Helm adopts nothing.
    pub fn emptied() -> Self {
        let node = Self::attach();
        shell("make undeploy");
        node.kubectl("delete --ignore-not-found -k crds").assert_ok();
        node.kubectl(&format!("delete --ignore-not-found namespace/{NAMESPACE}"))
            .assert_ok();
        node
    }

    pub fn deployed(variables: &str) -> Self {
        let node = Self::attach();
        shell(&format!("make deploy IMG={IMAGE} {variables}"));
        node.await_replicas();
        node
    }

    /// The Pods of the operator.
    pub fn replicas(&self) -> Vec<Value> {
        items(
            &self
                .get(&format!(
                    "/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app.kubernetes.io/name=podusher"
                ))
                .json()["items"],
        )
        .to_vec()
    }

    /// Waits until just two replicas are left, and the Service leads to them.
    pub fn await_replicas(&self) {
        let serves = |pod: &Value| {
            pod["status"]["containerStatuses"][0]["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null()
        };
        wait_for("two ready replicas", &[true, true], || {
            self.replicas().iter().map(serves).collect::<Vec<_>>()
        });
        let broken = podusher_e2e::policy("probe", &yaml("features: {nvidiaGpuEnv: {resourceRegex: ['(']}}"));
        wait("the Service", || {
            self.post(&format!("{POLICIES}?dryRun=All"), &broken).is_denied()
        });
    }

    /// Installs or upgrades a chart, and waits until only its replicas are left.
    pub fn helm(&self, chart: &str, flags: &str) {
        shell(&format!(
            "helm upgrade --install podusher {chart} --namespace {NAMESPACE} --create-namespace --wait {flags}"
        ));
        self.await_replicas();
    }

    pub fn assert_replicas_run(&self, image: &str) {
        for replica in self.replicas() {
            assert_eq!(replica["spec"]["containers"][0]["image"], image);
        }
    }

    pub fn await_guarded(&self) {
        wait("Pods to be guarded", || {
            self.try_pod("default", &privileged_pod()).is_denied()
        });
    }

    /// What a container of the default namespace has printed so far. While the kubelet replaces a container, it gives
    /// an error of its own as the log.
    fn output_of(&self, source: &str) -> String {
        self.kubectl(&format!("logs {source}")).stdout.trim().to_owned()
    }

    /// Waits until a container has printed just this.
    #[track_caller]
    pub fn await_output(&self, source: &str, expected: &str) {
        wait_for(source, expected, || self.output_of(source));
    }

    /// Waits until a container has printed each of these phrases.
    #[track_caller]
    pub fn await_phrases(&self, source: &str, phrases: &[&str]) {
        for phrase in phrases {
            wait(&format!("{source} to print {phrase:?}"), || {
                self.output_of(source).contains(phrase)
            });
        }
    }

    pub fn assert_gpus_are_hidden(&self) {
        let script = "echo $NVIDIA_VISIBLE_DEVICES; sleep 600";
        let mut printer = pod(&format!("command: [sh, -c, '{script}']"));
        printer["spec"]["terminationGracePeriodSeconds"] = 0.into();
        let create = |name: &str| {
            let mut named = printer.clone();
            named["metadata"]["name"] = name.into();
            self.create_pod("default", &named).assert_ok();
        };
        create("before");
        self.apply_policy("guards", GUARDS);
        create("after");
        let mut template = json!({"metadata": {"labels": {"app": "printer"}}, "spec": printer["spec"]});
        let spec = json!({"selector": {"matchLabels": {"app": "printer"}}, "template": template});
        self.post(
            "/apis/apps/v1/namespaces/default/deployments",
            &json!({"metadata": {"name": "printer"}, "spec": spec}),
        )
        .assert_ok();
        (template["metadata"], template["spec"]["restartPolicy"]) = (json!({}), "Never".into());
        self.post(
            "/apis/batch/v1/namespaces/default/jobs",
            &json!({"metadata": {"name": "printer"}, "spec": {"template": template}}),
        )
        .assert_ok();
        self.await_output("before", "all");
        let debug = [
            "debug",
            "before",
            "--profile=baseline",
            "--image=localhost/workload:1",
            "-c=shell",
            "--",
            "sh",
            "-c",
            script,
        ];
        run(self.kubectl_command().args(debug), "").assert_ok();
        for source in ["after", "deployment/printer", "job/printer", "before -c shell"] {
            self.await_output(source, "void");
        }
        self.kubectl("delete deployment/printer job/printer pod/before pod/after")
            .assert_ok();
    }

    /// Leaves the policy `early` in place. It matches every Pod, and changes none.
    pub fn assert_early_policy_is_registered(&self) {
        let spec = "{early: true, features: {defaultScheduler: {schedulerName: default-scheduler}}}";
        self.apply_policy("early", spec);
        assert_eq!(
            items(&self.get(&format!("{MUTATING}/0-podusher")).assert_ok()["webhooks"]).len(),
            1
        );
        self.try_pod("default", &pod("{}")).assert_ok();
    }

    pub fn assert_least_privilege(&self) {
        self.assert_early_policy_is_registered();
        let operator = self.as_user(&format!("system:serviceaccount:{NAMESPACE}:podusher"), &[]);
        let secrets = format!("/api/v1/namespaces/{NAMESPACE}/secrets");
        operator.get(&format!("{secrets}/podusher-webhook-cert")).assert_ok();
        let other = json!({"metadata": {"name": "other"}});
        let mut attempts = vec![
            operator.get(&format!("{secrets}/other")),
            operator.get(&secrets),
            operator.post(&secrets, &other),
            operator.try_pod("default", &pod("{}")),
            operator.post(podusher_e2e::EXEMPTIONS, &other),
            operator.delete("/api/v1/namespaces/default/pods/any"),
        ];
        for kind in [MUTATING, VALIDATING] {
            let path = format!("{kind}/other");
            attempts.extend([
                operator.post(kind, &other),
                operator.put(&path, &other),
                operator.patch(&path, &other),
                operator.delete(&path),
            ]);
        }
        attempts
            .iter()
            .for_each(|reply| says(&reply.text, &["forbidden", "cannot"]));
    }

    pub fn assert_uninstalled(&self) {
        wait_for("the webhook configurations to go", &[404, 404], || {
            [MUTATING, VALIDATING].map(|kind| self.get(&format!("{kind}/podusher")).status)
        });
        wait_for("the early one to go", &404, || {
            self.get(&format!("{MUTATING}/0-podusher")).status
        });
        wait("Pods to be admitted", || {
            self.try_pod("default", &privileged_pod()).is_ok()
        });
        wait("the replicas to end", || self.replicas().is_empty());
        assert_eq!(
            [MUTATING, VALIDATING].map(|kind| self.get(&format!("{kind}/podusher")).status),
            [404, 404]
        );
        assert!(
            !items(&self.get(POLICIES).assert_ok()["items"]).is_empty(),
            "the policies should stay"
        );
        // The replicas have ended, so this is the last word.
        for policy in items(&self.get(POLICIES).assert_ok()["items"]) {
            let generation = &policy["metadata"]["generation"];
            let ready = json!({
                "type": "Ready",
                "status": "False",
                "reason": "Uninstalled",
                "message": "Podusher was uninstalled, so nothing enforces this policy.",
                "observedGeneration": generation,
                "lastTransitionTime": policy["status"]["conditions"][0]["lastTransitionTime"],
            });
            assert_eq!(
                policy["status"],
                json!({"observedGeneration": generation, "conditions": [ready]})
            );
        }
        let namespace = self.get(&format!("/api/v1/namespaces/{NAMESPACE}")).assert_ok();
        assert_eq!(namespace["status"]["phase"], "Active");
        let ours =
            "get clusterroles,clusterrolebindings,serviceaccounts,jobs -A -l app.kubernetes.io/component=uninstall";
        assert_eq!(self.kubectl(ours).assert_ok(), "");
    }

    pub fn leader(&self) -> String {
        text(
            &self
                .get(&format!(
                    "/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/podusher"
                ))
                .json()["spec"]["holderIdentity"],
        )
        .to_owned()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.kubectl("get pods,admissionpolicies -A -o wide").stdout);
            eprintln!(
                "{}",
                self.kubectl("get events -A --field-selector=type=Warning,reason!=MissingClusterDNS")
                    .stdout
            );
            eprintln!(
                "{}",
                self.kubectl(&format!(
                    "-n {NAMESPACE} logs -l app.kubernetes.io/name --prefix --tail=20"
                ))
                .stdout
            );
        }
    }
}
