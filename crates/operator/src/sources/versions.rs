//! Finds out whether the cluster serves a guarded kind only in versions that no entry can name.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::Client;
use podusher_engine::{PIPELINES, Pipeline};
use tokio::sync::watch::Sender;

/// It changes only with an upgrade of the cluster.
const INTERVAL: Duration = Duration::from_mins(1);

/// Keeps the list of the pipelines that guard nothing for that reason. `None` until it is known.
pub async fn follow(client: Client, unguarded: Sender<Option<Vec<&'static Pipeline>>>) {
    loop {
        if let Ok(served) = client.list_api_groups().await {
            let found = PIPELINES
                .iter()
                .filter(|pipeline| is_out_of_reach(pipeline, &served.groups));
            unguarded.send_replace(Some(found.collect()));
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn is_out_of_reach(pipeline: &Pipeline, served: &[APIGroup]) -> bool {
    pipeline.resources.iter().any(|resource| {
        let group = served.iter().find(|group| group.name == resource.group);
        group.is_some_and(|group| group.versions.iter().all(|served| served.version != resource.version))
    })
}
