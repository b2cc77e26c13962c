//! `podusher mark-uninstalled`: has every policy say that nothing enforces it.
//!
//! Helm runs this once it has deleted the Deployment and its roles, so no leader can write `Ready` back. The other
//! installs run `config/mark-uninstalled.sh`, which writes the same status and needs no image.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::{TryStreamExt, stream};
use jiff::Timestamp;
use kube::{
    Client, Config, Resource, ResourceExt,
    api::{ListParams, PostParams},
    core::Request,
};
use podusher_client::{List, describe};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::state::statuses::RawPolicy;

const REASON: &str = "Uninstalled";
const MAX_ROUNDS: usize = 5;
const CONCURRENT_WRITES: usize = 8;
/// The leader has lost its roles, but an API server may not know yet. It would write its own status back in this time.
const PAUSE: Duration = Duration::from_secs(2);
const REQUEST_TIME: Duration = Duration::from_secs(10);

/// Ends once a round finds nothing left to write.
pub async fn mark_policies() -> Result<()> {
    let client = connect().await.context("cannot connect to a cluster")?;
    let mut cause = String::new();
    for _ in 0..MAX_ROUNDS {
        cause = match mark_once(&client).await {
            Ok(0) => return Ok(()),
            Ok(_) => "a Podusher that is still installed writes them back".to_owned(),
            // Our own role is new, so even a refusal may not last.
            Err(error) => describe(&error),
        };
        sleep(PAUSE).await;
    }
    bail!("cannot write the policies' statuses: {cause}")
}

async fn connect() -> Result<Client> {
    let mut config = Config::infer().await?;
    config.connect_timeout = Some(REQUEST_TIME);
    config.read_timeout = Some(REQUEST_TIME);
    config.default_retry = false;
    let client = podusher_client::connect(config).and_then(podusher_client::with_retries);
    client.map_err(|error| anyhow!(error))
}

/// Returns how many policies said anything else.
async fn mark_once(client: &Client) -> kube::Result<usize> {
    let due = match due_writes(client).await {
        // Without the CRD there is no policy.
        Err(kube::Error::Api(refusal)) if refusal.code == 404 => return Ok(0),
        listed => listed?,
    };
    stream::iter(due.iter().map(Ok))
        .try_for_each_concurrent(CONCURRENT_WRITES, |(name, policy)| write(client, name, policy))
        .await?;
    Ok(due.len())
}

async fn due_writes(client: &Client) -> kube::Result<Vec<(String, Value)>> {
    let mut list = List::new(client, &RawPolicy::url_path(&(), None), ListParams::default());
    let mut due = Vec::new();
    while let Some(policy) = list.next::<RawPolicy>().await? {
        if !is_marked(&policy) {
            due.push((policy.name_any(), marked(&policy, Timestamp::now())));
        }
    }
    Ok(due)
}

async fn write(client: &Client, name: &str, policy: &Value) -> kube::Result<()> {
    let request = Request::new(RawPolicy::url_path(&(), None))
        .replace_subresource("status", name, &PostParams::default(), policy.to_string().into_bytes())
        .map_err(kube::Error::BuildRequest)?;
    match client.request_text(request).await {
        // The policy has changed or gone, and the next round will tell.
        Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => Ok(()),
        written => written.map(drop),
    }
}

fn is_marked(policy: &RawPolicy) -> bool {
    let Some([only]) = policy.status["conditions"].as_array().map(Vec::as_slice) else {
        return false;
    };
    only["reason"] == REASON && policy.status["observedGeneration"].as_i64() == policy.metadata.generation
}

/// Nothing of the stored status is kept, since nobody will keep it true. The resource version makes the write compare
/// and swap.
fn marked(policy: &RawPolicy, now: Timestamp) -> Value {
    let ready = json!({
        "type": "Ready",
        "status": "False",
        "reason": REASON,
        "message": "Podusher was uninstalled, so nothing enforces this policy.",
        "observedGeneration": policy.metadata.generation,
        "lastTransitionTime": format!("{now:.0}"),
    });
    json!({
        "apiVersion": RawPolicy::api_version(&()),
        "kind": RawPolicy::kind(&()),
        "metadata": {"name": policy.metadata.name, "resourceVersion": policy.metadata.resource_version},
        "status": {"observedGeneration": policy.metadata.generation, "conditions": [ready]},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_lasts_until_the_policy_is_edited_or_a_leader_writes() {
        let mut policy: RawPolicy = serde_json::from_value(json!({"metadata": {"generation": 3}})).unwrap();
        assert!(!is_marked(&policy));
        policy.status = marked(&policy, Timestamp::UNIX_EPOCH)["status"].take();
        assert!(is_marked(&policy));

        let mut edited = policy.clone();
        edited.metadata.generation = Some(4);
        assert!(!is_marked(&edited));
        policy.status["conditions"][0]["reason"] = "InForce".into();
        assert!(!is_marked(&policy));
    }
}
