//! The leader checks the Pods that already exist, one at a time, when policies change and on an interval.

mod ledger;
mod reports;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::api::ListParams;
use podusher_client::{List, RUNNING_PODS, describe};
use podusher_engine::{Facts, Operation, Request};
use podusher_webhook::review::parse_object;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

pub use self::ledger::{Ledger, Violation};
use self::reports::Reports;
use crate::{operator::Operator, policies::Loaded};

const RETRY: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(500);

fn may_audit(operator: &Operator) -> bool {
    operator.host.leads() && operator.host.freshness().is_ok() && *operator.namespaces.paused.borrow() == Some(false)
}

pub async fn run(operator: Arc<Operator>) {
    loop {
        sleep(TICK).await;
        let must_stop = async {
            while may_audit(&operator) {
                sleep(TICK).await;
            }
        };
        tokio::select! {
            biased;
            () = must_stop => operator.audit.store(None),
            () = keep_auditing(&operator) => {}
        }
    }
}

async fn keep_auditing(operator: &Operator) {
    let Operator {
        host,
        flags,
        policies,
        audit,
        ..
    } = operator;
    if flags.audit_interval.is_zero() {
        while !Reports::open(&host.client, Timestamp::now()).await.close().await {
            sleep(RETRY).await;
        }
        return std::future::pending().await;
    }
    let mut page_size = List::PAGE_SIZE;
    loop {
        let (loaded, started) = (policies.loaded(), Instant::now());
        let mut wait = flags.audit_interval;
        match scan(operator, &loaded, page_size).await {
            Ok(ledger) => {
                audit.store(Some(Arc::new(ledger)));
                page_size = (page_size + 10).min(List::PAGE_SIZE);
            }
            Err(error) => {
                tracing::warn!(cause = describe(&error), "the audit failed");
                wait = wait.min(RETRY);
                // The API server gives a page a minute, in which large Pods may not all be examined.
                page_size = (page_size / 2).max(10);
            }
        }
        let due = Instant::now() + wait;
        // However fast policies change, listing Pods takes at most a third of the time.
        sleep(started.elapsed() * 2).await;
        while Instant::now() < due && policies.loaded().version == loaded.version {
            sleep(TICK).await;
        }
    }
}

async fn scan(operator: &Operator, loaded: &Loaded, page_size: u32) -> kube::Result<Ledger> {
    let mut ledger = Ledger::new(loaded, Timestamp::now());
    let mut reports = Reports::open(&operator.host.client, ledger.time).await;
    let mut pods = List::new(
        &operator.host.client,
        "/api/v1/pods",
        ListParams::default().fields(RUNNING_PODS).limit(page_size),
    );
    let omit: &[_] = if loaded.snapshot.has_expressions() {
        &[]
    } else {
        &["metadata", "managedFields"]
    };
    let mut facts = Facts::default();
    while !loaded.by_name.is_empty()
        && let Some(raw) = pods.next::<Box<RawValue>>().await?
    {
        // Pods that have already arrived need no waiting, and it is while waiting that an audit is stopped.
        tokio::task::yield_now().await;
        let Ok(pod) = parse_object(&raw, "a Pod", omit) else {
            let Named { metadata } = serde_json::from_str(raw.get()).map_err(kube::Error::SerdeError)?;
            if !loaded.snapshot.protected().contains(&metadata.namespace) {
                ledger.pass_over(&metadata.namespace, &metadata.name);
            }
            continue;
        };
        drop(raw);
        let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
        if !facts.namespaces.contains_key(namespace) {
            // Only Nodes are worth keeping, since no watch has them.
            facts = Facts {
                nodes: facts.nodes,
                ..Facts::default()
            };
        }
        let request = Request {
            namespace,
            operation: Operation::Create,
            user: None,
            dry_run: false,
            now: ledger.time,
        };
        let examinations = loop {
            match loaded.snapshot.examine(request, &pod, &facts) {
                Ok(examinations) => break examinations,
                Err(missing) => {
                    operator
                        .supply(loaded, missing, &mut facts, Instant::now() + RETRY)
                        .await
                }
            }
        };
        for examination in examinations.iter().filter(|examination| examination.mismatch.is_none()) {
            ledger.enter(&pod, examination);
            reports.add(&pod, examination).await;
        }
    }
    reports.close().await;
    tracing::debug!(violations = ledger.violations.len(), "audited");
    Ok(ledger)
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
