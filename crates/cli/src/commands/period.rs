//! Reads what was decided in a period, from a file or from the replicas' logs. `history` and `report` both do.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{AsyncBufReadExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;

use crate::{
    cluster::Cluster,
    input::{Lines, Logged, logged_in},
    options::Global,
};

/// Hands on what is logged since a time, about the namespace that `-n` names. Returns how many lines were garbled.
pub async fn read(
    global: &Global,
    file: Option<&Path>,
    since: Option<Timestamp>,
    mut each: impl FnMut(Logged),
) -> Result<usize> {
    let (mut lines, mut garbled) = (0, 0);
    let mut read_line = |line: &str| {
        lines += 1;
        let Some(all) = logged_in(line) else {
            garbled += 1;
            return;
        };
        for logged in all {
            let (time, is_in_namespace) = match &logged {
                Logged::Decision(record) => (
                    record.time,
                    global.namespace.as_ref().is_none_or(|name| *name == record.namespace),
                ),
                Logged::Stop(time, _) => (*time, true),
            };
            if is_in_namespace && since.is_none_or(|since| time >= since) {
                each(logged);
            }
        }
    };
    let Some(file) = file else {
        read_replicas(global, read_line).await?;
        return Ok(garbled);
    };
    let mut log = Lines::open(file)?;
    while let Some(line) = log.next()? {
        read_line(&line);
    }
    ensure!(
        lines > garbled,
        "{}: it is neither an audit log, with one JSON event to a line, nor Podusher's log",
        file.display()
    );
    Ok(garbled)
}

async fn read_replicas(global: &Global, mut read_line: impl FnMut(&str)) -> Result<()> {
    let cluster = Cluster::connect(global).await?;
    for replica in cluster.replicas().await? {
        let pods = cluster.namespaced::<Pod>(replica.namespace());
        for previous in [true, false] {
            let params = LogParams {
                container: Some("podusher".into()),
                previous,
                ..LogParams::default()
            };
            let log = match pods.log_stream(replica.name(), &params).await {
                // A container that never restarted has no earlier log.
                Err(_) if previous => continue,
                log => log.with_context(|| format!("cannot read the log of {}", replica.name()))?,
            };
            let mut lines = log.lines();
            while let Some(line) = lines.next().await {
                read_line(&line?);
            }
        }
    }
    Ok(())
}
