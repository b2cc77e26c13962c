//! Renews the one Lease that all replicas share.
//!
//! Every replica rewrites the Lease every two seconds, and that write does three jobs:
//!
//! - **Election.** It takes, keeps or gives up `holderIdentity`, as client-go's election does.
//! - **Roster.** It records in annotations how far this replica has loaded, so the leader knows when all have, and which
//!   CAs the leader must publish for it.
//! - **Proof of contact.** A replica that has not reached the Lease for a minute may have missed changes, and refuses.
//!
//! `roster` decides what to write, and is pure. This file decides when.

mod roster;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client};
use podusher_client::describe;
use serde_json::json;
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use self::roster::{Claim, Roster};
use crate::{
    callers::Known,
    certificates::serving::{Issuers, Served},
    health::Renewal,
    installation::Installation,
    members::Members,
    requests,
    tasks::Tasks,
    trust::Needs,
    watch::{self, send_if_changed},
};

const RENEW_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// However fast the configuration changes, the Lease is written no more often than this.
const MIN_INTERVAL: Duration = Duration::from_millis(50);
/// A leader that cannot renew stops writing before another may take over. It spans two renewals, so the lead is kept
/// while each takes under half of this.
const RENEW_DEADLINE: Duration = Duration::from_secs(roster::DURATION.as_secs() - 2);
const MAX_CONFLICTS: u32 = 5;

/// What the renewal reads, and where it reports.
pub(crate) struct Ends {
    pub(crate) loaded: Receiver<Option<u64>>,
    pub(crate) served: Receiver<Option<Arc<Served>>>,
    pub(crate) upcoming_issuers: Receiver<Issuers>,
    pub(crate) secret: Receiver<Known>,
    pub(crate) leaving: CancellationToken,
    pub(crate) stopped: CancellationToken,
    pub(crate) renewal: Sender<Renewal>,
    pub(crate) members: Sender<Members>,
    pub(crate) needs: Sender<Needs>,
}

#[derive(PartialEq)]
enum LastWrite {
    NotYet,
    Made(Claim),
    Failed,
}

pub(crate) struct Renewer {
    api: Api<Lease>,
    installation: Arc<Installation>,
    level: u32,
    ends: Ends,
    watched: Receiver<Option<Vec<Lease>>>,
    roster: Roster,
    /// The newest that we know of, from a write or from the watch. With it, a renewal needs no read.
    latest: Option<Lease>,
    last_write: LastWrite,
    next_write: Instant,
}

impl Renewer {
    pub(crate) fn new(
        client: &Client,
        installation: Arc<Installation>,
        level: u32,
        ends: Ends,
        tasks: &mut Tasks,
    ) -> Self {
        let api = Api::namespaced(client.clone(), &installation.namespace);
        Self {
            watched: watch::mirror(tasks, api.clone(), watch::named(&installation.name)),
            roster: Roster::new(installation.replica.clone()),
            api,
            installation,
            level,
            ends,
            latest: None,
            last_write: LastWrite::NotYet,
            next_write: Instant::now(),
        }
    }

    /// Renews until the server has stopped, and then once more to say so.
    pub(crate) async fn run(mut self) {
        loop {
            let has_stopped = self.ends.stopped.is_cancelled();
            let claim = self.claim(has_stopped);
            if has_stopped || self.is_due(&claim) {
                self.renew(&claim).await;
            }
            if has_stopped {
                return;
            }
            self.publish_members();
            self.publish_needs(&claim);
            sleep(MIN_INTERVAL).await;
            self.wait_for_change(&claim).await;
        }
    }

    fn claim(&mut self, has_stopped: bool) -> Claim {
        let loaded = *self.ends.loaded.borrow_and_update();
        // A CA moves from upcoming to served, so in this order it cannot be missed.
        let mut needs = Needs::default();
        needs.add_issuers(&self.ends.upcoming_issuers.borrow_and_update());
        let served = self.ends.served.borrow_and_update().clone();
        needs.uses_secret = !self.installation.options.disable_cert_rotation;
        if let Some(served) = &served {
            needs.add_issuers(&served.issuers);
        }
        Claim {
            revision: if served.is_some() && !has_stopped { loaded } else { None },
            is_candidate: self.installation.options.enable_leader_election && !self.ends.leaving.is_cancelled(),
            level: self.level,
            needs,
            secret_version: self.ends.secret.borrow_and_update().version.unwrap_or_default(),
        }
    }

    fn is_due(&self, claim: &Claim) -> bool {
        if Instant::now() >= self.next_write {
            return true;
        }
        let is_vacant = self
            .latest
            .as_ref()
            .is_some_and(|lease| roster::holder(lease).is_none());
        match &self.last_write {
            LastWrite::NotYet => true,
            LastWrite::Made(written) => written != claim || (claim.is_candidate && is_vacant),
            LastWrite::Failed => false,
        }
    }

