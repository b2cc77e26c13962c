//! Puts the operator together: makes each channel and cache, and hands every task the ends that it uses.

use std::sync::Arc;

use kube::runtime::events::{Recorder, Reporter};
use podusher_engine::Pipeline;
use podusher_registry::Registries;
use podusher_webhook::{Replica, Tasks, listen};
use prometheus_client::registry::Registry;
use tokio::sync::watch::Sender;

use crate::{
    admission::{Admission, ReviewMetrics, SlowLane, Traces},
    controllers::{
        audit::Auditor,
        entries::{Planner, Publisher, Takeover},
        exemptions::ExemptionWriter,
        standby::StandbyKeeper,
        status::StatusWriter,
    },
    flags::Flags,
    inspect::{self, Credential, Inspected},
    metrics::StateMetrics,
    otlp,
    sources::{
        discovery, exemptions, facts::FactSupplier, namespaces::NamespaceSource, networks::NetworkSource,
        policies::PolicySource, versions,
    },
    state::{
        audit::Audit,
        decisions::Decisions,
        entries::EntryPlan,
        exemptions::ExemptionStore,
        namespaces::{EmergencyStop, NamespaceCache},
        networks::{NetworkCache, NetworkWatch},
        policies::{Loaded, Revision},
        standby::StandbyState,
        statuses::Statuses,
    },
};

struct Wiring {
    replica: Replica,
    flags: Flags,
    policies: Sender<Option<Arc<Loaded>>>,
    /// How far the watch of policies has come. It also moves with a status, which changes no policy.
    revision: Sender<Revision>,
    statuses: Statuses,
    namespaces: NamespaceCache,
    stop: Sender<EmergencyStop>,
    networks: NetworkCache,
    network_watch: Sender<NetworkWatch>,
    exemptions: ExemptionStore,
    registries: Arc<Registries>,
    facts: FactSupplier,
    entry_plan: Sender<Option<Arc<EntryPlan>>>,
    standby: Sender<StandbyState>,
    audit: Sender<Option<Arc<Audit>>>,
    unguarded: Sender<Option<Vec<&'static Pipeline>>>,
    decisions: Decisions,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let registries = Registries::new(flags.registries.clone())?;
    let (mut replica, listeners) = Replica::start("podusher", flags.serving.clone()).await?;
    replica.level = podusher_engine::LEVEL;
    replica.has_early_entries = true;
    let wiring = Wiring::new(replica, flags, registries);

    let mut tasks = Tasks::default();
    if let Some(address) = wiring.flags.inspect_addr.0 {
        let (listener, _) = listen(address, "--inspect-addr").await?;
        let Replica {
            client,
            installation,
            health,
            ..
        } = &wiring.replica;
        let credential = Credential::new(client, installation, health.clone());
        tasks.spawn("inspection", inspect::serve(listener, wiring.inspected(), credential));
    }
    let mut registry = Registry::with_prefix("podusher");
    let tracer_provider = otlp::start(&wiring.replica.installation);
    let admission = wiring.admission(&mut registry, Traces::new(tracer_provider.as_ref()));
    wiring.state_metrics().register(&mut registry);
    let control = wiring.control(tasks);
    let outcome = wiring.replica.run(listeners, admission, registry, control).await;
    if let Some(provider) = tracer_provider {
        otlp::flush(provider).await;
    }
    Ok(outcome?)
}

impl Wiring {
    fn new(replica: Replica, flags: Flags, registries: Arc<Registries>) -> Self {
        let namespaces = NamespaceCache::default();
        let networks = NetworkCache::default();
        let exemptions = ExemptionStore::default();
        Self {
            facts: FactSupplier::new(
                replica.client.clone(),
                namespaces.clone(),
                networks.clone(),
                exemptions.clone(),
                registries.clone(),
            ),
            registries,
            exemptions,
            replica,
            flags,
            policies: Sender::default(),
            revision: Sender::default(),
            statuses: Statuses::default(),
            namespaces,
            stop: Sender::default(),
            networks,
            network_watch: Sender::default(),
            entry_plan: Sender::default(),
            standby: Sender::default(),
            audit: Sender::default(),
            unguarded: Sender::default(),
            decisions: Decisions::default(),
        }
    }

    /// Runs the sources and the controllers, and returns why they cannot go on.
    async fn control(&self, mut tasks: Tasks) -> anyhow::Error {
        // These two are the emergency stop, which must not wait for anything.
        tasks.spawn("namespaces", self.namespace_source().run());
        let takeover = self.takeover();
        let planner = self.planner();
        tasks.spawn("entries", self.publisher(&takeover, &planner).run());

        let listed = self.flags.protected_namespaces.as_deref();
        let own_namespace = &self.replica.installation.namespace;
        let protected = tokio::select! {
            discovered = discovery::protected_namespaces(&self.replica.client, listed, own_namespace) => match discovered {
                Ok(protected) => protected,
                Err(error) => return error.into(),
            },
            ended = tasks.first_to_end() => return ended.into(),
        };
        // A replica is ready once it has the policies, so by then it must have what lifts them.
        let mut exemptions = self.exemptions.index.subscribe();
        tasks.spawn_on_own_thread(
            "exemptions",
            exemptions::follow(self.replica.client.clone(), self.exemptions.clone()),
        );
        tokio::select! {
            _ = exemptions.changed() => {}
            ended = tasks.first_to_end() => return ended.into(),
        }
        tasks.spawn_on_own_thread("policies", self.policy_source().run(protected));
        tasks.spawn_on_own_thread("planning", planner.run());
        tasks.spawn("networks", self.network_source().run());
        tasks.spawn(
            "versions",
            versions::follow(self.replica.client.clone(), self.unguarded.clone()),
        );
        tasks.spawn("takeover", takeover.run());
        tasks.spawn("standby", self.standby_keeper().run());
        tasks.spawn_on_own_thread("audit", self.auditor().run());
        tasks.spawn_on_own_thread("status", self.status_writer().run());
        tasks.spawn_on_own_thread("exemption status", self.exemption_writer().run());
        tasks.first_to_end().await.into()
    }

