//! Keeps the Secret, the Service and the webhook configurations as they should be.
//!
//! Every replica watches those objects, and serves the certificate in the Secret. Only the leader writes. Any
//! change, and a timer, start a round. A round compares each object with what is wanted (`owned`), and writes the ones
//! that differ. `progress` then works out which entries the API server has had time to load, and the program is told.

mod configuration;
mod entry;
mod owned;
mod owners;
mod progress;
mod secret;
mod service;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::Service,
};
use kube::{Api, Client, Resource};
use podusher_client::describe;
use tokio::{
    sync::watch::{Receiver, Sender},
    time::sleep,
};

pub use self::entry::{DesiredEntries, Entry, EntrySet, Registered, Version};
use self::{
    configuration::{Configuration, Reinvocation},
    owned::{Kept, Owned, Removal, Round, Trigger},
    owners::Owners,
    progress::Progress,
    secret::Certificates,
    service::{TargetPort, WebhookService},
};
use crate::{
    certificates::{
        self,
        serving::Serving,
        trust::{Needs, Published},
    },
    health::{Leadership, Ownership},
    installation::Installation,
    tasks::Tasks,
    watch::send_if_changed,
};

/// Gathers a burst of changes into one write.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// How long a readiness probe and the endpoints may take to lead the Service to a new replica.
const ROUTING: Duration = Duration::from_secs(4);
/// How long the API server is given to load new mutating entries, and to finish with the Pods that passed the old ones,
/// before the validating entries count on them.
const HEAD_START: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
enum Error {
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

/// What the registration reads, and where it reports.
pub(crate) struct Ends {
    pub(crate) entries: Receiver<Option<Arc<EntrySet>>>,
    pub(crate) leadership: Leadership,
    pub(crate) serving: Serving,
    pub(crate) needs: Receiver<Needs>,
    /// `None` until the configurations have been read.
    pub(crate) published: Sender<Option<Published>>,
    pub(crate) ownership: Sender<Ownership>,
    pub(crate) registered: Sender<Registered>,
}

pub(crate) struct Registrar {
    client: Client,
    installation: Arc<Installation>,
    ends: Ends,
    /// `None` if no ClusterRole is to own the objects.
    owners: Option<Owners>,
    /// `None` while every replica's certificate comes from files.
    certificates: Option<Certificates>,
    service: Owned<Service>,
    target_port: TargetPort,
    /// `None` for a program that never has early entries.
    early: Option<Owned<MutatingWebhookConfiguration>>,
    mutating: Owned<MutatingWebhookConfiguration>,
    validating: Owned<ValidatingWebhookConfiguration>,
    progress: Progress,
}

impl Registrar {
    pub(crate) fn new(client: &Client, installation: Arc<Installation>, ends: Ends, tasks: &mut Tasks) -> Self {
        let mut certificates = None;
        if !installation.options.disable_cert_rotation {
            certificates = Some(Certificates::new(client, &installation, ends.serving.clone(), tasks));
        }
        let services = Api::namespaced(client.clone(), &installation.namespace);
        Self {
            client: client.clone(),
            owners: Owners::new(client, &installation, tasks),
            certificates,
            service: Owned::new(services, installation.service(), tasks),
            target_port: TargetPort::default(),
            early: None,
            mutating: Owned::new(Api::all(client.clone()), installation.name.clone(), tasks),
            validating: Owned::new(Api::all(client.clone()), installation.name.clone(), tasks),
            progress: Progress::default(),
            installation,
            ends,
        }
    }

    pub(crate) fn keep_early_configuration(&mut self, client: &Client, tasks: &mut Tasks) {
        let name = self.installation.early_configuration();
        self.early = Some(Owned::new(Api::all(client.clone()), name, tasks));
    }

