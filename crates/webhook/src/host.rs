//! One replica of a webhook server, from start to shutdown. It makes the channels, and hands each task its ends.

use std::{sync::Arc, time::Duration};

use kube::Client;
use prometheus_client::registry::Registry;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch::{Receiver, Sender},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    callers::{Gate, Known, StoredPaths, TOKENS_SINCE},
    certificates::serving::{Served, Serving},
    error::{AnyError, Cause, Error},
    health::{Health, Leadership, Ownership, Renewal},
    installation::Installation,
    lease::{self, Renewer},
    members::Members,
    options::{Address, Options},
    probes,
    registration::{self, DesiredEntries, Registered, Registrar},
    server::{Handler, Server},
    sockets::listen,
    tasks::{self, Tasks},
    trust::Trust,
};

/// How long endpoints may take to follow a SIGTERM.
const LINGER: Duration = Duration::from_secs(5);
/// How long requests under way may take to finish.
const DRAIN: Duration = Duration::from_secs(15);
/// How long the last write to the Lease may take.
const FAREWELL: Duration = Duration::from_secs(2);

/// One replica, and the channel ends that a program hands to its own tasks.
pub struct Replica {
    /// The client of the API server.
    pub client: Client,
    /// Names and flags.
    pub installation: Arc<Installation>,
    /// Whether it may answer, and whether it leads.
    pub health: Health,
    /// The program says here how far it has loaded its configuration. `None` stops the replica from serving.
    pub loaded: Sender<Option<u64>>,
    /// The program says here which entries the webhook configurations should hold.
    pub entries: DesiredEntries,
    /// Tells the other replicas what this program can do, as a number that grows with its releases.
    /// It starts as that from which this crate reads tokens.
    pub level: u32,
    /// Whether it keeps a further mutating configuration for [early entries](crate::EntrySet::early), which takes
    /// rights of its own. It starts as false.
    pub has_early_entries: bool,
    members: Sender<Members>,
    registered: Sender<Registered>,
    renewal: Sender<Renewal>,
    ownership: Sender<Ownership>,
    trust: Trust,
    secret: Sender<Known>,
    stored_paths: Sender<StoredPaths>,
    configuration_uid: Sender<Option<String>>,
}

/// The sockets that [`Replica::start`] bound.
pub struct Listeners {
    webhook: TcpListener,
    probes: TcpListener,
}

/// A client, and the namespace that its configuration names.
async fn connect() -> Result<(Client, String), AnyError> {
    let mut config = kube::Config::infer().await?;
    // Longer than a watch lasts.
    config.read_timeout = Some(Duration::from_secs(45));
    config.connect_timeout = Some(Duration::from_secs(5));
    config.default_retry = false;
    // Only a build that includes the plugin could ask for it, and all builds should behave alike.
    config.disable_compression = true;
    let namespace = config.default_namespace.clone();
    let client = podusher_client::with_retries(podusher_client::connect(config)?)?;
    Ok((client, namespace))
}

impl Replica {
    /// Binds the sockets and prepares a client. It leaves [logging](Options::start_logging) to the program.
    pub async fn start(name: &str, options: Options) -> Result<(Self, Listeners), Error> {
        let serving = Serving::default();
        if options.disable_cert_rotation {
            let loaded = Served::from_files(&options.webhook_cert_dir);
            serving.set(loaded.map_err(|error| Error(Cause::CertificateFiles(error)))?);
        }
        let (client, default_namespace) = connect().await.map_err(|error| Error(Cause::NoCluster(error)))?;
        let namespace = options.namespace.clone().unwrap_or(default_namespace);
        let address = Address {
            ip: options.bind_address,
            port: options.port,
        };
        let (webhook, port) = listen(address, "--port").await?;
        let (probes, _) = listen(options.metrics_addr, "--metrics-addr").await?;

        let loaded = Sender::default();
        let registered = Sender::default();
        let renewal = Sender::default();
        let ownership = Sender::default();
        let trust = Trust::default();
        let members = Sender::default();
        let secret = Sender::default();
        let stored_paths = Sender::default();
        let configuration_uid = Sender::default();
        let health = Health {
            leadership: Leadership {
                is_elected: options.enable_leader_election,
                renewal: renewal.subscribe(),
                leaving: CancellationToken::new(),
            },
            loaded: loaded.subscribe(),
            ownership: ownership.subscribe(),
            serving,
            needs: trust.needs.subscribe(),
            is_trusted: trust.is_trusted.subscribe(),
            gate: Gate {
                known: secret.subscribe(),
                members: members.subscribe(),
                stored_paths: stored_paths.subscribe(),
            },
            configuration_uid: configuration_uid.subscribe(),
        };
        let replica = Self {
            client,
            installation: Arc::new(Installation::new(name, namespace, options, port)),
            health,
            loaded,
            entries: DesiredEntries::new(registered.clone()),
            level: TOKENS_SINCE,
            has_early_entries: false,
            members,
            registered,
            renewal,
            ownership,
            trust,
            secret,
            stored_paths,
            configuration_uid,
        };
        Ok((replica, Listeners { webhook, probes }))
    }

