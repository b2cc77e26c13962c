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

/// The last operation writes the annotation that Podusher does. Only the path `/annotated` gets it.
struct Canned(Vec<Value>);

impl Handler for Canned {
    async fn handle(&self, path: &str, _: &http::HeaderMap, body: Bytes) -> Result<Vec<u8>, Refusal> {
        let request = Request::parse(&body)?;
        let mut response = Response::new(&request, None);
        let count = if path == "/annotated" {
            self.0.len()
        } else {
            self.0.len() - 1
        };
        response.patch(&self.0[..count])?;
        response.encode()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let add = |path: String, value| json!({"op": "add", "path": path, "value": value});
    let containers = (0..3).flat_map(|index| {
        [
            add(
                format!("/spec/containers/{index}/env/-"),
                json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}),
            ),
            add(
                format!("/spec/containers/{index}/securityContext"),
                json!({"allowPrivilegeEscalation": false}),
            ),
        ]
    });
    let patch = containers
        .chain([
            add("/spec/schedulerName".into(), "batch".into()),
            add(
                "/metadata/annotations/podusher.dev~1applied".into(),
                "one/defaultScheduler,one/nvidiaGpuEnv,one/securityContext".into(),
            ),
        ])
        .collect();
    podusher_webhook::runtime()?.block_on(async {
        let options = Flags::parse().serving;
        options.start_logging();
        let (replica, listeners) = Replica::start("canned", options).await?;
        replica.loaded.send_replace(Some(0));
        let no_work = std::future::pending::<Error>();
        Ok(replica
            .run(listeners, Canned(patch), Registry::default(), no_work)
            .await?)
    })
}