    async fn renew(&mut self, claim: &Claim) {
        let started = Instant::now();
        match self.write(claim).await {
            Ok((lease, sent)) => {
                self.note_success(lease, claim, sent);
                self.next_write = started + RENEW_INTERVAL;
            }
            Err(error) => {
                self.note_failure(&error, claim).await;
                self.next_write = Instant::now() + RETRY_INTERVAL;
            }
        }
    }

    /// Returns the Lease as written, and when that write was sent.
    async fn write(&mut self, claim: &Claim) -> kube::Result<(Lease, Instant)> {
        // A replica that keeps losing the race must still find time to prove its contact by a read.
        let give_up = Instant::now() + RENEW_DEADLINE;
        let mut conflicts = 0;
        loop {
            let lease = match self.latest.take() {
                Some(lease) => lease,
                None => self.read_or_create().await?,
            };
            let sent = Instant::now();
            self.roster.observe(&lease, sent);
            let renewed = self.roster.renew(lease, claim, sent, Timestamp::now());
            match requests::replace(&self.api, &self.installation.name, &renewed).await {
                Ok(written) => return Ok((written, sent)),
                Err(error) if requests::is_race(&error) && conflicts < MAX_CONFLICTS && Instant::now() < give_up => {
                    conflicts += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn read_or_create(&self) -> kube::Result<Lease> {
        let name = &self.installation.name;
        match requests::get(&self.api, name).await? {
            Some(lease) => Ok(lease),
            None => requests::create(&self.api, name, json!({})).await,
        }
    }

    fn note_success(&mut self, lease: Lease, claim: &Claim, sent: Instant) {
        self.roster.observe(&lease, Instant::now());
        // Before this replica learns that it leads, or its first entries could lack the others' CAs, or have a token
        // that they cannot read.
        self.publish_needs(claim);
        self.publish_members();
        let leads = roster::holder(&lease) == Some(&self.installation.replica);
        // Both count from when the write was sent: the others may have seen it at any time since.
        let before = self.ends.renewal.send_replace(Renewal {
            last_contact: claim.serves().then_some(sent),
            leads_until: leads.then_some(sent + RENEW_DEADLINE),
            is_read_only: false,
        });
        if before.leads_until.is_some() != leads {
            tracing::info!(leads, "the lead changed hands");
        }
        self.latest = Some(lease);
        self.last_write = LastWrite::Made(claim.clone());
    }

    async fn note_failure(&mut self, error: &kube::Error, claim: &Claim) {
        let Installation { name, namespace, .. } = &*self.installation;
        if self.last_write != LastWrite::Failed {
            tracing::warn!(
                cause = describe(error),
                lease = name,
                namespace,
                "cannot renew the Lease"
            );
        }
        self.last_write = LastWrite::Failed;
        // Another webhook that is down may refuse the write. Going unready then would block its own Pods.
        if requests::get(&self.api, name).await.is_ok() {
            self.ends.renewal.send_modify(|renewal| {
                renewal.last_contact = claim.serves().then(Instant::now);
                renewal.is_read_only = true;
            });
        }
    }

    fn publish_members(&self) {
        let now = Instant::now();
        let mut lowest_level = self.roster.lowest_level(now);
        if lowest_level.is_none() && self.ends.renewal.borrow().last_contact.is_some() {
            // Nobody can write the Lease, so we know only of ourselves.
            lowest_level = Some(self.level);
        }
        let members = Members {
            leader: self.latest.as_ref().and_then(roster::holder).map(str::to_owned),
            serving: self.roster.serving(now),
            lowest_level,
            tokens: self.roster.token_support(now),
        };
        send_if_changed(&self.ends.members, members);
    }

    fn publish_needs(&self, claim: &Claim) {
        let mut needs = claim.needs.clone();
        needs.add(&self.roster.needs(Instant::now()));
        send_if_changed(&self.ends.needs, needs);
    }

    async fn wait_for_change(&mut self, claim: &Claim) {
        tokio::select! {
            Ok(()) = self.watched.changed() => self.take_watched(),
            Ok(()) = self.ends.loaded.changed() => {}
            Ok(()) = self.ends.served.changed() => {}
            Ok(()) = self.ends.secret.changed() => {}
            Ok(()) = self.ends.upcoming_issuers.changed() => {}
            () = self.ends.leaving.cancelled(), if claim.is_candidate => {}
            () = self.ends.stopped.cancelled() => {}
            () = sleep_until(self.next_write.into()) => {}
        }
    }

    fn take_watched(&mut self) {
        let Some(lease) = watch::only(&self.watched) else {
            self.latest = None;
            return;
        };
        // The watch can be behind our own last write, and a write from that would be refused.
        if resource_version(&lease) > self.latest.as_ref().and_then(resource_version) {
            self.roster.observe(&lease, Instant::now());
            self.latest = Some(lease);
        }
    }
}

fn resource_version(lease: &Lease) -> Option<u64> {
    lease.metadata.resource_version.as_ref()?.parse().ok()
}
