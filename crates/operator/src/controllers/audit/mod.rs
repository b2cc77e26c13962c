//! The leader checks the Pods that already exist, one at a time, when policies or exemptions change, and on an interval.

mod pacing;
mod referred;
mod reports;
mod scan;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::Client;
use podusher_client::describe;
use podusher_engine::Exemptions;
use podusher_webhook::Health;
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{Instant, sleep, sleep_until},
};

use self::{
    pacing::{Pacing, RETRY_INTERVAL},
    reports::Reports,
    scan::scan,
};
use crate::{
    sources::facts::FactSupplier,
    state::{
        audit::Audit,
        exemptions::ExemptionStore,
        namespaces::EmergencyStop,
        policies::{self, Loaded, PolicyReceiver},
    },
};

/// The lead can be lost to the clock, which no channel tells of.
const POLL: Duration = Duration::from_millis(500);
/// How long one object may wait for its facts.
const LOOKUP_TIME: Duration = Duration::from_secs(15);

pub struct Auditor {
    pub client: Client,
    /// Zero turns the audit off.
    pub interval: Duration,
    pub health: Health,
    pub policies: PolicyReceiver,
    pub stop: Receiver<EmergencyStop>,
    pub facts: FactSupplier,
    pub exemptions: ExemptionStore,
    /// The last audit, while this replica leads.
    pub audits: Sender<Option<Arc<Audit>>>,
}

impl Auditor {
    pub async fn run(self) {
        loop {
            sleep(POLL).await;
            tokio::select! {
                biased;
                () = self.until_it_must_stop() => {}
                () = self.remove_reports(), if self.interval.is_zero() => {}
                () = self.keep_auditing(), if !self.interval.is_zero() => {}
            }
            self.audits.send_replace(None);
        }
    }

    async fn until_it_must_stop(&self) {
        while self.health.leads() && self.health.freshness().is_ok() && *self.stop.borrow() == EmergencyStop::Off {
            sleep(POLL).await;
        }
    }

    /// What an earlier audit reported would otherwise stay for ever.
    async fn remove_reports(&self) {
        while !Reports::open(&self.client, Timestamp::now()).await.close().await {
            sleep(RETRY_INTERVAL).await;
        }
        std::future::pending().await
    }

    async fn keep_auditing(&self) {
        let mut pacing = Pacing::new(self.interval);
        let mut changes = self.policies.clone();
        let mut exemption_changes = self.exemptions.index.subscribe();
        loop {
            changes.mark_unchanged();
            exemption_changes.mark_unchanged();
            let (loaded, exemptions) = (policies::current(&changes), self.exemptions.current());
            let next_expiry = sleep(time_to_next_expiry(&loaded, &exemptions, Timestamp::now()));
            let started = Instant::now();
            let pause = match scan(&self.client, &self.facts, &loaded, exemptions, pacing.page_size()).await {
                Ok(audit) => {
                    self.audits.send_replace(Some(Arc::new(audit)));
                    pacing.after_success(started.elapsed())
                }
                Err(error) => {
                    tracing::warn!(cause = describe(&error), "the audit failed");
                    pacing.after_failure(started.elapsed())
                }
            };
            drop(loaded);
            let ended = Instant::now();
            sleep_until(ended + pause.at_least).await;
            tokio::select! {
                () = sleep_until(ended + pause.at_most) => {}
                () = next_expiry => {}
                Ok(()) = changes.changed() => {}
                Ok(()) = exemption_changes.changed() => {}
            }
        }
    }
}

/// How long until the next exemption expires, be it a policy's own or an object.
fn time_to_next_expiry(loaded: &Loaded, objects: &Exemptions, now: Timestamp) -> Duration {
    let own = loaded.by_name.values().flat_map(|loaded| loaded.policy.exemptions());
    let all = own.chain(objects.iter().map(Arc::as_ref));
    let expiries = all.filter_map(|exemption| exemption.source.expires);
    let next = expiries.filter(|expires| *expires > now).min();
    next.map_or(Duration::MAX, |expires| expires.duration_since(now).unsigned_abs())
}
