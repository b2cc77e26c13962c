//! What can be inspected. Every object has an `id`, and every list of objects can be narrowed by `name`.

#![allow(clippy::unused_async, reason = "resolvers must be async")]

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_graphql::{ComplexObject, Context, Object, Result, SimpleObject};
use podusher_engine as engine;
use serde_json::json;

use crate::{
    audit::{self, Ledger},
    decisions::Record,
    operator::Operator,
    policies::Loaded,
};

/// Links run both ways, so a short query can ask for a huge answer.
const MAX_OBJECTS: usize = 6000;

/// What one query sees, and how much more it may ask for.
pub(super) struct Scope {
    operator: Arc<Operator>,
    loaded: Arc<Loaded>,
    ledger: Option<Arc<Ledger>>,
    decisions: Vec<Arc<Record>>,
    spent: AtomicUsize,
}

type Name = Option<String>;

fn scope<'a>(context: &Context<'a>) -> &'a Scope {
    context.data_unchecked()
}

fn is(wanted: &Name, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}

impl Scope {
    pub(super) fn new(operator: Arc<Operator>) -> Self {
        let (loaded, ledger, decisions) =
            (operator.policies.loaded(), operator.audit.load_full(), operator.decisions.all());
        Self { operator, loaded, ledger, decisions, spent: AtomicUsize::new(0) }
    }

    fn list<T>(&self, objects: impl Iterator<Item = T>) -> Result<Vec<T>> {
        let charged =
            objects.map(|object| (self.spent.fetch_add(1, Ordering::Relaxed) < MAX_OBJECTS).then_some(object));
        charged
            .collect::<Option<_>>()
            .ok_or_else(|| format!("The answer would hold over {MAX_OBJECTS} objects; narrow it by name.").into())
    }

    fn covers(&self, policy: &engine::Policy, name: &str, namespace: &engine::Namespace) -> bool {
        !self.loaded.snapshot.protected().contains(name)
            && policy.selectors().is_some_and(|(selector, _)| selector.matches(|key| namespace.label(key)))
    }

    fn policies(&self, name: &Name, keep: impl Fn(&engine::Policy) -> bool) -> Result<Vec<Policy>> {
        let kept = self.loaded.by_name.iter().filter(|(own, compiled)| is(name, own) && keep(&compiled.policy));
        self.list(kept.map(|(name, compiled)| Policy {
            id: name.clone(),
            name: name.clone(),
            uid: compiled.uid.clone(),
            generation: compiled.generation,
            mode: format!("{:?}", compiled.policy.mode()),
            priority: compiled.policy.priority(),
            features: compiled.policy.features().into_iter().map(str::to_owned).collect(),
            rules: compiled.policy.rules().map(str::to_owned).collect(),
            problems: compiled.policy.problems().iter().map(ToString::to_string).collect(),
            compiled: compiled.policy.clone(),
        }))
    }

    fn namespaces(&self, name: &Name, keep: impl Fn(&str, &engine::Namespace) -> bool) -> Result<Vec<Namespace>> {
        let cache = self.operator.namespaces.cache.read();
        self.list(
            cache
                .objects
                .iter()
                .filter(|(own, namespace)| is(name, own) && keep(own, namespace))
                .map(|(name, _)| self.namespace(name)),
        )
    }

    fn namespace(&self, name: &str) -> Namespace {
        Namespace { id: name.into(), name: name.into(), protected: self.loaded.snapshot.protected().contains(name) }
    }

    fn found(&self, name: &Name) -> impl Iterator<Item = &audit::Violation> {
        // What an earlier generation found may be exempt by now, and `delete` acts on this.
        let current = self
            .ledger
            .iter()
            .flat_map(|ledger| ledger.violations.iter().filter(|found| ledger.is_current(&found.policy, &self.loaded)));
        current.filter(move |found| is(name, &found.pod))
    }

    fn violations(&self, name: &Name, keep: impl Fn(&audit::Violation) -> bool) -> Result<Vec<Violation>> {
        self.list(self.found(name).filter(|found| keep(found)).map(|found| Violation {
            id: format!("{}/{}", found.policy, found.uid),
            name: found.pod.clone(),
            policy_name: found.policy.clone(),
            namespace_name: found.namespace.clone(),
            message: found.message.clone(),
            unless_exemption: found.doubt.clone(),
            pod: Pod::from(found),
        }))
    }

    fn decisions(&self, name: &Name, keep: impl Fn(&Record) -> bool) -> Result<Vec<Decision>> {
        let replica = &self.operator.host.replica;
        self.list(self.decisions.iter().filter(|record| is(name, &record.pod) && keep(record)).map(|record| Decision {
            id: format!("{:.9}/{replica}", record.time),
            name: record.pod.clone(),
            namespace_name: record.namespace.clone(),
            time: format!("{:.3}", record.time),
            replica: replica.clone(),
            webhook: record.webhook.name(),
            verdict: record.verdict.name(),
            user: record.user.clone(),
            dry_run: record.dry_run,
            findings: record.findings.iter().map(ToString::to_string).collect(),
            record: record.clone(),
        }))
    }

