//! `logs`: every replica's, line by line as they come.

use anyhow::{Result, ensure};
use futures::{AsyncBufReadExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;

use crate::{
    cluster::Cluster,
    options::{Global, Logs},
    output::{self, Exit, Pipe},
};

pub async fn run(global: &Global, options: &Logs) -> Result<Exit> {
    let cluster = Cluster::connect(global).await?;
    let mut replicas = cluster.replicas().await?;
    if let Some(node) = &options.node {
        replicas.retain(|replica| replica.node() == Some(node));
        ensure!(!replicas.is_empty(), "there is no replica on the node {node}");
    }
    ensure!(!replicas.is_empty(), "there is no replica");

    let params = LogParams {
        container: Some("podusher".into()),
        follow: options.follow,
        tail_lines: options.tail.map(Into::into),
        ..LogParams::default()
    };
    let mut exit = Exit::Success;
    let mut logs = Vec::new();
    for replica in &replicas {
        let name = replica.name();
        let pods = cluster.namespaced::<Pod>(replica.namespace());
        match pods.log_stream(name, &params).await {
            Ok(log) => logs.push(log.lines().map(move |line| (name, line)).boxed_local()),
            Err(error) => {
                output::note(&format!(
                    "warning: replica {name}: {}",
                    podusher_client::describe(&error)
                ));
                exit = Exit::Failure;
            }
        }
    }

    // Followed logs never end, so they are interleaved. Others are printed one after another.
    let mut lines = if options.follow {
        stream::select_all(logs).boxed_local()
    } else {
        stream::iter(logs).flatten().boxed_local()
    };
    while let Some((name, line)) = lines.next().await {
        if output::line(&format!("[{name}] {}", line?)) == Pipe::Closed {
            break;
        }
    }
    Ok(exit)
}
