//! The leader checks the Pods that already exist, page by page, when policies change and on an interval.

mod ledger;
mod reports;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use podusher_client::{Pages, RUNNING_PODS, describe};
use podusher_engine::{Facts, Operation, Request};
use serde_json::Value;
use tokio::time::{Instant, sleep};

pub use self::ledger::{Ledger, Violation};
use self::reports::Reports;
use crate::{operator::Operator, policies::Loaded};

const RETRY: Duration = Duration::from_secs(15);

pub async fn run(operator: Arc<Operator>) {
    let Operator { host, flags, policies, audit, .. } = &*operator;
    let (mut audited, mut due, mut rested) = (None, Instant::now(), Instant::now());
    loop {
        sleep(Duration::from_millis(500)).await;
        let (loaded, started) = (policies.loaded(), Instant::now());
        if flags.audit_interval.is_zero() || !host.leads() || host.freshness().is_err() {
            audit.store(None);
            audited = None;
        } else if started >= rested && (audited != Some(loaded.version) || started >= due) {
            let mut wait = flags.audit_interval;
            match scan(&operator, &loaded).await {
                Ok(ledger) => audit.store(Some(Arc::new(ledger))),
                Err(error) => {
                    tracing::warn!(cause = describe(&error), "the audit failed");
                    wait = wait.min(RETRY);
                }
            }
            // However fast policies change, listing Pods takes at most a third of the time.
            (audited, due, rested) =
                (Some(loaded.version), Instant::now() + wait, Instant::now() + started.elapsed() * 2);
        }
    }
}

async fn scan(operator: &Operator, loaded: &Loaded) -> kube::Result<Ledger> {
    let mut ledger = Ledger::new(loaded, Timestamp::now());
    let mut reports = Reports::open(&operator.host.client, ledger.time).await;
    let mut pages = Pages::new(&operator.host.client, "/api/v1/pods", RUNNING_PODS);
    let mut facts = Facts::default();
    while !loaded.by_name.is_empty()
        && let Some(page) = pages.next().await?
    {
        // Only Nodes are worth keeping, since no watch has them.
        facts = Facts { nodes: facts.nodes, ..Facts::default() };
        for raw in page {
            let pod: Value = serde_json::from_str(raw.get()).map_err(kube::Error::SerdeError)?;
            let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
            let request =
                Request { namespace, operation: Operation::Create, user: None, dry_run: false, now: ledger.time };
            let examinations = loop {
                match loaded.snapshot.examine(request, &pod, &facts) {
                    Ok(examinations) => break examinations,
                    Err(missing) => operator.supply(loaded, missing, &mut facts, Instant::now() + RETRY).await,
                }
            };
            for examination in examinations.iter().filter(|examination| examination.mismatch.is_none()) {
                ledger.enter(&pod, examination);
                reports.add(&pod, examination).await;
            }
        }
    }
    reports.close().await;
    tracing::debug!(violations = ledger.violations.len(), "audited");
    Ok(ledger)
}
