//! Finds the objects that a query asks for, and limits how many it gets.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use async_graphql::{Context, Result};
use podusher_engine as engine;
use podusher_webhook::{Health, Installation, Members};
use tokio::sync::watch::Receiver;

use super::{Decision, Exemption, Name, Namespace, Network, Pod, Policy, Violation};
use crate::state::{
    audit::Audit,
    decisions::{Decisions, RecentDecision},
    entries::EntryPlan,
    exemptions::ExemptionStore,
    namespaces::NamespaceCache,
    networks::NetworkCache,
    policies::{self, Loaded, PolicyReceiver},
    violations,
};

/// Links run both ways, so a short query can ask for a huge answer.
const MAX_OBJECTS: usize = 6000;

/// What queries can read.
pub struct Inspected {
    pub installation: Arc<Installation>,
    pub health: Health,
    pub members: Receiver<Members>,
    pub policies: PolicyReceiver,
    pub namespaces: NamespaceCache,
    pub networks: NetworkCache,
    pub exemptions: ExemptionStore,
    pub entry_plan: Receiver<Option<Arc<EntryPlan>>>,
    pub audit: Receiver<Option<Arc<Audit>>>,
    pub decisions: Decisions,
}

/// What one query sees, and how much more it may ask for.
pub struct Scope {
    pub(super) inspected: Arc<Inspected>,
    pub(super) loaded: Arc<Loaded>,
    pub(super) audit: Option<Arc<Audit>>,
    decisions: Vec<Arc<RecentDecision>>,
    spent: AtomicUsize,
}

pub(super) fn scope<'a>(context: &Context<'a>) -> &'a Scope {
    context.data_unchecked()
}

/// Whether a name passes a query's `name` argument. Without the argument, every name does.
pub(super) fn is_wanted(wanted: &Name, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}

impl Scope {
    pub fn new(inspected: Arc<Inspected>) -> Self {
        let audit = inspected.audit.borrow().clone();
        Self {
            loaded: policies::current(&inspected.policies),
            audit,
            decisions: inspected.decisions.newest_first(),
            spent: AtomicUsize::new(0),
            inspected,
        }
    }

    pub(super) fn list<T>(&self, objects: impl Iterator<Item = T>) -> Result<Vec<T>> {
        let mut list = Vec::new();
        for object in objects {
            if self.spent.fetch_add(1, Ordering::Relaxed) >= MAX_OBJECTS {
                return Err(format!("The answer would hold over {MAX_OBJECTS} objects; narrow it by name.").into());
            }
            list.push(object);
        }
        Ok(list)
    }

    pub(super) fn covers(&self, policy: &engine::Policy, name: &str, namespace: &engine::Namespace) -> bool {
        !self.loaded.snapshot.protected().contains(name) && policy.selects(namespace)
    }

    pub(super) fn exemptions(&self, name: &Name, keep: impl Fn(&engine::Exemption) -> bool) -> Result<Vec<Exemption>> {
        let (objects, now) = (self.inspected.exemptions.current(), jiff::Timestamp::now());
        let kept = objects
            .iter()
            .filter(|object| is_wanted(name, object.name()) && keep(object));
        self.list(kept.map(|object| {
            let (state, message) = objects.state_of(object, &self.loaded.snapshot, now);
            Exemption {
                id: object.name().into(),
                name: object.name().into(),
                policy_name: object.policy().unwrap_or_default().into(),
                namespace_name: object.namespace().into(),
                state: format!("{state:?}"),
                message,
                terms: serde_json::json!(object.source.terms).to_string(),
                expires: object.source.expires.map(|expires| expires.to_string()),
                reason: object.source.reason.clone(),
                pods: self
                    .audit
                    .as_ref()
                    .and_then(|audit| audit.pods_needing(object, &self.loaded)),
            }
        }))
    }

