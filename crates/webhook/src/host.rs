//! One replica of a webhook server, from start to shutdown.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::Client;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch::{Receiver, Sender},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Address, Crew, Entries, Gauges, Handler, Options, Refusal, Registered,
    certificates::serving::Serving,
    lease::{self, Standing},
    logging, probes, registration,
    server::{Refusals, Server},
};

/// How long a replica serves without contact with the API server, before what it knows is too old.
const MAX_SILENCE: Duration = Duration::from_mins(1);
/// How long endpoints may take to follow a SIGTERM.
const LINGER: Duration = Duration::from_secs(5);
const DRAIN: Duration = Duration::from_secs(15);

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A runtime with few threads however large the node, since each costs memory.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
}

/// One replica: its connection to the cluster, and the state that its tasks share.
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
    pub(crate) port: u16,
    pub(crate) serving: Arc<Serving>,
    pub(crate) loaded: Sender<Option<u64>>,
    pub(crate) entries: Sender<Option<Arc<Entries>>>,
    pub(crate) standing: Sender<Standing>,
    pub(crate) crew: Sender<Crew>,
    pub(crate) registered: Sender<Registered>,
    pub(crate) level: AtomicU32,
    pub(crate) lowest_level: Sender<Option<u32>>,
    /// Whether this installation's ClusterRole has been seen to own the webhook configurations.
    pub(crate) adopted: AtomicBool,
    pub(crate) leaving: CancellationToken,
    pub(crate) stopped: CancellationToken,
}

/// The sockets that [`Host::start`] bound.
pub struct Listeners {
    webhook: TcpListener,
    probes: TcpListener,
}

/// Binds the address of a flag, and returns the port too.
pub async fn listen(address: Address, flag: &str) -> Result<(TcpListener, u16), Error> {
    let bound = address
        .bind()
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (local, listener) = bound.map_err(|error| Error(format!("cannot listen on {address} ({flag}): {error}")))?;
    tracing::info!(address = %local, flag, "listening");
    Ok((listener, local.port()))
}

