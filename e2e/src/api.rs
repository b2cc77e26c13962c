//! A blocking client for the API server, and for any other server of a test.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use kube::{Client, Config, client::Body, config::Kubeconfig};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::{NAMESPACE, Output, RUNTIME, items, policy, run, text, tool, wait, wait_for, yaml};

pub const POLICIES: &str = "/apis/podusher.dev/v1alpha1/admissionpolicies";
pub const EXEMPTIONS: &str = "/apis/podusher.dev/v1alpha1/exemptions";
pub const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
pub const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

#[derive(Debug, Default)]
pub struct Reply {
    /// Zero if there was no answer.
    pub status: u16,
    pub text: String,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_ok(&self) -> Value {
        assert!(self.is_ok(), "{}: {}", self.status, self.text);
        self.json()
    }

    /// Whether a webhook said no, which a failed call is not.
    pub fn is_denied(&self) -> bool {
        self.text.contains("denied the request")
    }

    #[track_caller]
    pub fn denial(&self) -> String {
        assert!(self.is_denied(), "not denied: {}", self.text);
        text(&self.json()["message"]).to_owned()
    }
}

#[derive(Clone)]
pub struct Api {
    pub(crate) client: Client,
    headers: Vec<(&'static str, String)>,
    /// For a client that calls one of our servers as the API server would.
    token: Option<Arc<TokenSource>>,
    pub kubeconfig: PathBuf,
}

/// Reads a server's token from its Secret, and again before that could have run out.
struct TokenSource {
    cluster: Api,
    server: String,
    known: Mutex<Option<(String, Instant)>>,
}

impl TokenSource {
    fn current(&self) -> String {
        let mut known = self.known.lock().unwrap();
        known.take_if(|(_, read)| read.elapsed() > Duration::from_secs(30) && self.cluster.get("/readyz").is_ok());
        known
            .get_or_insert_with(|| (self.cluster.token_of(&self.server), Instant::now()))
            .0
            .clone()
    }
}

impl Api {
    fn new(mut config: Config, kubeconfig: PathBuf) -> Self {
        let _context = RUNTIME.enter();
        (config.default_retry, config.proxy_url) = (false, None);
        config.disable_compression = true;
        Self {
            client: podusher_client::connect(config).unwrap(),
            headers: Vec::new(),
            token: None,
            kubeconfig,
        }
    }

    pub fn from_kubeconfig(path: &Path) -> Self {
        let options = kube::config::KubeConfigOptions::default();
        let config = RUNTIME.block_on(Config::from_custom_kubeconfig(
            Kubeconfig::read_from(path).unwrap(),
            &options,
        ));
        Self::new(config.unwrap(), path.to_owned())
    }

    /// A client of any URL, which trusts the certificates in `authority`.
    pub fn at(url: &str, authority: &str) -> Self {
        Self::at_as(url, "127.0.0.1", authority)
    }

    /// A client of a server whose certificate has another name than its URL.
    pub fn at_as(url: &str, name: &str, authority: &str) -> Self {
        let mut config = Config::new(url.parse().unwrap());
        config.tls_server_name = Some(name.into());
        let roots: Vec<_> = CertificateDer::pem_slice_iter(authority.as_bytes())
            .map(|root| root.unwrap().to_vec())
            .collect();
        config.root_cert = Some(roots).filter(|roots| !roots.is_empty());
        Self::new(config, PathBuf::new())
    }

    #[must_use]
    pub fn as_user(&self, user: &str, groups: &[String]) -> Self {
        let groups = groups.iter().map(|group| ("Impersonate-Group", group.clone()));
        Self {
            headers: groups.chain([("Impersonate-User", user.to_owned())]).collect(),
            ..self.clone()
        }
    }

    /// The current token of `podusher` or another of our servers.
    pub fn token_of(&self, server: &str) -> String {
        let name = format!("{server}-webhook-cert");
        wait("a token", || {
            self.get(&format!("/api/v1/namespaces/{NAMESPACE}/secrets/{name}"))
                .json()["data"]["token"]
                .is_string()
        });
        self.secret(NAMESPACE, &name, "token")
    }

