//! Renews the Lease, which is at once the election, each replica's report and its proof of contact.

mod roster;

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use tokio::time::sleep_until;

use self::roster::{Roster, Stance};
use crate::{Host, registration::owned, watch};
use podusher_client::describe;

const RENEWAL: Duration = Duration::from_secs(2);
/// A leader that cannot renew stops writing before another may take over. It spans two renewals, so the lead is kept
/// while each takes under half of this.
const GRIP: Duration = Duration::from_secs(roster::DURATION.as_secs() - 2);

/// The replicas, as this one sees them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Crew {
    /// The replica that holds the Lease.
    pub leader: Option<String>,
    /// The replicas that serve, and the revision that each has loaded.
    pub serving: BTreeMap<String, u64>,
}

/// What this replica's last renewal earned it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Standing {
    /// When it last reached the Lease as a replica that serves.
    pub(crate) reported: Option<Instant>,
    pub(crate) leads_until: Option<Instant>,
    /// Whether the Lease can be read but not written, so that perhaps nobody leads.
    pub(crate) shut_out: bool,
}

/// Renews until the server has stopped, and then once more to say so.
pub(crate) async fn run(host: Arc<Host>) {
    let api = Api::<Lease>::namespaced(host.client.clone(), &host.namespace);
    let mut watched = watch::mirror(api.clone(), watch::named(&host.name));
    let (mut loaded, mut roster) = (host.loaded.subscribe(), Roster::new(host.replica.clone()));
    let (mut latest, mut said, mut due, mut failing) = (None::<Lease>, None, Instant::now(), false);
    loop {
        let stopped = host.stopped.is_cancelled();
        let revision = loaded
            .borrow_and_update()
            .filter(|_| !stopped && host.certificate_expiry().is_some());
        let candidate = host.options.enable_leader_election && !host.leaving.is_cancelled();
        let stance = Stance {
            revision,
            candidate,
            level: host.level.load(Ordering::Relaxed),
        };
        let vacant = stance.candidate && latest.as_ref().is_some_and(|lease| roster::holder(lease).is_none());
        if Instant::now() >= due || stopped || (!failing && (said != Some(stance) || vacant)) {
            let started = Instant::now();
            match renew(&api, &host.name, &mut roster, latest.take(), stance).await {
                Ok((lease, sent)) => {
                    let leads = roster::holder(&lease) == Some(&host.replica);
                    let standing = Standing {
                        reported: revision.map(|_| sent),
                        leads_until: leads.then(|| sent + GRIP),
                        shut_out: false,
                    };
                    if host.standing.send_replace(standing).leads_until.is_some() != leads {
                        tracing::info!(leads, "the lead changed hands");
                    }
                    (latest, said, failing) = (Some(lease), Some(stance), false);
                }
                Err(error) if !failing => {
                    let cause = describe(&error);
                    tracing::warn!(
                        cause,
                        lease = host.name,
                        namespace = host.namespace,
                        "cannot renew the Lease"
                    );
                    failing = true;
                }
                Err(_) => {}
            }
            // Another webhook that is down may refuse the write. Going unready then would block its own Pods.
            if failing && owned::get(&api, &host.name).await.is_ok() {
                let reported = revision.map(|_| Instant::now());
                host.standing.send_modify(|standing| {
                    *standing = Standing {
                        reported,
                        shut_out: true,
                        ..*standing
                    }
                });
            }
            due = if failing {
                Instant::now() + RENEWAL / 4
            } else {
                started + RENEWAL
            };
        }
        if stopped {
            return;
        }
        let leader = latest.as_ref().and_then(roster::holder).map(str::to_owned);
        let crew = Crew {
            leader,
            serving: roster.serving(Instant::now()),
        };
        host.crew
            .send_if_modified(|known| std::mem::replace(known, crew.clone()) != crew);
        let lowest = roster
            .lowest_level(Instant::now())
            .or(host.standing.borrow().reported.map(|_| stance.level));
        host.lowest_level
            .send_if_modified(|known| std::mem::replace(known, lowest) != lowest);

        // However fast policies change, the Lease is written at most twenty times a second.
        tokio::time::sleep(Duration::from_millis(50)).await;
        tokio::select! {
            Ok(()) = watched.changed() => {
                let lease = watched.borrow_and_update().iter().flatten().next().cloned();
                // The watch can be behind our own last write, and a write from that would be refused.
                if lease.is_none() || version(lease.as_ref()) > version(latest.as_ref()) {
                    latest = lease.inspect(|lease| roster.observe(lease, Instant::now()));
                }
            }
            _ = loaded.changed() => {}
            () = host.leaving.cancelled(), if stance.candidate => {}
            () = host.stopped.cancelled() => {}
            () = sleep_until(due.into()) => {}
        }
    }
}

fn version(lease: Option<&Lease>) -> Option<u64> {
    lease?.metadata.resource_version.as_ref()?.parse().ok()
}

/// Returns the Lease as written, and when that write was sent.
async fn renew(
    api: &Api<Lease>,
    name: &str,
    roster: &mut Roster,
    mut latest: Option<Lease>,
    stance: Stance,
) -> kube::Result<(Lease, Instant)> {
    // A replica that keeps losing the race must still find time to prove its contact by a read.
    let give_up = Instant::now() + GRIP;
    let mut attempts = 0;
    loop {
        let lease = match latest.take() {
            Some(lease) => lease,
            None => owned::get_or_create(api, name, &serde_json::json!({})).await?,
        };
        let sent = Instant::now();
        roster.observe(&lease, sent);
        match owned::replace(api, name, &roster.renew(lease, stance, sent, Timestamp::now())).await {
            Ok(written) => {
                roster.observe(&written, Instant::now());
                return Ok((written, sent));
            }
            Err(error) if owned::is_race(&error) && attempts < 5 && Instant::now() < give_up => attempts += 1,
            Err(error) => return Err(error),
        }
    }
}
