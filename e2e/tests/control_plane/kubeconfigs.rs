//! The plugin reaches the cluster wherever kubectl does, and by the same way.

use std::{net::TcpListener, process::Command};

use podusher_e2e::{ControlPlane, Output, Proxy, Relay, free_port, pod, run, says, text, yaml};
use serde_json::{Value, json};

/// One user's way to the cluster.
struct Setup<'a> {
    cluster: &'a ControlPlane,
    kubeconfig: Value,
    variables: Vec<(&'static str, String)>,
    flags: String,
}

impl<'a> Setup<'a> {
    fn new(cluster: &'a ControlPlane) -> Self {
        Self {
            cluster,
            kubeconfig: yaml(&std::fs::read_to_string(&cluster.kubeconfig).unwrap()),
            variables: Vec::new(),
            flags: String::new(),
        }
    }

    fn with_cluster(mut self, change: &Value) -> Self {
        json_patch::merge(&mut self.kubeconfig["clusters"][0]["cluster"], change);
        self
    }

    fn with_user(mut self, user: Value) -> Self {
        self.kubeconfig["users"][0]["user"] = user;
        self
    }

    fn with_variable(mut self, name: &'static str, value: String) -> Self {
        self.variables.push((name, value));
        self
    }

    fn with_flags(self, flags: String) -> Self {
        Self { flags, ..self }
    }

    fn run(&self, mut command: Command) -> Output {
        let file = self.cluster.file("mine");
        std::fs::write(&file, self.kubeconfig.to_string()).unwrap();
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.env("KUBECONFIG", file).envs(self.variables.clone());
        run(command.args(self.flags.split_whitespace()), &pod("{}").to_string())
    }

    /// Both of these try a Pod as a dry run.
    fn kubectl(&self) -> Output {
        let mut command = self.cluster.kubectl_command();
        command.args(["create", "--dry-run=server", "--validate=false", "-f", "-"]);
        self.run(command)
    }

    fn plugin(&self) -> Output {
        self.run(self.cluster.plugin_command("check -f -"))
    }
}

#[test]
fn it_goes_through_a_proxy_just_where_kubectl_does() {
    let cluster = ControlPlane::start();
    let proxy = Proxy::start(cluster.port);
    let address = format!("127.0.0.1:{}", proxy.port);
    let url = || format!("http://{address}");
    let local = || Setup::new(&cluster);
    // This address leads to loopback too, but neither program knows that.
    let remote = || {
        local().with_cluster(
            &json!({"server": format!("https://0.0.0.0:{}", cluster.port), "tls-server-name": "127.0.0.1"}),
        )
    };
    let unless_remote = || remote().with_variable("NO_PROXY", "example.com,0.0.0.0".into());
    let own_proxy = json!({"proxy-url": url()});
    let cases = [
        (remote().with_variable("HTTPS_PROXY", url()), true),
        (remote().with_variable("https_proxy", address.clone()), true),
        (unless_remote().with_variable("HTTPS_PROXY", url()), false),
        (local().with_variable("HTTPS_PROXY", url()), false),
        (local().with_cluster(&own_proxy), true),
        (unless_remote().with_cluster(&own_proxy), true),
    ];
    for (number, (setup, is_proxied)) in cases.iter().enumerate() {
        for program in [Setup::kubectl, Setup::plugin] {
            program(setup).assert_ok();
            assert_eq!(proxy.was_used(), *is_proxied, "case {number}");
        }
    }
}

#[test]
fn it_reads_the_kubeconfigs_and_flags_that_kubectl_does() {
    let cluster = ControlPlane::start();
    let usual = || Setup::new(&cluster);
    let token_file = cluster.file("token");
    std::fs::write(
        &token_file,
        format!("{}\n", text(&usual().kubeconfig["users"][0]["user"]["token"])),
    )
    .unwrap();
    let [absent, mine] = ["absent", "mine"].map(|name| cluster.file(name).display().to_string());
    let closed = json!({"server": format!("https://127.0.0.1:{}", free_port())});
    let relay = Relay::start(&cluster);
    let plain = format!("127.0.0.1:{}", relay.port);
    for setup in [
        usual().with_variable("KUBECONFIG", format!("{absent}::{mine}:")),
        usual().with_user(json!({"tokenFile": token_file})),
        usual().with_user(json!({"tokenFile": "token"})),
        usual().with_cluster(&json!({"server": plain, "certificate-authority-data": null})),
        usual()
            .with_variable("KUBECONFIG", absent.clone())
            .with_flags(format!("--server=http://{plain}")),
        usual()
            .with_cluster(&closed)
            .with_flags(format!("--server=https://127.0.0.1:{}", cluster.port)),
        usual().with_flags("--as=somebody --as-group=system:masters --request-timeout=1m30s".into()),
    ] {
        setup.kubectl().assert_ok();
        setup.plugin().assert_ok();
    }

    // kubectl tries this one without TLS, and fails.
    usual()
        .with_cluster(&json!({"server": format!("127.0.0.1:{}", cluster.port)}))
        .plugin()
        .assert_ok();

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let waits_in_vain = format!("--server=http://{} --request-timeout=1", silent.local_addr().unwrap());
    for (setup, words) in [
        (usual().with_flags("--as=somebody".into()), "User \"somebody\" cannot"),
        (usual().with_flags(format!("--kubeconfig={absent}")), &absent),
        (usual().with_flags("--context=other".into()), "other"),
        (usual().with_flags("--as-group=a".into()), "needs --as"),
        (usual().with_flags("-A".into()), "one namespace"),
        (
            usual().with_user(json!({"tokenFile": absent})),
            "cannot read the tokenFile",
        ),
        (usual().with_flags(waits_in_vain), "timed out"),
    ] {
        says(&setup.plugin().assert_failed(), &[words]);
    }
    let nowhere = usual().with_variable("KUBECONFIG", absent.clone());
    says(&nowhere.plugin().assert_failed(), &["there is none"]);
}

#[test]
fn it_names_itself_and_a_client_certificate_that_it_cannot_use() {
    let cluster = ControlPlane::start();
    cluster.store_policy("p", &yaml(crate::GUARD));
    let as_operator = format!(
        "--kubeconfig={} -A report",
        cluster.file("operator.kubeconfig").display()
    );
    cluster.plugin(&as_operator, "").assert_ok();
    let log = std::fs::read_to_string(cluster.file("audit.log")).unwrap();
    says(&log, &[concat!("kubectl-podusher/", env!("CARGO_PKG_VERSION"))]);

    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey rsa:1024 -nodes -subj /CN=me -keyout me.key -out me.crt".split(' '));
    run(openssl.current_dir(cluster.file("")), "").assert_ok();
    let weak = Setup::new(&cluster).with_user(json!({"client-certificate": "me.crt", "client-key": "me.key"}));
    says(&weak.plugin().assert_failed(), &["client certificate", "2,048 bits"]);
    // The relay is as `kubectl proxy`: plain HTTP, with credentials of its own.
    let relay = Relay::start(&cluster);
    weak.with_flags(format!("--server=http://127.0.0.1:{}", relay.port))
        .plugin()
        .assert_ok();
}