    pub(crate) async fn run(mut self) {
        loop {
            self.confirm_ownership();
            self.report_published_bundles();
            self.follow_need_for_secret();
            let must_stop = until_writing_must_stop(self.ends.leadership.clone(), self.ends.entries.clone());
            tokio::select! {
                biased;
                // Whoever leads next starts afresh.
                () = must_stop => self.progress = Progress::default(),
                outcome = self.reconcile() => self.progress.note_outcome(outcome, Instant::now()),
            }
            self.report();
            sleep(MIN_INTERVAL).await;
            self.wait_for_change().await;
        }
    }

    fn confirm_ownership(&self) {
        if let Some(owners) = &self.owners {
            let (Some(mutating), Some(validating)) = (self.mutating.cached(), self.validating.cached()) else {
                return;
            };
            if !owners.own(&mutating) || !owners.own(&validating) {
                return;
            }
        }
        send_if_changed(&self.ends.ownership, Ownership::Confirmed);
    }

    /// Leaves the early configuration out. It gets the same bundle, except that a leader of 0.1.0 never updates it.
    fn report_published_bundles(&self) {
        if !self.mutating.is_known() || !self.validating.is_known() {
            return;
        }
        let published = configuration::bundles(self.mutating.cached(), self.validating.cached());
        send_if_changed(&self.ends.published, Some(published));
    }

    /// While a Deployment rolls to rotated certificates, the leader is an old replica, and only it may make the Secret.
    fn follow_need_for_secret(&mut self) {
        if !self.installation.options.disable_cert_rotation {
            return;
        }
        if !self.ends.needs.borrow().uses_secret {
            self.certificates = None;
        } else if self.certificates.is_none() {
            self.certificates = Some(Certificates::for_others(&self.client, &self.installation));
        }
    }

    fn report(&mut self) {
        let registered = self.progress.registered(Instant::now());
        if let Some(cause) = &registered.failure
            && self.ends.registered.borrow().failure != registered.failure
        {
            tracing::error!(cause, "cannot register the webhook");
        }
        send_if_changed(&self.ends.registered, registered);
    }

    async fn wait_for_change(&mut self) {
        let options = &self.installation.options;
        // Even the shortest of certificates must be rotated in time.
        let mut interval = MAX_INTERVAL.min(options.cert_lifetime.min(options.ca_lifetime) / 30);
        if let Some(settles) = self.progress.next_to_settle() {
            interval = interval.min(settles.saturating_duration_since(Instant::now()));
        }
        tokio::select! {
            Some(()) = async { self.certificates.as_mut()?.serve_next_change().await } => {}
            Some(()) = async { self.owners.as_mut()?.changed().await } => {}
            Some(()) = self.service.changed() => {}
            Some(()) = async { self.early.as_mut()?.changed().await } => {}
            Some(()) = self.mutating.changed() => {}
            Some(()) = self.validating.changed() => {}
            Ok(()) = self.ends.entries.changed() => {}
            Ok(()) = self.ends.needs.changed() => {}
            Ok(()) = self.ends.leadership.renewal.changed() => {}
            () = sleep(interval) => {}
        }
    }

    /// Keeps each object, whatever becomes of the others: a broken Secret must not block the emergency stop.
    async fn reconcile(&mut self) -> Result<(), Error> {
        let round = Round {
            app: self.installation.name.clone(),
            owners: match &self.owners {
                Some(owners) => owners.references()?,
                None => Vec::new(),
            },
        };
        let secret = match &mut self.certificates {
            Some(certificates) => certificates.keep(&round, self.progress.published_bundle()).await,
            None => Ok(()),
        };
        let service = self.keep_service(&round).await;
        self.keep_configurations(&round).await?;
        secret?;
        service
    }

    async fn keep_service(&mut self, round: &Round) -> Result<(), Error> {
        let wanted = WebhookService {
            app: &round.app,
            target_port: self.target_port.find(&self.client, &self.installation).await?,
        };
        let trigger = Trigger::change_if(self.progress.is_just_beginning());
        self.service.keep(round, &wanted, trigger).await?;
        Ok(())
    }

