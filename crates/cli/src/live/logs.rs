//! `logs`: every replica's, line by line as they come.

use anyhow::{Result, ensure};
use futures::{AsyncBufReadExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};
use podusher_engine::text;

use super::Cluster;
use crate::{args::Logs, output};

pub async fn logs(cluster: &Cluster<'_>, logs: &Logs) -> Result<bool> {
    let mut pods = cluster.replicas().await?;
    pods.retain(|pod| logs.node.as_ref().is_none_or(|node| pod["spec"]["nodeName"] == *node));
    ensure!(
        !pods.is_empty(),
        "there is no replica{}",
        logs.node
            .as_ref()
            .map(|node| format!(" on the node {node}"))
            .unwrap_or_default()
    );
    let params = LogParams {
        container: Some("podusher".into()),
        follow: logs.follow,
        tail_lines: logs.tail.map(Into::into),
        ..LogParams::default()
    };
    let (mut streams, mut whole) = (Vec::new(), true);
    for pod in &pods {
        let name = text(&pod["metadata"]["name"]);
        match Api::<Pod>::namespaced(cluster.client.clone(), text(&pod["metadata"]["namespace"]))
            .log_stream(name, &params)
            .await
        {
            Ok(log) => streams.push(log.lines().map(move |line| (name, line)).boxed_local()),
            Err(error) => {
                output::note(&format!(
                    "warning: replica {name}: {}",
                    podusher_client::describe(&error)
                ));
                whole = false;
            }
        }
    }
    let mut lines = if logs.follow {
        stream::select_all(streams).boxed_local()
    } else {
        stream::iter(streams).flatten().boxed_local()
    };
    while let Some((name, line)) = lines.next().await {
        if !output::line(&format!("[{name}] {}", line?)) {
            break;
        }
    }
    Ok(whole)
}
