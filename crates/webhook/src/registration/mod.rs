//! Keeps the Secret, the Service and the two webhook configurations as they should be.

mod entry;
pub(crate) mod owned;
mod owners;
mod secret;
mod service;

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::Service,
};
use kube::Api;
use tokio::{sync::watch::Receiver, time::sleep};

pub use self::entry::{Entries, Entry};
use self::{
    entry::Configuration,
    owned::{Owned, Round},
    owners::Owners,
    secret::Certificates,
    service::WebhookService,
};
use crate::{Host, certificates};
use podusher_client::describe;

/// How long the API server is given to load a written entry. It offers no way to ask.
const SETTLING: Duration = Duration::from_secs(1);
/// How long a readiness probe and the endpoints may take to lead the Service to a new replica.
const ROUTING: Duration = Duration::from_secs(4);
/// A failure shorter than this is not worth a change of status.
const PATIENCE: Duration = Duration::from_secs(3);

/// How far registration has come. Only the leader knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registered {
    /// The version of the latest [`Entries`] that the API server has had time to load.
    pub version: Option<u64>,
    /// Why the owned objects cannot be kept as they should be.
    pub failure: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot write {0}: {cause}", cause = describe(.1))]
    Api(String, Box<kube::Error>),
    #[error("something keeps changing {0}, so it is repaired only every few seconds")]
    Contested(String),
    #[error("waiting for the ClusterRole of {0}, which is to own what is created; see --owner-cluster-role")]
    NoOwner(String),
    #[error(transparent)]
    Certificate(#[from] certificates::Error),
    #[error("cannot build an object: {0}")]
    Build(#[from] serde_json::Error),
}

/// What the leader has done so far. A new leader starts afresh.
#[derive(Default)]
struct Progress {
    entries: Option<Arc<Entries>>,
    /// The bundle in the configurations, and since when.
    published: Option<(String, Instant)>,
    written: Option<Instant>,
    routed: Option<Instant>,
    /// Versions that are written, and when each will have settled.
    settling: VecDeque<(u64, Instant)>,
    settled: Option<u64>,
    failing: Option<(String, Instant)>,
}

struct Registrar {
    host: Arc<Host>,
    owners: Option<Owners>,
    certificates: Option<Certificates>,
    service: Owned<Service>,
    mutating: Owned<MutatingWebhookConfiguration>,
    validating: Owned<ValidatingWebhookConfiguration>,
    progress: Progress,
}

async fn changed<T>(receiver: Option<&mut Receiver<T>>) -> Option<()> {
    receiver?.changed().await.ok()
}

pub(crate) async fn run(host: Arc<Host>) {
    let mut registrar = Registrar {
        owners: Owners::new(&host),
        certificates: (!host.options.disable_cert_rotation).then(|| Certificates::new(&host)),
        service: Owned::new(Api::namespaced(host.client.clone(), &host.namespace), host.service()),
        mutating: Owned::new(Api::all(host.client.clone()), host.name.clone()),
        validating: Owned::new(Api::all(host.client.clone()), host.name.clone()),
        progress: Progress::default(),
        host: host.clone(),
    };
    let (mut entries, mut standing) = (host.entries.subscribe(), host.standing.subscribe());
    let tick = (host.options.cert_lifetime.min(host.options.ca_lifetime) / 30).min(Duration::from_secs(1));
    loop {
        registrar.turn().await;
        // Gathers a burst of changes into one write.
        sleep(Duration::from_millis(100)).await;
        let next = registrar
            .progress
            .settling
            .front()
            .map_or(tick, |(_, at)| at.saturating_duration_since(Instant::now()));
        tokio::select! {
            Some(()) = changed(registrar.certificates.as_mut().map(|kept| &mut kept.secret.watched)) => {
                if let Some(certificates) = &mut registrar.certificates {
                    certificates.load(&host);
                }
            }
            Some(()) = changed(registrar.owners.as_mut().map(|owners| &mut owners.watched)) => {}
            Ok(()) = registrar.service.watched.changed() => {}
            Ok(()) = registrar.mutating.watched.changed() => {}
            Ok(()) = registrar.validating.watched.changed() => {}
            _ = entries.changed() => {}
            _ = standing.changed() => {}
            () = sleep(next.min(tick)) => {}
        }
    }
}

fn may_write(host: &Host) -> bool {
    let urgent = host.entries.borrow().as_ref().is_some_and(|entries| entries.urgent);
    host.leads() || (urgent && host.standing.borrow().shut_out)
}

impl Registrar {
    async fn turn(&mut self) {
        let owned = self.owners.as_ref().is_none_or(|owners| {
            self.mutating.cached().is_some_and(|object| owners.holds(&object))
                && self.validating.cached().is_some_and(|object| owners.holds(&object))
        });
        self.host.adopted.fetch_or(owned, Ordering::Relaxed);

        let host = self.host.clone();
        let lead_lost = async {
            while may_write(&host) {
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            biased;
            () = lead_lost => self.progress = Progress::default(),
            outcome = self.reconcile() => self.progress.note(outcome),
        }
        let registered = self.progress.registered(Instant::now());
        self.host.registered.send_if_modified(|known| {
            if let Some(cause) = registered
                .failure
                .as_ref()
                .filter(|_| known.failure != registered.failure)
            {
                tracing::error!(cause, "cannot register the webhook");
            }
            std::mem::replace(known, registered.clone()) != registered
        });
    }

    /// Keeps each object, whatever becomes of the others: a broken Secret must not block the emergency stop.
    async fn reconcile(&mut self) -> Result<(), Error> {
        let host = self.host.clone();
        let owners = self
            .owners
            .as_ref()
            .map(Owners::references)
            .transpose()?
            .unwrap_or_default();
        let round = Round {
            app: &host.name,
            owners: &owners,
        };
        let published = self
            .progress
            .published
            .as_ref()
            .map(|(bundle, since)| (bundle.as_str(), since.elapsed()));
        let secret = match &mut self.certificates {
            Some(certificates) => certificates.keep(&host, &round, published).await,
            None => Ok(()),
        };
        // Replicas behind one URL listen on different ports, and must still want the same Service.
        let port = host
            .options
            .webhook_url
            .as_ref()
            .map_or(host.port, |url| url.port_u16().unwrap_or(443));
        let first = self.progress.entries.is_none() && self.progress.failing.is_none();
        let service = self
            .service
            .keep(&round, &WebhookService { app: &host.name, port }, first)
            .await;
        let configurations = self.keep_configurations(&round).await;
        configurations.and(secret).and(service.map(drop))
    }

    async fn keep_configurations(&mut self, round: &Round<'_>) -> Result<(), Error> {
        let (host, progress) = (&*self.host, &mut self.progress);
        let (Some(entries), Some(served)) = (host.entries.borrow().clone(), host.serving.current()) else {
            return Ok(());
        };
        let bundle = served.bundle.as_str();
        let new_bundle = progress
            .published
            .as_ref()
            .is_none_or(|(published, _)| published != bundle);
        let new_entries = progress
            .entries
            .as_ref()
            .is_none_or(|known| !Arc::ptr_eq(known, &entries));
        let news = new_bundle || new_entries;
        progress.settled.take_if(|settled| *settled > entries.version);
        progress.settling.retain(|(version, _)| *version <= entries.version);

        // Mutation first: a backstop that was alone would deny every Pod that needs a fix.
        let mutating = self
            .mutating
            .keep(
                round,
                &Configuration {
                    host,
                    entries: &entries.mutating,
                    bundle,
                },
                news,
            )
            .await;
        if !entries.mutating.is_empty() && mutating.is_err() {
            return mutating.map(drop);
        }
        let validating = self
            .validating
            .keep(
                round,
                &Configuration {
                    host,
                    entries: &entries.validating,
                    bundle,
                },
                news,
            )
            .await;
        let now = Instant::now();
        if !matches!((&mutating, &validating), (Ok((_, false)), Ok((_, false)))) {
            progress.written = Some(now);
        }
        mutating.and(validating)?;
        if new_bundle {
            progress.published = Some((bundle.to_owned(), now));
        }
        if new_entries {
            let routing = if host.options.webhook_url.is_some() {
                Duration::ZERO
            } else {
                ROUTING
            };
            let routed = *progress.routed.get_or_insert(now + routing);
            progress.settling.push_back((
                entries.version,
                routed.max(*progress.written.get_or_insert(now) + SETTLING),
            ));
            progress.entries = Some(entries);
        }
        Ok(())
    }
}

impl Progress {
    fn note(&mut self, outcome: Result<(), Error>) {
        let since = self.failing.take().map_or_else(Instant::now, |(_, since)| since);
        self.failing = outcome.err().map(|error| (error.to_string(), since));
    }

    fn registered(&mut self, now: Instant) -> Registered {
        while let Some((version, _)) = self
            .settling
            .pop_front_if(|(_, at)| *at <= now && self.failing.is_none())
        {
            self.settled = Some(version);
        }
        let failure = self.failing.as_ref().filter(|(_, since)| now - *since >= PATIENCE);
        Registered {
            version: self.settled,
            failure: failure.map(|(cause, _)| cause.clone()),
        }
    }
}
