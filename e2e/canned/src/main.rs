//! Answers every review with the same patch, on the operator's own server. It is the floor of the benchmarks.

use bytes::Bytes;
use clap::Parser;
use podusher_webhook::{
    Error, Handler, Options, Refusal, Replica,
    review::{Request, Response},
};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    serving: Options,
}

/// The patches that Podusher gives the benchmarks' Pods. The path `/init` is for the one with an init container.
struct Canned {
    plain: Vec<Value>,
    with_init: Vec<Value>,
}

impl Handler for Canned {
    async fn handle(&self, path: &str, _: &http::HeaderMap, body: Bytes) -> Result<Vec<u8>, Refusal> {
        let request = Request::parse(&body)?;
        let mut response = Response::new(&request, None);
        response.patch(if path == "/init" { &self.with_init } else { &self.plain })?;
        response.encode()
    }

    /// The benchmarks register it themselves, so they need the token that is never renewed.
    fn is_conversion(&self, _: &str) -> bool {
        true
    }
}

fn patch(containers: &[&str]) -> Vec<Value> {
    let add = |path: &str, value| json!({"op": "add", "path": path, "value": value});
    let mut patch = Vec::new();
    for container in containers {
        let void = json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"});
        patch.push(add(&format!("/spec/{container}/env/-"), void));
        patch.push(add(
            &format!("/spec/{container}/securityContext"),
            json!({"allowPrivilegeEscalation": false}),
        ));
    }
    let applied = "one/defaultScheduler,one/nvidiaGpuEnv,one/securityContext";
    patch.push(add("/spec/schedulerName", "batch".into()));
    patch.push(add("/metadata/annotations/podusher.dev~1applied", applied.into()));
    patch
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let containers = ["initContainers/0", "containers/0", "containers/1", "containers/2"];
    let canned = Canned {
        plain: patch(&containers[1..]),
        with_init: patch(&containers),
    };
    podusher_webhook::runtime()?.block_on(async {
        let options = Flags::parse().serving;
        options.start_logging();
        let (replica, listeners) = Replica::start("canned", options).await?;
        replica.loaded.send_replace(Some(0));
        let no_work = std::future::pending::<Error>();
        Ok(replica.run(listeners, canned, Registry::default(), no_work).await?)
    })
}