    fn networks(&self, name: &Name, namespace: &Name) -> Result<Vec<Network>> {
        let cache = self.operator.networks.cache.read();
        let kept = cache.objects.iter().filter(|((home, own), _)| is(name, own) && is(namespace, home));
        let resource_keys = || self.loaded.network_keys.iter().filter(|key| *key != engine::Network::NODE_SELECTOR);
        self.list(kept.map(|((namespace, name), network)| Network {
            id: format!("{namespace}/{name}"),
            name: name.clone(),
            resources: resource_keys().filter_map(|key| network.annotation(key)).map(str::to_owned).collect(),
            node_selector: network.annotation(engine::Network::NODE_SELECTOR).map(str::to_owned),
            namespace: self.namespace(namespace),
        }))
    }
}

pub struct Query;

#[Object]
impl Query {
    /// The policies that this replica has loaded.
    async fn policy(&self, context: &Context<'_>, name: Name) -> Result<Vec<Policy>> {
        scope(context).policies(&name, |_| true)
    }

    async fn namespace(&self, context: &Context<'_>, name: Name) -> Result<Vec<Namespace>> {
        scope(context).namespaces(&name, |_, _| true)
    }

    /// What the last audit found. Only the leader knows.
    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |_| true)
    }

    /// This replica's recent decisions, newest first.
    async fn decision(&self, context: &Context<'_>, name: Name) -> Result<Vec<Decision>> {
        scope(context).decisions(&name, |_| true)
    }

    /// The networks, while a policy uses them.
    async fn network(&self, context: &Context<'_>, name: Name) -> Result<Vec<Network>> {
        scope(context).networks(&name, &None)
    }

    /// The replicas that serve.
    async fn replica(&self, context: &Context<'_>, name: Name) -> Result<Vec<Replica>> {
        let crew = scope(context).operator.host.crew().borrow().clone();
        scope(context).list(crew.serving.iter().filter(|(own, _)| is(&name, own)).map(|(name, revision)| Replica {
            id: name.clone(),
            name: name.clone(),
            leader: crew.leader.as_ref() == Some(name),
            revision: revision.to_string(),
        }))
    }

    /// The webhook entries that the policies need.
    async fn entry(&self, context: &Context<'_>, name: Name) -> Result<Vec<Entry>> {
        let entries = scope(context).operator.host.entries().unwrap_or_default();
        let all = entries.mutating.iter().chain(&entries.validating).filter(|entry| is(&name, &entry.name));
        scope(context).list(all.map(|entry| Entry {
            id: format!("{}{}", entry.name, entry.path),
            name: entry.name.clone(),
            path: entry.path.clone(),
            failure_policy: if entry.fails_closed { "Fail" } else { "Ignore" },
            namespace_selector: json!(entry.namespace_selector).to_string(),
            object_selector: json!(entry.object_selector).to_string(),
            conditions: entry.conditions.iter().map(|(name, _)| *name).collect(),
        }))
    }

    /// The certificate that this replica serves.
    async fn certificate(&self, context: &Context<'_>) -> Option<Certificate> {
        let host = &scope(context).operator.host;
        let authorities = host.ca_bundle()?.matches("BEGIN CERTIFICATE").count();
        Some(Certificate {
            id: "served",
            expires: host.certificate_expiry()?.to_string(),
            rotated: !host.options.disable_cert_rotation,
            authorities,
        })
    }

    /// The replica that answers.
    async fn server(&self, context: &Context<'_>) -> Server {
        let Scope { operator, loaded, ledger, .. } = scope(context);
        let protected = loaded.snapshot.protected();
        Server {
            id: operator.host.replica.clone(),
            version: env!("CARGO_PKG_VERSION"),
            leader: operator.host.leads(),
            unready: operator.host.readiness().err().map(|refusal| refusal.message),
            protected_namespaces: protected.names().iter().cloned().chain(protected.globs()).collect(),
            audit_behind: ledger
                .as_ref()
                .is_none_or(|ledger| !loaded.by_name.keys().all(|name| ledger.is_current(name, loaded))),
            audited: ledger.as_ref().map(|ledger| ledger.time.to_string()),
            violations_truncated: ledger.as_ref().is_some_and(|ledger| ledger.is_truncated()),
        }
    }
}

#[derive(SimpleObject)]
#[graphql(complex)]
struct Policy {
    id: String,
    name: String,
    uid: String,
    generation: i64,
    mode: String,
    priority: i32,
    features: Vec<String>,
    rules: Vec<String>,
    /// Why it does not compile.
    problems: Vec<String>,
    #[graphql(skip)]
    compiled: Arc<engine::Policy>,
}

#[ComplexObject]
impl Policy {
    /// The namespaces that it covers.
    async fn namespace(&self, context: &Context<'_>, name: Name) -> Result<Vec<Namespace>> {
        scope(context).namespaces(&name, |name, namespace| scope(context).covers(&self.compiled, name, namespace))
    }

    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.policy == self.name)
    }

    /// The decisions in which it found something.
    async fn decision(&self, context: &Context<'_>, name: Name) -> Result<Vec<Decision>> {
        scope(context).decisions(&name, |record| record.findings.iter().any(|finding| *finding.policy == self.name))
    }
}