    fn policy_source(&self) -> PolicySource {
        PolicySource {
            client: self.replica.client.clone(),
            policies: self.policies.clone(),
            revision: self.revision.clone(),
            servable_revision: self.replica.loaded.clone(),
            statuses: self.statuses.clone(),
        }
    }

    fn namespace_source(&self) -> NamespaceSource {
        NamespaceSource {
            client: self.replica.client.clone(),
            own_namespace: self.replica.installation.namespace.clone(),
            cache: self.namespaces.clone(),
            stop: self.stop.clone(),
        }
    }

    fn network_source(&self) -> NetworkSource {
        NetworkSource {
            client: self.replica.client.clone(),
            policies: self.policies.subscribe(),
            cache: self.networks.clone(),
            watch: self.network_watch.clone(),
        }
    }

    fn takeover(&self) -> Takeover {
        Takeover {
            client: self.replica.client.clone(),
            health: self.replica.health.clone(),
            members: self.replica.members(),
            revision: self.revision.subscribe(),
            policies: self.policies.subscribe(),
            lead: Sender::default(),
        }
    }

    fn planner(&self) -> Planner {
        Planner {
            mutator_path: self.flags.mutator_path.clone(),
            policies: self.policies.subscribe(),
            standby: self.standby.subscribe(),
            planned: Sender::default(),
        }
    }

    fn publisher(&self, takeover: &Takeover, planner: &Planner) -> Publisher {
        Publisher {
            replica: self.replica.installation.replica.clone(),
            planned: planner.planned.subscribe(),
            statuses: self.statuses.clone(),
            stop: self.stop.subscribe(),
            lead: takeover.lead.subscribe(),
            members: self.replica.members(),
            standby: self.standby.subscribe(),
            plans: self.entry_plan.clone(),
            entries: self.replica.entries.clone(),
        }
    }

    fn standby_keeper(&self) -> StandbyKeeper {
        StandbyKeeper {
            client: self.replica.client.clone(),
            installation: self.replica.installation.clone(),
            health: self.replica.health.clone(),
            plans: self.entry_plan.subscribe(),
            state: self.standby.clone(),
        }
    }

    fn auditor(&self) -> Auditor {
        Auditor {
            client: self.replica.client.clone(),
            interval: self.flags.audit_interval,
            health: self.replica.health.clone(),
            policies: self.policies.subscribe(),
            stop: self.stop.subscribe(),
            facts: self.facts.for_audit(),
            exemptions: self.exemptions.clone(),
            audits: self.audit.clone(),
        }
    }

    fn recorder(&self) -> Recorder {
        let reporter = Reporter {
            controller: "podusher".into(),
            instance: Some(self.replica.installation.replica.clone()),
        };
        Recorder::new(self.replica.client.clone(), reporter)
    }

    fn exemption_writer(&self) -> ExemptionWriter {
        ExemptionWriter {
            client: self.replica.client.clone(),
            recorder: self.recorder(),
            health: self.replica.health.clone(),
            policies: self.policies.subscribe(),
            exemptions: self.exemptions.clone(),
            audit: self.audit.subscribe(),
        }
    }

    fn status_writer(&self) -> StatusWriter {
        StatusWriter {
            client: self.replica.client.clone(),
            recorder: self.recorder(),
            audit_is_off: self.flags.audit_interval.is_zero(),
            health: self.replica.health.clone(),
            members: self.replica.members(),
            registered: self.replica.registered(),
            policies: self.policies.subscribe(),
            statuses: self.statuses.clone(),
            namespaces: self.namespaces.clone(),
            stop: self.stop.subscribe(),
            network_watch: self.network_watch.subscribe(),
            unguarded: self.unguarded.subscribe(),
            standby: self.standby.subscribe(),
            entry_plan: self.entry_plan.subscribe(),
            audit: self.audit.subscribe(),
        }
    }

    fn admission(&self, registry: &mut Registry, traces: Traces) -> Admission {
        Admission {
            mutator_path: self.flags.mutator_path.clone(),
            timeout: self.flags.serving.webhook_timeout,
            keeps_record: !self.flags.disable_record,
            health: self.replica.health.clone(),
            policies: self.policies.subscribe(),
            revision: self.revision.subscribe(),
            members: self.replica.members(),
            facts: self.facts.clone(),
            exemptions: self.exemptions.clone(),
            decisions: self.decisions.clone(),
            metrics: ReviewMetrics::register(registry),
            traces,
            slow_lane: SlowLane::default(),
        }
    }

    fn state_metrics(&self) -> StateMetrics {
        StateMetrics {
            registries: self.registries.clone(),
            policies: self.policies.subscribe(),
            statuses: self.statuses.clone(),
            stop: self.stop.subscribe(),
            audit: self.audit.subscribe(),
        }
    }

    fn inspected(&self) -> Inspected {
        Inspected {
            installation: self.replica.installation.clone(),
            health: self.replica.health.clone(),
            members: self.replica.members(),
            policies: self.policies.subscribe(),
            namespaces: self.namespaces.clone(),
            networks: self.networks.clone(),
            exemptions: self.exemptions.clone(),
            entry_plan: self.entry_plan.subscribe(),
            audit: self.audit.subscribe(),
            decisions: self.decisions.clone(),
        }
    }
}
