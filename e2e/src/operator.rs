//! The operator, run beside a control plane.

use std::{
    ops::Deref,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::json;

use crate::{Api, ControlPlane, Identity, Process, Relay, Server, binary, free_port, wait};

pub const NAMESPACE: &str = "podusher-system";

/// One running replica. Dropping it is a SIGKILL.
pub struct Replica {
    pub process: Process,
    pub port: u16,
    /// Its `/metrics`, `/healthz` and `/readyz`.
    pub probes: Api,
    pub probes_port: u16,
}

impl Deref for Replica {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Replica {
    /// The address of its inspection API, from its log.
    pub fn inspection(&self) -> String {
        let line = self
            .log()
            .lines()
            .rfind(|line| line.contains("--inspect-addr"))
            .unwrap()
            .to_owned();
        line.split_whitespace()
            .find_map(|word| word.strip_prefix("address="))
            .unwrap()
            .to_owned()
    }

    #[must_use]
    pub fn ready(self) -> Self {
        wait("a replica to be ready", || self.probes.get("/readyz").is_ok());
        self
    }
}

impl ControlPlane {
    /// Starts one of our servers on `port`, registered at `public_port`, without waiting for it.
    pub fn spawn(&self, mut command: Command, port: u16, public_port: u16) -> Replica {
        let probes = free_port();
        if command.get_envs().all(|(name, _)| name != "KUBECONFIG") {
            command.env("KUBECONFIG", self.file("operator.kubeconfig"));
        }
        command.env("PODUSHER_INSPECT_ADDR", "127.0.0.1:0").args([
            format!("--namespace={NAMESPACE}"),
            "--bind-address=127.0.0.1".into(),
            format!("--port={port}"),
            format!("--webhook-url=https://127.0.0.1:{public_port}"),
            format!("--metrics-addr=127.0.0.1:{probes}"),
        ]);
        let process = Process::spawn(
            command.current_dir(self.file("")),
            self.file(format!("podusher-{port}.log")),
        );
        Replica {
            process,
            port,
            probes: Api::at(&format!("http://127.0.0.1:{probes}"), ""),
            probes_port: probes,
        }
    }

    pub fn spawn_operator(&self, port: u16, public_port: u16, flags: &[&str]) -> Replica {
        let mut command = Command::new(binary("podusher"));
        command.args(flags);
        self.spawn(command, port, public_port)
    }

    /// Starts a replica that reaches the API server through a relay, and waits until it is ready.
    pub fn operator_behind(&self, relay: &Relay, port: u16, public_port: u16) -> Replica {
        let mut command = Command::new(binary("podusher"));
        command
            .arg("--enable-leader-election")
            .env("KUBECONFIG", &relay.kubeconfig);
        self.spawn(command, port, public_port).ready()
    }

    /// Passes the calls to `port` on to each replica in turn, as a Service would if every call had its own connection.
    pub fn balance(&self, port: u16, replicas: &[&Replica]) -> Server {
        let backends: Vec<_> = replicas.iter().map(|replica| self.stranger(replica)).collect();
        let [certificate, key, authority] = ["tls.crt", "tls.key", "ca.crt"].map(|key| self.certificate_file(key));
        let turn = AtomicUsize::new(0);
        Server::start(
            port,
            Some(&Identity {
                certificate,
                key,
                authority,
            }),
            move |path, body| {
                let backend = &backends[turn.fetch_add(1, Ordering::Relaxed) % backends.len()];
                let reply = backend.send("POST", path, "application/json", body);
                (reply.status, reply.text.into())
            },
        )
    }

    /// Starts the only replica, and waits until it is ready.
    pub fn operator(&self, flags: &[&str]) -> Replica {
        let port = free_port();
        self.spawn_operator(port, port, flags).ready()
    }

    /// Writes the EndpointSlice of the webhook's Service, as its controller would. Nothing calls its address.
    pub fn set_endpoint_ready(&self, is_ready: bool) {
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": {"name": "webhook", "labels": {"kubernetes.io/service-name": "podusher-webhook"}},
            "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": is_ready}}],
        });
        self.kubectl_with(&format!("-n {NAMESPACE} apply -f -"), &slice.to_string())
            .assert_ok();
    }

    pub fn certificate_file(&self, key: &str) -> String {
        self.secret(NAMESPACE, "podusher-webhook-cert", key)
    }

    /// A client that calls a replica as the API server would.
    pub fn direct(&self, replica: &Replica) -> Api {
        self.stranger(replica).with_token_of("podusher", self)
    }

    /// A client that trusts a replica, and knows no token.
    pub fn stranger(&self, replica: &Replica) -> Api {
        Api::at(
            &format!("https://127.0.0.1:{}", replica.port),
            &self.certificate_file("ca.crt"),
        )
    }
}