#[derive(SimpleObject)]
#[graphql(complex)]
struct Namespace {
    id: String,
    name: String,
    protected: bool,
}

#[ComplexObject]
impl Namespace {
    /// The policies that cover it.
    async fn policy(&self, context: &Context<'_>, name: Name) -> Result<Vec<Policy>> {
        let scope = scope(context);
        let namespace = scope.operator.namespaces.cache.read().objects.get(&self.name).cloned();
        scope.policies(&name, |policy| {
            namespace.as_ref().is_some_and(|namespace| scope.covers(policy, &self.name, namespace))
        })
    }

    /// Its Pods that have a violation. No others are known.
    async fn pod(&self, context: &Context<'_>, name: Name) -> Result<Vec<Pod>> {
        let mut seen = BTreeSet::new();
        scope(context).list(
            scope(context)
                .found(&name)
                .filter(|found| found.namespace == self.name && seen.insert(&found.uid))
                .map(Pod::from),
        )
    }

    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.namespace == self.name)
    }

    async fn decision(&self, context: &Context<'_>, name: Name) -> Result<Vec<Decision>> {
        scope(context).decisions(&name, |record| record.namespace == self.name)
    }

    async fn network(&self, context: &Context<'_>, name: Name) -> Result<Vec<Network>> {
        scope(context).networks(&name, &Some(self.name.clone()))
    }
}

/// An existing Pod that one policy would change or refuse.
#[derive(SimpleObject)]
#[graphql(complex)]
struct Violation {
    id: String,
    /// The Pod's name.
    name: String,
    namespace_name: String,
    policy_name: String,
    message: String,
    /// An exemption by user or group that may have covered whoever created the Pod.
    unless_exemption: Option<String>,
    pod: Pod,
}

#[ComplexObject]
impl Violation {
    async fn policy(&self, context: &Context<'_>) -> Result<Option<Policy>> {
        Ok(scope(context).policies(&Some(self.policy_name.clone()), |_| true)?.pop())
    }
}

#[derive(SimpleObject)]
#[graphql(complex)]
struct Pod {
    id: String,
    name: String,
    namespace_name: String,
    uid: String,
    /// Whether an exemption by user or group may cover the violation through which it was reached.
    uncertain: bool,
}

impl From<&audit::Violation> for Pod {
    fn from(found: &audit::Violation) -> Self {
        Self {
            id: format!("{}/{}", found.namespace, found.pod),
            name: found.pod.clone(),
            namespace_name: found.namespace.clone(),
            uid: found.uid.clone(),
            uncertain: found.doubt.is_some(),
        }
    }
}

#[ComplexObject]
impl Pod {
    async fn namespace(&self, context: &Context<'_>) -> Namespace {
        scope(context).namespace(&self.namespace_name)
    }

    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.uid == self.uid)
    }
}

#[derive(SimpleObject)]
#[graphql(complex)]
struct Decision {
    id: String,
    /// The Pod's name or, if it had none yet, its generateName.
    name: String,
    namespace_name: String,
    time: String,
    replica: String,
    /// mutate or validate.
    webhook: &'static str,
    /// allowed, changed or denied.
    verdict: &'static str,
    user: String,
    dry_run: bool,
    /// The first twelve.
    findings: Vec<String>,
    #[graphql(skip)]
    record: Arc<Record>,
}

#[ComplexObject]
impl Decision {
    async fn namespace(&self, context: &Context<'_>) -> Namespace {
        scope(context).namespace(&self.namespace_name)
    }

    async fn policy(&self, context: &Context<'_>, name: Name) -> Result<Vec<Policy>> {
        scope(context)
            .policies(&name, |policy| self.record.findings.iter().any(|finding| *finding.policy == *policy.name()))
    }
}

#[derive(SimpleObject)]
struct Network {
    id: String,
    name: String,
    resources: Vec<String>,
    node_selector: Option<String>,
    namespace: Namespace,
}

#[derive(SimpleObject)]
struct Replica {
    id: String,
    name: String,
    leader: bool,
    /// The resource version up to which it has loaded policies.
    revision: String,
}

#[derive(SimpleObject)]
struct Entry {
    id: String,
    name: String,
    path: String,
    failure_policy: &'static str,
    namespace_selector: String,
    object_selector: String,
    conditions: Vec<&'static str>,
}

#[derive(SimpleObject)]
struct Certificate {
    id: &'static str,
    expires: String,
    /// Whether Podusher rotates it.
    rotated: bool,
    /// How many CAs are trusted.
    authorities: usize,
}

#[derive(SimpleObject)]
struct Server {
    id: String,
    version: &'static str,
    leader: bool,
    /// Why it is not ready.
    unready: Option<String>,
    protected_namespaces: Vec<String>,
    /// When its last audit began.
    audited: Option<String>,
    /// Whether a policy has changed since. Its violations are unknown until the next audit.
    audit_behind: bool,
    /// Whether that audit found more violations than it kept.
    violations_truncated: bool,
}