    /// Ends each path in the token of one of our servers.
    #[must_use]
    pub fn with_token_of(mut self, server: &str, cluster: &Self) -> Self {
        let source = TokenSource {
            cluster: cluster.clone(),
            server: server.to_owned(),
            known: Mutex::default(),
        };
        source.current();
        self.token = Some(source.into());
        self
    }

    pub fn send(&self, method: &str, path: &str, content_type: &str, body: Vec<u8>) -> Reply {
        let path = match &self.token {
            Some(token) => {
                let (path, query) = path.split_at(path.find('?').unwrap_or(path.len()));
                format!("{path}/{}{query}", token.current())
            }
            None => path.to_owned(),
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", content_type);
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        let reply = RUNTIME.block_on(async {
            let (head, body) = self
                .client
                .send(request.body(Body::from(body)).unwrap())
                .await?
                .into_parts();
            let warning = |header: &http::HeaderValue| String::from_utf8_lossy(header.as_bytes()).replace("\\\"", "\"");
            let warnings = head.headers.get_all("Warning").iter().map(warning).collect();
            let text = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
            Ok(Reply {
                status: head.status.as_u16(),
                text,
                warnings,
            })
        });
        reply.unwrap_or_else(|error| Reply {
            text: podusher_client::describe(&error),
            ..Reply::default()
        })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "application/json", Vec::new())
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "application/json", Vec::new())
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, "application/json", body.to_string().into())
    }

    pub fn put(&self, path: &str, body: &Value) -> Reply {
        self.send("PUT", path, "application/json", body.to_string().into())
    }

    /// A JSON patch if `patch` is a list, and else a merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Reply {
        let kind = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        self.send("PATCH", path, kind, patch.to_string().into())
    }

    pub fn kubectl_command(&self) -> Command {
        let mut command = Command::new(tool("kubectl"));
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubeconfig.with_file_name("cache"));
        command
    }

    /// Runs kubectl with these words, and `input` on its standard input.
    pub fn kubectl_with(&self, words: &str, input: &str) -> Output {
        run(
            self.kubectl_command()
                .args(words.split_whitespace())
                .current_dir(crate::repository("")),
            input,
        )
    }

    pub fn kubectl(&self, words: &str) -> Output {
        self.kubectl_with(words, "")
    }

    pub fn plugin_command(&self, words: &str) -> Command {
        let mut command = Command::new(crate::binary("kubectl-podusher"));
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .args(words.split_whitespace())
            .current_dir(crate::repository(""));
        command
    }

    /// Runs the plugin with these words, and `input` on its standard input.
    pub fn plugin(&self, words: &str, input: &str) -> Output {
        run(&mut self.plugin_command(words), input)
    }

    /// The path of a kubeconfig that acts as another user.
    pub fn kubeconfig_as(&self, user: &str) -> String {
        let mut config = yaml(&std::fs::read_to_string(&self.kubeconfig).unwrap());
        config["users"][0]["user"]["as"] = user.into();
        let file = self.kubeconfig.with_file_name(format!("{user}.kubeconfig"));
        std::fs::write(&file, config.to_string()).unwrap();
        file.display().to_string()
    }

    /// Installs a CRD that keeps whatever its objects hold.
    pub fn install_kind(&self, group: &str, version: &str, kind: &str) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        });
        self.install_crd(&json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec}));
    }

    /// Creates a namespace with its default ServiceAccount, for which there may be no controller.
    pub fn namespace(&self, name: &str, labels: &Value) {
        self.post(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": name, "labels": labels}}),
        );
        let account = self.post(
            &format!("/api/v1/namespaces/{name}/serviceaccounts"),
            &json!({"metadata": {"name": "default"}}),
        );
        assert!(account.is_ok() || account.status == 409, "{}", account.text);
    }

    /// A client of the user `tenant`, who gets the rules of the role `edit` in a namespace.
    #[must_use]
    pub fn tenant_of(&self, namespace: &str) -> Self {
        for role in ["edit", "view"] {
            let role_ref = json!({"kind": "ClusterRole", "name": format!("system:aggregate-to-{role}")});
            let binding = json!({"metadata": {"name": role}, "subjects": [{"kind": "User", "name": "tenant"}], "roleRef": role_ref});
            let bindings = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings");
            self.post(&bindings, &binding).assert_ok();
        }
        let tenant = self.as_user("tenant", &[]);
        wait("the tenant's rights", || {
            tenant.get(&format!("/api/v1/namespaces/{namespace}/pods")).is_ok()
        });
        tenant
    }

    /// Creates a CRD, and waits until its kind is served.
    pub fn install_crd(&self, crd: &Value) {
        self.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
            .assert_ok();
        let spec = &crd["spec"];
        let [group, version, plural] =
            [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]].map(text);
        wait("a CRD to be served", || {
            self.get(&format!("/apis/{group}/{version}/{plural}")).is_ok()
        });
    }

    /// Creates or replaces a policy, without waiting.
    #[track_caller]
    pub fn store_policy(&self, name: &str, spec: &Value) {
        let created = self.post(POLICIES, &policy(name, spec));
        if created.status == 409 {
            self.patch(
                &format!("{POLICIES}/{name}"),
                &json!([{"op": "replace", "path": "/spec", "value": spec}]),
            )
            .assert_ok();
        } else {
            created.assert_ok();
        }
    }

    /// Creates or replaces a policy from its spec in YAML, and waits until it is Ready.
    #[track_caller]
    pub fn apply_policy(&self, name: &str, spec: &str) {
        self.store_policy(name, &yaml(spec));
        self.await_reason(name, "Ready", "InForce");
    }

    pub fn status(&self, policy: &str) -> Value {
        self.get(&format!("{POLICIES}/{policy}")).json()["status"].clone()
    }

    /// Waits until a condition of a policy's current generation has a reason.
    #[track_caller]
    pub fn await_reason(&self, policy: &str, kind: &str, reason: &str) {
        wait_for(&format!("{kind} of {policy}"), &reason, || {
            let policy = self.get(&format!("{POLICIES}/{policy}")).json();
            match reason_of(&policy, kind) {
                own if own == reason => own,
                own => format!("{own} in {}", policy["status"]["conditions"]),
            }
        });
    }

    #[track_caller]
    pub fn await_all_ready(&self) {
        wait_for("every policy", &0, || {
            items(&self.get(POLICIES).assert_ok()["items"])
                .iter()
                .filter(|policy| reason_of(policy, "Ready") != "InForce")
                .count()
        });
    }

    /// Creates a Pod as a dry run.
    pub fn try_pod(&self, namespace: &str, pod: &Value) -> Reply {
        self.post(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), pod)
    }

    pub fn create_pod(&self, namespace: &str, pod: &Value) -> Reply {
        self.post(&format!("/api/v1/namespaces/{namespace}/pods"), pod)
    }

    /// One key of a Secret.
    pub fn secret(&self, namespace: &str, name: &str, key: &str) -> String {
        let secret = self
            .get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}"))
            .json();
        let bytes = serde_json::from_value::<k8s_openapi::ByteString>(secret["data"][key].clone()).unwrap_or_default();
        String::from_utf8_lossy(&bytes.0).into_owned()
    }

    /// The sum of the series at `/metrics` whose lines hold all of `words`. There must be one.
    #[track_caller]
    pub fn metric(&self, words: &[&str]) -> f64 {
        let metrics = self.get("/metrics").text;
        let mut values = Vec::new();
        for line in metrics.lines() {
            if !line.starts_with('#') && words.iter().all(|word| line.contains(word)) {
                values.push(line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
            }
        }
        assert!(!values.is_empty(), "no series holds {words:?}:\n{metrics}");
        values.iter().sum()
    }
}

fn reason_of(policy: &Value, kind: &str) -> String {
    let current = |condition: &&Value| {
        condition["type"] == kind && condition["observedGeneration"] == policy["metadata"]["generation"]
    };
    items(&policy["status"]["conditions"])
        .iter()
        .find(current)
        .map(|condition| text(&condition["reason"]).to_owned())
        .unwrap_or_default()
}
