//! One pass over the running Pods. Only one of them is in memory at a time.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Client, api::ListParams};
use podusher_client::{List, RUNNING_PODS};
use podusher_engine::{
    Exemptions, FactKey,
    evaluate::{Effort, Facts, Progress, Review, as_authored, decide, examine_matching},
    text,
};
use podusher_webhook::review::parse_object;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{LOOKUP_TIME, referred::Referred, reports::Reports};
use crate::{
    sources::facts::FactSupplier,
    state::{audit::Audit, policies::Loaded},
};

pub(super) async fn scan(
    client: &Client,
    supplier: &FactSupplier,
    loaded: &Loaded,
    exemptions: Arc<Exemptions>,
    page_size: u32,
) -> kube::Result<Audit> {
    let mut audit = Audit::new(loaded, exemptions, Timestamp::now());
    let mut reports = Reports::open(client, audit.time).await;
    let referred = Referred {
        client,
        supplier,
        loaded,
        audit: &mut audit,
        reports: &mut reports,
    };
    referred.scan().await?;
    let mut pods = List::new(
        client,
        "/api/v1/pods",
        ListParams::default().fields(RUNNING_PODS).limit(page_size),
    )
    .outlasting_its_version();
    let mut facts = Facts::default();
    let asks_registries = loaded
        .snapshot
        .policies()
        .iter()
        .any(|policy| !policy.needs().registries.is_empty());
    while !loaded.by_name.is_empty()
        && let Some(raw) = pods.next::<Box<RawValue>>().await?
    {
        // Pods that have already arrived need no waiting, and it is while waiting that an audit is stopped.
        tokio::task::yield_now().await;
        let Ok(pod) = parse_object(&raw, "a Pod", &[]) else {
            note_too_large(&raw, loaded, &mut audit)?;
            continue;
        };
        drop(raw);
        let pod = as_authored(pod);
        let namespace = text(&pod["metadata"]["namespace"]);
        if facts.get(&FactKey::Namespace(namespace.to_owned())).is_none() {
            // Pods come namespace by namespace. Only Nodes are worth keeping, since no watch has them.
            facts.retain(|key| matches!(key, FactKey::Node(_)));
        }
        let review = Review::of_existing(&pod, audit.time);
        let evaluation =
            |facts: &Facts, _| examine_matching(&loaded.snapshot, &review.knowing(facts), Progress::Admitted);
        let mut supply = supplier.until(Instant::now() + LOOKUP_TIME, loaded);
        for examination in decide(evaluation, Effort::Full, &mut supply, &mut facts).await {
            audit.add(&pod, &examination);
            reports.add(&pod, &examination).await;
        }
        if asks_registries {
            // Those have a cache of their own, which is bounded.
            facts.retain(|key| !matches!(key, FactKey::Image(_)));
        }
    }
    reports.close().await;
    tracing::debug!(violations = audit.violations.count(), "audited");
    Ok(audit)
}

/// Just enough of a Pod to name it.
#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    namespace: String,
    name: String,
}

fn note_too_large(pod: &RawValue, loaded: &Loaded, audit: &mut Audit) -> kube::Result<()> {
    let Named { metadata } = serde_json::from_str(pod.get()).map_err(kube::Error::SerdeError)?;
    if !loaded.snapshot.protected().contains(&metadata.namespace) {
        audit.add_unexamined(&metadata.namespace, &metadata.name);
    }
    Ok(())
}