    /// Follows the replicas.
    pub fn members(&self) -> Receiver<Members> {
        self.members.subscribe()
    }

    /// Follows the registration.
    pub fn registered(&self) -> Receiver<Registered> {
        self.registered.subscribe()
    }

    /// Serves until SIGTERM or SIGINT, or until the program's `work` gives up with a cause. Nothing is cleaned up on
    /// the way out: a restart must not leave the cluster unguarded.
    pub async fn run(
        &self,
        listeners: Listeners,
        handler: impl Handler,
        mut registry: Registry,
        work: impl Future<Output = impl Into<Box<dyn std::error::Error + Send + Sync>>>,
    ) -> Result<(), Error> {
        let mut terminate = signal(SignalKind::terminate()).map_err(|error| Error(Cause::Signals(error)))?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(|error| Error(Cause::Signals(error)))?;
        let tls = self
            .health
            .serving
            .tls_config()
            .map_err(|error| Error(Cause::Tls(error)))?;
        // Shutdown has three steps: stop attracting calls, stop taking them, and say so in the Lease.
        let leaving = self.health.leadership.leaving.clone();
        let stop_serving = CancellationToken::new();
        let stopped = CancellationToken::new();

        let server = Server::new(
            handler,
            self.health.gate.clone(),
            tls,
            &mut registry,
            leaving.clone(),
            stop_serving.clone(),
        );
        let mut server = tokio::spawn(server.run(listeners.webhook).instrument(tasks::span("server")));
        let mut tasks = Tasks::default();
        let renewer = self.renewer(&mut tasks, stopped.clone());
        let mut lease = tokio::spawn(renewer.run().instrument(tasks::span("lease")));
        self.spawn_background(&mut tasks, listeners.probes, registry);
        tracing::info!(
            replica = self.installation.replica,
            namespace = self.installation.namespace,
            version = env!("CARGO_PKG_VERSION"),
            "started"
        );

        let serve_and_drain = async {
            let linger = tokio::select! {
                _ = terminate.recv() => LINGER,
                _ = interrupt.recv() => Duration::ZERO,
                _ = &mut server => return Err(Error(Cause::TaskStopped("server"))),
            };
            tracing::info!("shutting down");
            leaving.cancel();
            sleep(linger).await;
            stop_serving.cancel();
            let _ = timeout(DRAIN, server).await;
            Ok(())
        };
        tokio::select! {
            drained = serve_and_drain => drained?,
            _ = &mut lease => return Err(Error(Cause::TaskStopped("lease"))),
            error = tasks.first_to_end() => return Err(error),
            cause = work => return Err(Error(Cause::Program(cause.into()))),
        }
        stopped.cancel();
        let _ = timeout(FAREWELL, lease).await;
        Ok(())
    }

    fn renewer(&self, tasks: &mut Tasks, stopped: CancellationToken) -> Renewer {
        let ends = lease::Ends {
            loaded: self.loaded.subscribe(),
            served: self.health.serving.subscribe(),
            upcoming_issuers: self.trust.upcoming.subscribe(),
            secret: self.secret.subscribe(),
            leaving: self.health.leadership.leaving.clone(),
            stopped,
            renewal: self.renewal.clone(),
            members: self.members.clone(),
            needs: self.trust.needs.clone(),
        };
        Renewer::new(&self.client, self.installation.clone(), self.level, ends, tasks)
    }

    fn spawn_background(&self, tasks: &mut Tasks, probes: TcpListener, mut registry: Registry) {
        self.trust
            .spawn(&self.installation.options, &self.health.serving, tasks);
        let ends = registration::Ends {
            entries: self.entries.subscribe(),
            leadership: self.health.leadership.clone(),
            serving: self.health.serving.clone(),
            needs: self.trust.needs.subscribe(),
            published: self.trust.published.clone(),
            gate: self.health.gate.clone(),
            secret: self.secret.clone(),
            stored_paths: self.stored_paths.clone(),
            configuration_uid: self.configuration_uid.clone(),
            ownership: self.ownership.clone(),
            registered: self.registered.clone(),
        };
        let mut registrar = Registrar::new(&self.client, self.installation.clone(), ends, tasks);
        if self.has_early_entries {
            registrar.keep_early_configuration(&self.client, tasks);
        }
        tasks.spawn("registration", registrar.run());

        let registered = self.registered();
        let is_registration_failing = move || registered.borrow().failure.is_some();
        probes::register_gauges(&mut registry, self.health.clone(), is_registration_failing);
        tasks.spawn("probes", probes::serve(probes, self.health.clone(), registry));
    }
}