    fn bundle_to_publish(&self, own: &str) -> String {
        let mut needs = self.ends.needs.borrow().clone();
        if let Some(published) = &*self.ends.published.borrow() {
            needs.complete_from(published);
        }
        // These are our own, unless we keep the Secret only for others.
        if let Some(certificates) = &self.certificates {
            needs.add_issuers(&certificates.authorities());
        }
        needs.bundle_with(own)
    }

    async fn keep_configurations(&mut self, round: &Round) -> Result<(), Error> {
        let entries = self.ends.entries.borrow().clone();
        let (Some(entries), Some(served)) = (entries, self.ends.serving.current()) else {
            return Ok(());
        };
        let bundle = self.bundle_to_publish(&served.bundle);
        let trigger = Trigger::change_if(!self.progress.has_published(&entries, &bundle));
        self.progress.take_back_versions_above(entries.version);
        let configuration = |entries, reinvocation| Configuration {
            installation: &self.installation,
            entries,
            bundle: &bundle,
            reinvocation,
        };

        // This goes whatever becomes of the others, so that the emergency stop takes it too.
        let mut removal = Ok(Removal::WasAbsent);
        if let Some(early) = &mut self.early
            && entries.early.is_empty()
        {
            removal = early.remove().await;
        }
        // Mutation first: a validating entry that was alone would deny every Pod that needs a fix.
        let wanted = configuration(&entries.mutating, Reinvocation::IfNeeded);
        let mutating = self.mutating.keep(round, &wanted, trigger).await;
        if mutating.is_err() && !entries.mutating.is_empty() {
            return mutating.map(drop);
        }
        if may_have_written(&mutating) && !entries.mutating.is_empty() {
            sleep(HEAD_START).await;
        }
        let wanted = configuration(&entries.validating, Reinvocation::Never);
        let validating = self.validating.keep(round, &wanted, trigger).await;
        let mut early = None;
        if let (Some(owned), Ok(owner)) = (&mut self.early, &mutating)
            && !entries.early.is_empty()
        {
            // Deleting the mutating configuration, as the emergency stop does by hand, then takes this one too.
            let round = Round {
                app: round.app.clone(),
                owners: Vec::from_iter(owner.object.owner_ref(&())),
            };
            // The main entries do the same work again, after whatever has changed the Pod.
            let wanted = configuration(&entries.early, Reinvocation::Never);
            early = Some(owned.keep(&round, &wanted, trigger).await);
        }

        let now = Instant::now();
        let was_early_written =
            early.as_ref().is_some_and(may_have_written) || !matches!(removal, Ok(Removal::WasAbsent));
        if may_have_written(&mutating) || may_have_written(&validating) || was_early_written {
            self.progress.note_write(now);
        }
        mutating?;
        validating?;
        early.transpose()?;
        removal?;

        let is_behind_service = self.installation.options.webhook_url.is_none();
        let routing = if is_behind_service { ROUTING } else { Duration::ZERO };
        self.progress.note_published(entries, &bundle, routing, now);
        Ok(())
    }
}

/// A request that failed may still have been carried out.
fn may_have_written<K>(outcome: &Result<Kept<K>, Error>) -> bool {
    match outcome {
        Ok(kept) => kept.was_written,
        Err(_) => true,
    }
}

/// Ends at once for a replica that may not write.
async fn until_writing_must_stop(leadership: Leadership, entries: Receiver<Option<Arc<EntrySet>>>) {
    loop {
        let is_urgent = entries.borrow().as_ref().is_some_and(|entries| entries.urgent);
        let nobody_can_lead = leadership.renewal.borrow().is_read_only;
        let may_write = leadership.leads() || (is_urgent && nobody_can_lead);
        if !may_write {
            return;
        }
        sleep(MIN_INTERVAL).await;
    }
}