impl Host {
    /// Starts logging, binds the sockets and prepares a client.
    pub async fn start(name: &str, options: Options) -> Result<(Arc<Self>, Listeners), Error> {
        logging::start(options.log_level, options.log_format);
        let serving = Arc::new(Serving::default());
        if options.disable_cert_rotation {
            let loaded = serving.load_files(&options.webhook_cert_dir);
            loaded.map_err(|error| Error(format!("--disable-cert-rotation needs --webhook-cert-dir: {error}")))?;
        }
        let no_cluster =
            |error: &dyn std::fmt::Display| Error(format!("cannot find a cluster; set KUBECONFIG: {error}"));
        let mut config = kube::Config::infer().await.map_err(|error| no_cluster(&error))?;
        // Longer than a watch lasts.
        (config.read_timeout, config.connect_timeout) = (Some(Duration::from_secs(45)), Some(Duration::from_secs(5)));
        config.default_retry = false;
        let namespace = options
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        let client = podusher_client::connect(config)
            .and_then(podusher_client::with_retries)
            .map_err(|error| no_cluster(&error))?;

        let (webhook, port) = listen(
            Address {
                ip: options.bind_address,
                port: options.port,
            },
            "--port",
        )
        .await?;
        let (probes, _) = listen(options.metrics_addr, "--metrics-addr").await?;
        let hostname = std::env::var("POD_NAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
        let hostname = hostname.as_deref().map_or("localhost", str::trim);
        let replica = match options.webhook_url {
            Some(_) => format!(
                "{hostname}@{}",
                Address {
                    ip: options.bind_address,
                    port
                }
            ),
            None => hostname.to_owned(),
        };
        let host = Self {
            client,
            name: name.to_owned(),
            namespace,
            replica,
            options,
            port,
            serving,
            loaded: Sender::default(),
            entries: Sender::default(),
            standing: Sender::default(),
            crew: Sender::default(),
            registered: Sender::default(),
            level: AtomicU32::new(0),
            lowest_level: Sender::default(),
            adopted: AtomicBool::new(false),
            leaving: CancellationToken::new(),
            stopped: CancellationToken::new(),
        };
        Ok((Arc::new(host), Listeners { webhook, probes }))
    }

    /// Serves until SIGTERM or SIGINT, or until `work` gives up with a cause. Nothing is cleaned up on the way
    /// out: a restart must not leave the cluster unguarded.
    pub async fn run(
        self: Arc<Self>,
        listeners: Listeners,
        handler: impl Handler,
        mut registry: Registry,
        work: impl Future<Output = String>,
    ) -> Result<(), Error> {
        let failed = |error: &dyn std::fmt::Display| Error(error.to_string());
        let mut terminate = signal(SignalKind::terminate()).map_err(|error| failed(&error))?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(|error| failed(&error))?;
        let tls = Arc::new(self.serving.clone().config().map_err(|error| failed(&error))?).into();
        let (refusals, stop) = (self.register_metrics(&mut registry), CancellationToken::new());
        let server = Server {
            handler,
            tls,
            refusals,
            leaving: self.leaving.clone(),
            stop: stop.clone(),
        };
        let server = tokio::spawn(server.run(listeners.webhook));
        let mut lease = tokio::spawn(lease::run(self.clone()));
        tokio::spawn(probes::serve(listeners.probes, self.clone(), registry));
        tracing::info!(
            replica = self.replica,
            namespace = self.namespace,
            version = env!("CARGO_PKG_VERSION"),
            "started"
        );

        let shutdown = async {
            let linger = tokio::select! { _ = terminate.recv() => LINGER, _ = interrupt.recv() => Duration::ZERO };
            tracing::info!("shutting down");
            self.leaving.cancel();
            sleep(linger).await;
            stop.cancel();
            let _ = timeout(DRAIN, server).await;
        };
        tokio::select! {
            () = shutdown => {}
            () = self.reload_files(), if self.options.disable_cert_rotation => {}
            _ = tokio::spawn(registration::run(self.clone())) => return Err(Error("registration has crashed".into())),
            _ = &mut lease => return Err(Error("the Lease's renewal has crashed".into())),
            cause = work => return Err(Error(cause)),
        }
        self.stopped.cancel();
        let _ = timeout(Duration::from_secs(2), lease).await;
        Ok(())
    }

    async fn reload_files(&self) {
        let mut failing = false;
        loop {
            sleep(Duration::from_secs(1)).await;
            let loaded = self.serving.load_files(&self.options.webhook_cert_dir);
            if let Some(error) = loaded.as_ref().err().filter(|_| !failing) {
                tracing::warn!(%error, "keeping the certificate that was loaded before");
            }
            failing = loaded.is_err();
        }
    }

    fn register_metrics(self: &Arc<Self>, registry: &mut Registry) -> Refusals {
        let (host, refusals) = (self.clone(), Refusals::default());
        // A counter that starts at zero shows its first increase.
        drop(refusals.get_or_create(&[("code", 503)]));
        registry.register("refused_calls", "Calls answered with an HTTP error", refusals.clone());
        Gauges::register(registry, move |gauges| {
            gauges.one("ready", "Whether this replica is ready.", host.readiness().is_ok())?;
            gauges.one("leader", "Whether this replica leads.", host.leads())?;
            let failing = host.registered.borrow().failure.is_some();
            gauges.one(
                "registration_failing",
                "Whether the leader cannot keep what it owns.",
                failing,
            )?;
            host.certificate_expiry().map_or(Ok(()), |expiry| {
                gauges.one(
                    "certificate_expiry_timestamp_seconds",
                    "When the served certificate expires.",
                    expiry.as_second(),
                )
            })
        });
        refusals
    }

    /// Says how far this replica has loaded its configuration. `None` stops it from serving.
    pub fn set_loaded(&self, revision: Option<u64>) {
        self.loaded
            .send_if_modified(|known| std::mem::replace(known, revision) != revision);
    }

    /// Says which entries the webhook configurations should hold. `None` leaves them as they are.
    pub fn set_entries(&self, entries: Option<Entries>) {
        // Entries of a lower version take back what was registered.
        let version = entries.as_ref().map(|entries| entries.version);
        self.registered
            .send_if_modified(|registered| registered.version.take_if(|settled| Some(*settled) > version).is_some());
        self.entries.send_replace(entries.map(Arc::new));
    }

    /// The entries that were last asked for.
    pub fn entries(&self) -> Option<Arc<Entries>> {
        self.entries.borrow().clone()
    }

    /// Follows the replicas.
    pub fn crew(&self) -> Receiver<Crew> {
        self.crew.subscribe()
    }

    /// Tells the other replicas what this program can do, as a number that grows with its releases. Call it before
    /// [`Host::run`]. A replica that does not say has level 0.
    pub fn set_level(&self, level: u32) {
        self.level.store(level, Ordering::Relaxed);
    }

    /// Follows the lowest [level](Host::set_level) among the live replicas. `None` until the Lease has been read.
    pub fn lowest_level(&self) -> Receiver<Option<u32>> {
        self.lowest_level.subscribe()
    }

    /// Follows the registration.
    pub fn registered(&self) -> Receiver<Registered> {
        self.registered.subscribe()
    }

    /// Whether this replica may write.
    pub fn leads(&self) -> bool {
        let holds_lease = || {
            self.standing
                .borrow()
                .leads_until
                .is_some_and(|until| Instant::now() < until)
        };
        !self.leaving.is_cancelled() && (!self.options.enable_leader_election || holds_lease())
    }

    /// When the served certificate expires, once there is one.
    pub fn certificate_expiry(&self) -> Option<Timestamp> {
        self.serving.current().map(|served| served.expires)
    }

    /// The CAs that clients should trust, once there are any.
    pub fn ca_bundle(&self) -> Option<String> {
        self.serving.current().map(|served| served.bundle.clone())
    }

    /// The name of the Service.
    pub fn service(&self) -> String {
        format!("{}-webhook", self.name)
    }

    /// The name of the certificate Secret.
    pub fn secret(&self) -> String {
        format!("{}-webhook-cert", self.name)
    }

    /// A `clientConfig` that reaches a path of this server, less its `caBundle`.
    pub fn client_config(&self, path: &str) -> Value {
        match self.options.webhook_url.as_ref().and_then(http::Uri::authority) {
            Some(authority) => json!({"url": format!("https://{authority}{path}")}),
            None => {
                json!({"service": {"namespace": self.namespace, "name": self.service(), "port": 443, "path": path}})
            }
        }
    }

    /// Refuses while this replica's answers could rest on missing or stale configuration.
    pub fn freshness(&self) -> Result<(), Refusal> {
        if self.loaded.borrow().is_none() {
            return Err(Refusal::unavailable("the configuration is not loaded"));
        }
        match self.standing.borrow().reported {
            None => Err(Refusal::unavailable("this replica has not yet joined the others")),
            Some(at) if at.elapsed() > MAX_SILENCE => {
                Err(Refusal::unavailable("no contact with the API server for a minute"))
            }
            Some(_) => Ok(()),
        }
    }

    /// Refuses while this replica should get no traffic.
    pub fn readiness(&self) -> Result<(), Refusal> {
        let obstacles = [
            (self.leaving.is_cancelled(), "shutting down"),
            (
                self.certificate_expiry().is_none_or(|expiry| expiry < Timestamp::now()),
                "no valid certificate",
            ),
            (
                !self.adopted.load(Ordering::Relaxed),
                "our ClusterRole does not own the webhook configurations yet",
            ),
        ];
        obstacles
            .iter()
            .find(|(holds, _)| *holds)
            .map_or_else(|| self.freshness(), |(_, why)| Err(Refusal::unavailable(*why)))
    }
}
