//! A real etcd and kube-apiserver on loopback. They need neither root nor a container engine.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
};

use rcgen::{KeyPair, PublicKeyData};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, Collector, Identity, NAMESPACE, Process, free_port, tool, wait};

/// Keeps a record of what the operator asks of the API server.
const AUDIT_POLICY: &str =
    "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived, ResponseStarted],
  rules: [{level: Metadata, users: [operator]}]}";

pub struct ControlPlane {
    api: Api,
    pub port: u16,
    /// Those of the users `admin` and `operator`.
    tokens: [String; 2],
    command: Command,
    apiserver: Option<Process>,
    etcd: Process,
    home: TempDir,
}

impl Deref for ControlPlane {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

fn random_token() -> String {
    KeyPair::generate()
        .unwrap()
        .der_bytes()
        .iter()
        .rev()
        .take(16)
        .fold(String::new(), |hex, byte| hex + &format!("{byte:02x}"))
}

/// Gives the API server a certificate from a new CA, and writes the kubeconfigs that trust it.
fn issue_certificate(home: &Path, port: u16, [admin, operator]: &[String; 2]) {
    let write = |name: &str, text: &str| std::fs::write(home.join(name), text).unwrap();
    let identity = Identity::new(&["127.0.0.1"]);
    write("api.crt", &identity.certificate);
    write("api.key", &identity.key);
    write("api-ca.crt", &identity.authority);
    for (file, token) in [("kubeconfig", admin), ("operator.kubeconfig", operator)] {
        let authority = k8s_openapi::ByteString(identity.authority.clone().into());
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": {"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": authority}}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        });
        write(file, &config.to_string());
    }
}

impl ControlPlane {
    /// Starts one that has the CRD and the operator's namespace.
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap())
    }

    pub fn start_in(home: TempDir) -> Self {
        let write = |name: &str, text: &str| std::fs::write(home.path().join(name), text).unwrap();
        let port = free_port();
        let accounts = KeyPair::generate().unwrap();
        write("accounts.key", &accounts.serialize_pem());
        write("accounts.pub", &accounts.public_key_pem());
        write("audit.yaml", AUDIT_POLICY);
        let tokens = [random_token(), random_token()];
        let [admin, operator] = &tokens;
        write(
            "tokens.csv",
            &format!("{admin},admin,admin,system:masters\n{operator},operator,operator\n"),
        );
        issue_certificate(home.path(), port, &tokens);

        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = Command::new(tool("etcd"));
        etcd.args([
            "--listen-client-urls",
            &client,
            "--advertise-client-urls",
            &client,
            "--listen-peer-urls",
            &peer,
        ]);
        let etcd = Process::spawn(
            etcd.current_dir(&home).env("ETCD_UNSUPPORTED_ARCH", "arm64"),
            home.path().join("etcd.log"),
        );
        let flags = format!(
            "--etcd-servers={client} --bind-address=127.0.0.1 --secure-port={port} --advertise-address=127.0.0.1
            --endpoint-reconciler-type=none --tls-cert-file=api.crt --tls-private-key-file=api.key
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16
            --service-account-issuer=local --service-account-key-file=accounts.pub
            --service-account-signing-key-file=accounts.key --allow-privileged
            --audit-policy-file=audit.yaml --audit-log-path=audit.log --runtime-config=api/beta=true"
        );
        let mut command = Command::new(tool("kube-apiserver"));
        command.args(flags.split_whitespace()).current_dir(&home);
        if cfg!(mutating_admission_policy) {
            command.arg("--feature-gates=MutatingAdmissionPolicy=true,ImageVolume=true");
        }
        let mut cluster = Self {
            api: Api::from_kubeconfig(&home.path().join("kubeconfig")),
            port,
            tokens,
            command,
            apiserver: None,
            etcd,
            home,
        };
        cluster.restart_apiserver();
        cluster.namespace(NAMESPACE, &Value::Null);
        cluster.namespace("default", &Value::Null);
        cluster.grant("operator", &json!({"kind": "User", "name": "operator"}));
        for crd in podusher_api::crds() {
            cluster.install_crd(crd);
        }
        cluster
    }

    /// Makes a user or group an administrator.
    pub fn grant(&self, name: &str, subject: &Value) {
        let binding = json!({"metadata": {"name": name}, "subjects": [subject], "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}});
        self.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding)
            .assert_ok();
    }

    /// Starts `kube-controller-manager` or `kube-scheduler`, with no port of its own.
    pub fn component(&self, name: &str, flags: &[&str]) -> Process {
        let mut command = Command::new(tool(name));
        command
            .args(["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"])
            .args(flags)
            .current_dir(&self.home);
        Process::spawn(&mut command, self.file(format!("{name}.log")))
    }

    /// Adds a Node that is ready, though no kubelet runs it.
    pub fn add_node(&self, name: &str) {
        let resources = json!({"cpu": "64", "memory": "1Ti", "pods": "110", "nvidia.com/gpu": "8"});
        let status = json!({"capacity": resources, "conditions": [{"type": "Ready", "status": "True"}]});
        let node = json!({"metadata": {"name": name, "labels": {"pool": "gpu"}}, "status": status});
        self.post("/api/v1/nodes", &node).assert_ok();
        self.patch(&format!("/api/v1/nodes/{name}"), &json!({"spec": {"taints": null}}))
            .assert_ok();
    }

    pub fn stop_apiserver(&mut self) {
        self.apiserver = None;
    }

    /// Restarts the API server so that a list's token expires within seconds, and not after five minutes.
    pub fn compact_often(&mut self) {
        self.command
            .args(["--watch-cache=false", "--etcd-compaction-interval=1s"]);
        self.restart_apiserver();
    }

    pub fn restart_apiserver(&mut self) {
        self.stop_apiserver();
        let apiserver = self.apiserver.insert(Process::spawn(
            &mut self.command,
            self.home.path().join("apiserver.log"),
        ));
        wait("the API server", || {
            assert!(!apiserver.has_ended(), "the API server did not start");
            self.api.get("/readyz").is_ok()
        });
    }

    /// Restarts the API server without MutatingAdmissionPolicy, if it has that.
    pub fn stop_serving_mutating_policies(&mut self) {
        if cfg!(mutating_admission_policy) {
            self.command.args([
                "--feature-gates=MutatingAdmissionPolicy=false",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=false",
            ]);
            self.restart_apiserver();
        }
    }

    /// Restarts the API server so that it traces every request.
    pub fn trace_to(&mut self, collector: &Collector) {
        let configuration = json!({
            "apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "TracingConfiguration",
            "endpoint": format!("127.0.0.1:{}", collector.grpc_port), "samplingRatePerMillion": 1_000_000,
        });
        std::fs::write(self.file("tracing.json"), configuration.to_string()).unwrap();
        self.command.arg("--tracing-config-file=tracing.json");
        self.restart_apiserver();
    }

    /// Restarts the API server so that its `audit.log` holds every write of a Pod or a Namespace, whole.
    pub fn log_pods(&mut self) {
        let rule = json!({"level": "RequestResponse", "verbs": ["create", "patch", "update"], "resources": [{"resources": ["pods", "namespaces"]}]});
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
        std::fs::write(self.file("audit.yaml"), policy.to_string()).unwrap();
        self.restart_apiserver();
    }

    /// Restarts the API server under a new CA.
    pub fn change_authority(&mut self) {
        self.stop_apiserver();
        issue_certificate(self.home.path(), self.port, &self.tokens);
        self.api = Api::from_kubeconfig(&self.file("kubeconfig"));
        self.restart_apiserver();
    }

    /// Runs a program with what a Pod has in place of a kubeconfig. Its `ca.crt` follows the cluster's CA.
    pub fn as_in_a_pod(&self, program: &Path) -> Command {
        const SCRIPT: &str = r#"mount -t tmpfs none /var/run && account=/var/run/secrets/kubernetes.io/serviceaccount &&
            mkdir -p $account && ln -s "$PWD/api-ca.crt" $account/ca.crt && printf %s "$TOKEN" >$account/token &&
            printf default >$account/namespace && exec "$@""#;
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--mount", "sh", "-c", SCRIPT, "sh"])
            .arg(program);
        command
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", self.port.to_string());
        command
            .env("TOKEN", &self.tokens[1])
            .env("HOME", self.home.path())
            .env_remove("KUBECONFIG");
        command
    }

    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.apiserver.iter().chain([&self.etcd]).map(Process::id)
    }

    /// The operator's finished requests so far, each as its verb and resource.
    pub fn operator_requests(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.file("audit.log")).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events
            .map(|event| {
                format!(
                    "{} {}",
                    crate::text(&event["verb"]),
                    crate::text(&event["objectRef"]["resource"])
                )
            })
            .collect()
    }
}
