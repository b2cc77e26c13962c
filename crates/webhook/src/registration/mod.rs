//! Keeps the Secret, the Service and the webhook configurations as they should be.
//!
//! Every replica watches those objects, and follows the certificate and the tokens in the Secret. Only the leader writes. Any
//! change, and a timer, start a round. A round compares each object with what is wanted (`owned`), and writes the ones
//! that differ, in a safe `order`. `progress` then works out which entries the API server has had time to load, and the program is told.

mod configuration;
mod entry;
mod order;
mod owned;
mod owners;
mod progress;
mod secret;
mod service;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Service,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Api, Client, Resource, ResourceExt};
use podusher_client::describe;
use tokio::{
    sync::watch::{Receiver, Sender},
    time::sleep,
};

pub use self::entry::{DesiredEntries, Entry, EntrySet, Registered, Version};
use self::{
    configuration::{Access, Configuration, Reinvocation},
    order::{Outcome, Step},
    owned::{Owned, Removal, Round, Trigger},
    owners::Owners,
    progress::Progress,
    secret::SecretKeeper,
    service::{TargetPort, WebhookService},
};
use crate::{
    callers::{Gate, Known, NoRandomness, Renewal, StoredPaths},
    certificates::{self, serving::Serving},
    health::{Leadership, Ownership},
    installation::Installation,
    tasks::Tasks,
    trust::{Needs, Published},
    watch::send_if_changed,
};

/// Gathers a burst of changes into one write.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// How long a readiness probe and the endpoints may take to lead the Service to a new replica.
const ROUTING: Duration = Duration::from_secs(4);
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
    #[error("cannot make a token: {0}")]
    Token(#[from] NoRandomness),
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
    pub(crate) gate: Gate,
    pub(crate) secret: Sender<Known>,
    pub(crate) stored_paths: Sender<StoredPaths>,
    pub(crate) configuration_uid: Sender<Option<String>>,
    pub(crate) ownership: Sender<Ownership>,
    pub(crate) registered: Sender<Registered>,
}