    pub(super) fn policies(&self, name: &Name, keep: impl Fn(&engine::Policy) -> bool) -> Result<Vec<Policy>> {
        let kept = self
            .loaded
            .by_name
            .iter()
            .filter(|(own, compiled)| is_wanted(name, own) && keep(&compiled.policy));
        self.list(kept.map(|(name, compiled)| Policy {
            id: name.clone(),
            name: name.clone(),
            uid: compiled.uid.clone(),
            generation: compiled.generation,
            mode: format!("{:?}", compiled.policy.mode()),
            priority: compiled.policy.priority(),
            features: compiled.policy.features().into_iter().map(str::to_owned).collect(),
            rules: compiled.policy.rules().map(str::to_owned).collect(),
            compiled: compiled.policy.clone(),
        }))
    }

    pub(super) fn namespaces(
        &self,
        name: &Name,
        keep: impl Fn(&str, &engine::Namespace) -> bool,
    ) -> Result<Vec<Namespace>> {
        let cache = self.inspected.namespaces.read();
        self.list(
            cache
                .objects()
                .filter(|(own, namespace)| is_wanted(name, own) && keep(own, namespace))
                .map(|(name, _)| self.namespace(name)),
        )
    }

    pub(super) fn namespace(&self, name: &str) -> Namespace {
        Namespace {
            id: name.into(),
            name: name.into(),
            protected: self.loaded.snapshot.protected().contains(name),
        }
    }

    pub(super) fn current_violations(&self, name: &Name) -> impl Iterator<Item = &violations::Violation> {
        // What an earlier generation found may be exempt by now, and `delete` acts on this.
        let current = self.audit.iter().flat_map(|audit| {
            audit
                .violations
                .iter()
                .filter(|found| audit.is_current(&found.policy, &self.loaded))
        });
        current.filter(move |found| is_wanted(name, &found.pod))
    }

    pub(super) fn violations(
        &self,
        name: &Name,
        keep: impl Fn(&violations::Violation) -> bool,
    ) -> Result<Vec<Violation>> {
        let kept = self.current_violations(name).filter(|found| keep(found));
        self.list(kept.map(|found| Violation {
            id: format!("{}/{}", found.policy, found.uid),
            name: found.pod.clone(),
            policy_name: found.policy.clone(),
            namespace_name: found.namespace.clone(),
            verdict: found.verdict.name(),
            message: found.message.clone(),
            unless_exemption: found.unless_exemption.clone(),
            pod: Pod::from(found),
        }))
    }

    pub(super) fn decisions(&self, name: &Name, keep: impl Fn(&RecentDecision) -> bool) -> Result<Vec<Decision>> {
        let replica = &self.inspected.installation.replica;
        let records = self.decisions.iter();
        let kept = records.filter(|record| is_wanted(name, &record.pod) && keep(record));
        self.list(kept.map(|record| Decision {
            id: format!("{:.9}/{replica}", record.time),
            name: record.pod.clone(),
            namespace_name: record.namespace.clone(),
            time: format!("{:.3}", record.time),
            replica: replica.clone(),
            webhook: record.webhook.name(),
            verdict: record.verdict.name(),
            user: record.user.clone(),
            dry_run: record.dry_run,
            exempted: record.exempted.clone(),
            record: record.clone(),
        }))
    }

    pub(super) fn networks(&self, name: &Name, namespace: &Name) -> Result<Vec<Network>> {
        let cache = self.inspected.networks.objects.read();
        let kept = cache
            .objects()
            .filter(|((home, own), _)| is_wanted(name, own) && is_wanted(namespace, home));
        self.list(kept.map(|((namespace, name), network)| self.network(namespace, name, network)))
    }

    fn network(&self, namespace: &str, name: &str, network: &engine::Network) -> Network {
        let mut resources = Vec::new();
        for key in &self.loaded.network_annotations {
            if key != engine::Network::NODE_SELECTOR
                && let Some(resource) = network.annotation(key)
            {
                resources.push(resource.to_owned());
            }
        }
        Network {
            id: format!("{namespace}/{name}"),
            name: name.to_owned(),
            resources,
            node_selector: network.annotation(engine::Network::NODE_SELECTOR).map(str::to_owned),
            namespace: self.namespace(namespace),
        }
    }
}
