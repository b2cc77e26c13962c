//! What release 0.1.0 offered, and has a successor. Each item keeps its path and its shape, as a thin layer on that.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use kube::Client;
use prometheus_client::registry::Registry;
use serde_json::Value;
use tokio::sync::watch::{self, Receiver, Sender};

use crate::{
    error::Error,
    host::{Listeners, Replica},
    lease::Members,
    options::Options,
    registration::{Entry, EntrySet, Registered},
    reply::Refusal,
    server::Handler,
    watch::send_if_changed,
};

/// The entries that a program wants in its two webhook configurations. See [`EntrySet`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// Comes back in [`Registered`] once the API server has had time to load these entries.
    pub version: u64,
    /// Whether to write them even if nobody can take the lead.
    pub urgent: bool,
    /// The mutating ones.
    pub mutating: Vec<Entry>,
    /// The validating ones.
    pub validating: Vec<Entry>,
}

impl Entries {
    fn into_successor(self) -> EntrySet {
        EntrySet {
            version: self.version,
            urgent: self.urgent,
            mutating: self.mutating,
            validating: self.validating,
            ..EntrySet::default()
        }
    }

    fn from_successor(entries: &EntrySet) -> Self {
        Self {
            version: entries.version,
            urgent: entries.urgent,
            mutating: entries.mutating.clone(),
            validating: entries.validating.clone(),
        }
    }
}

/// The replicas, as this one sees them. See [`Members`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Crew {
    /// The replica that holds the Lease.
    pub leader: Option<String>,
    /// The replicas that serve, and the revision that each has loaded.
    pub serving: BTreeMap<String, u64>,
}

async fn follow_members(mut members: Receiver<Members>, crew: Sender<Crew>) {
    while members.changed().await.is_ok() {
        let Members { leader, serving, .. } = members.borrow_and_update().clone();
        send_if_changed(&crew, Crew { leader, serving });
    }
}

/// One replica: its connection to the cluster, and the state that its tasks share. See [`Replica`].
pub struct Host {
    /// The client of the API server.
    pub client: Client,
    /// Names the webhook configurations and the Lease, and prefixes the Service and the Secret.
    pub name: String,
    /// Where the Service, Secret and Lease live.
    pub namespace: String,
    /// This replica's name: in a cluster, its Pod's.
    pub replica: String,
    /// The flags.
    pub options: Options,
    successor: Replica,
    crew: Sender<Crew>,
}

impl Host {
    /// Starts logging, binds the sockets and prepares a client.
    pub async fn start(name: &str, options: Options) -> Result<(Arc<Self>, Listeners), Error> {
        options.start_logging();
        let (successor, listeners) = Replica::start(name, options.clone()).await?;
        let crew = watch::Sender::default();
        tokio::spawn(follow_members(successor.members(), crew.clone()));
        let host = Self {
            client: successor.client.clone(),
            name: name.to_owned(),
            namespace: successor.installation.namespace.clone(),
            replica: successor.installation.replica.clone(),
            options,
            successor,
            crew,
        };
        Ok((Arc::new(host), listeners))
    }

    /// Serves until SIGTERM or SIGINT, or until `work` gives up with a cause.
    pub async fn run(
        self: Arc<Self>,
        listeners: Listeners,
        handler: impl Handler,
        registry: Registry,
        work: impl Future<Output = String>,
    ) -> Result<(), Error> {
        self.successor.run(listeners, handler, registry, work).await
    }

    /// Says how far this replica has loaded its configuration. `None` stops it from serving.
    pub fn set_loaded(&self, revision: Option<u64>) {
        send_if_changed(&self.successor.loaded, revision);
    }

    /// Says which entries the webhook configurations should hold. `None` leaves them as they are.
    pub fn set_entries(&self, entries: Option<Entries>) {
        self.successor.entries.set(entries.map(Entries::into_successor));
    }

    /// The entries that were last asked for.
    pub fn entries(&self) -> Option<Arc<Entries>> {
        let entries = self.successor.entries.get()?;
        Some(Arc::new(Entries::from_successor(&entries)))
    }

    /// Follows the replicas.
    pub fn crew(&self) -> Receiver<Crew> {
        self.crew.subscribe()
    }

    /// Follows the registration.
    pub fn registered(&self) -> Receiver<Registered> {
        self.successor.registered()
    }

    /// Whether this replica may write.
    pub fn leads(&self) -> bool {
        self.successor.health.leads()
    }

    /// When the served certificate expires, once there is one.
    pub fn certificate_expiry(&self) -> Option<Timestamp> {
        self.successor.health.certificate_expiry()
    }

    /// The CAs that clients should trust, once there are any.
    pub fn ca_bundle(&self) -> Option<String> {
        self.successor.health.ca_bundle()
    }

    /// The name of the Service.
    pub fn service(&self) -> String {
        self.successor.installation.service()
    }

    /// The name of the certificate Secret.
    pub fn secret(&self) -> String {
        self.successor.installation.secret()
    }

    /// A `clientConfig` that reaches a path of this server, less its `caBundle`.
    pub fn client_config(&self, path: &str) -> Value {
        self.successor.installation.client_config(path)
    }

    /// Refuses while this replica's answers could rest on missing or stale configuration.
    pub fn freshness(&self) -> Result<(), Refusal> {
        self.successor.health.freshness()
    }

    /// Refuses while this replica should get no traffic.
    pub fn readiness(&self) -> Result<(), Refusal> {
        self.successor.health.readiness()
    }
}