pub(crate) struct Registrar {
    client: Client,
    installation: Arc<Installation>,
    ends: Ends,
    /// `None` if no ClusterRole is to own the objects.
    owners: Option<Owners>,
    secret: SecretKeeper,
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
        let services = Api::namespaced(client.clone(), &installation.namespace);
        Self {
            client: client.clone(),
            owners: Owners::new(client, &installation, tasks),
            secret: SecretKeeper::new(client, &installation, &ends.serving, ends.secret.clone(), tasks),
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
            self.report_stored_entries();
            let must_stop = until_writing_must_stop(self.ends.leadership.clone(), self.ends.entries.clone());
            tokio::select! {
                biased;
                // Whoever leads next starts afresh.
                () = must_stop => (self.progress, self.secret.renewal) = (Progress::default(), Renewal::default()),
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

    /// Leaves the early configuration out, which is written with the others.
    fn report_stored_entries(&self) {
        if !self.mutating.is_known() || !self.validating.is_known() {
            return;
        }
        let validating = self.validating.cached();
        send_if_changed(
            &self.ends.configuration_uid,
            validating.as_ref().and_then(ResourceExt::uid),
        );
        let (published, are_bare) = configuration::read_access(self.mutating.cached(), validating);
        let paths = self.ends.stored_paths.borrow().after_reading(are_bare, Instant::now());
        send_if_changed(&self.ends.stored_paths, paths);
        send_if_changed(&self.ends.published, Some(published));
    }

    fn report(&mut self) {
        let mut registered = self.progress.registered(Instant::now());
        // The API server may quote a path that it refuses.
        if let (Some(cause), Some(tokens)) = (&mut registered.failure, &self.ends.secret.borrow().tokens) {
            *cause = cause.replace(tokens.current.reveal(), "<token>");
        }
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
            Some(()) = self.secret.follow_next_change() => {}
            Some(()) = async { self.owners.as_mut()?.changed().await } => {}
            Some(()) = self.service.changed() => {}
            Some(()) = async { self.early.as_mut()?.changed().await } => {}
            Some(()) = self.mutating.changed() => {}
            Some(()) = self.validating.changed() => {}
            Ok(()) = self.ends.entries.changed() => {}
            Ok(()) = self.ends.gate.members.changed() => {}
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
        let members = self.ends.gate.members.borrow().clone();
        let secret = self
            .secret
            .keep(&round, self.serves_from_secret(), &self.progress, &members)
            .await;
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

    /// While a Deployment rolls to rotated certificates, the leader is an old replica, and only it may make them.
    fn serves_from_secret(&self) -> bool {
        !self.installation.options.disable_cert_rotation || self.ends.needs.borrow().uses_secret
    }

    /// `None` until this replica has a certificate.
    fn access(&self) -> Option<Access> {
        let mut needs = self.ends.needs.borrow().clone();
        if self.serves_from_secret() {
            needs.add_issuers(&self.secret.authorities());
        }
        Some(Access {
            bundle: needs.bundle_with(&self.ends.serving.current()?.bundle),
            token: self.ends.gate.to_register(|tokens| &tokens.current),
        })
    }

    async fn keep_configurations(&mut self, round: &Round) -> Result<(), Error> {
        let entries = self.ends.entries.borrow().clone();
        let (Some(entries), Some(access)) = (entries, self.access()) else {
            return Ok(());
        };
        // Until the Lease has been read, an older replica may be serving.
        if self.ends.gate.members.borrow().lowest_level.is_none() && !entries.urgent {
            return Ok(());
        }
        self.progress.take_back_versions_above(entries.version);
        let mut done = Vec::new();
        let mut first_error = None;
        let mut mutating = None;
        while let Some(step) = order::next(&entries, &done) {
            let outcome = match self.take(step, round, &entries, &access, &mut mutating).await {
                Ok(true) => Outcome::Written,
                Ok(false) => Outcome::Unchanged,
                Err(error) => {
                    first_error.get_or_insert(error);
                    Outcome::Failed
                }
            };
            if outcome != Outcome::Unchanged {
                self.progress.note_write(Instant::now());
            }
            done.push((step, outcome));
        }
        if let Some(error) = first_error {
            return Err(error);
        }
        let is_behind_service = self.installation.options.webhook_url.is_none();
        let routing = if is_behind_service { ROUTING } else { Duration::ZERO };
        self.progress.note_published(entries, access, routing, Instant::now());
        Ok(())
    }

    /// Returns whether it wrote anything. `mutating` is a reference to that configuration, once it has been kept.
    async fn take(
        &mut self,
        step: Step,
        round: &Round,
        entries: &Arc<EntrySet>,
        access: &Access,
        mutating: &mut Option<OwnerReference>,
    ) -> Result<bool, Error> {
        let trigger = Trigger::change_if(!self.progress.has_published(entries, access));
        let configuration = |entries, reinvocation| Configuration {
            installation: &self.installation,
            entries,
            access,
            reinvocation,
        };
        match (step, &mut self.early) {
            (Step::KeepMutating, _) => {
                let wanted = configuration(&entries.mutating, Reinvocation::IfNeeded);
                let kept = self.mutating.keep(round, &wanted, trigger).await?;
                *mutating = kept.object.owner_ref(&());
                Ok(kept.was_written)
            }
            (Step::HeadStart, _) => {
                sleep(HEAD_START).await;
                Ok(false)
            }
            (Step::KeepValidating, _) => {
                let wanted = configuration(&entries.validating, Reinvocation::Never);
                Ok(self.validating.keep(round, &wanted, trigger).await?.was_written)
            }
            (Step::KeepEarly, Some(early)) => {
                // Deleting the mutating configuration, as the emergency stop does by hand, then takes this one too.
                let round = Round {
                    app: round.app.clone(),
                    owners: Vec::from_iter(mutating.clone()),
                };
                // The main entries do the same work again, after whatever has changed the Pod.
                let wanted = configuration(&entries.early, Reinvocation::Never);
                Ok(early.keep(&round, &wanted, trigger).await?.was_written)
            }
            (Step::RemoveEarly, Some(early)) => Ok(early.remove().await? == Removal::WasPresent),
            (Step::KeepEarly | Step::RemoveEarly, None) => Ok(false),
        }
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
