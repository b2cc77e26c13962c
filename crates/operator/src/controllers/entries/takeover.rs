//! Keeps a new leader from registering entries until it has caught up.
//!
//! Its watch may have stalled unnoticed. Entries from that old view would drop a policy that is `Ready`.

use std::time::Duration;

use kube::{Api, Client, api::ListParams};
use podusher_client::{List, describe};
use podusher_webhook::{Health, Members};
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{sleep, timeout},
};

use super::schedule::Lead;
use crate::state::{
    policies::{self, PolicyReceiver, Revision},
    statuses::RawPolicy,
};

/// The lead can also be lost to the clock, which no channel tells of.
const POLL: Duration = Duration::from_millis(500);
/// How long a list is believed. The policy that gave it its revision may be deleted before our watch sees it.
const CATCH_UP_TIME: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Takeover {
    pub client: Client,
    pub health: Health,
    pub members: Receiver<Members>,
    pub revision: Receiver<Revision>,
    pub policies: PolicyReceiver,
    pub lead: Sender<Lead>,
}

impl Takeover {
    pub async fn run(mut self) {
        loop {
            while !self.health.leads() {
                let _ = timeout(POLL, self.members.changed()).await;
            }
            if !self.catch_up().await {
                sleep(RETRY_INTERVAL).await;
                continue;
            }
            self.lead
                .send_replace(Lead::CaughtUp(policies::current(&self.policies).number));
            while self.health.leads() {
                let _ = timeout(POLL, self.members.changed()).await;
            }
            self.lead.send_replace(Lead::NotYet);
        }
    }

    async fn catch_up(&mut self) -> bool {
        match self.stored_revision().await {
            Ok(stored) => timeout(CATCH_UP_TIME, self.revision.wait_for(|own| *own >= stored))
                .await
                .is_ok(),
            Err(error) => {
                tracing::debug!(cause = describe(&error), "cannot list policies; retrying");
                false
            }
        }
    }

    /// The revision of the policy that was written last.
    async fn stored_revision(&self) -> kube::Result<Revision> {
        let policies = Api::<RawPolicy>::all(self.client.clone());
        let mut list = List::new(&self.client, policies.resource_url(), ListParams::default()).only_metadata();
        let mut latest = Revision::default();
        while let Some(policy) = list.next::<RawPolicy>().await? {
            latest = latest.max(policy.revision());
        }
        Ok(latest)
    }
}
