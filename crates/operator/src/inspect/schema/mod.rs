//! What can be inspected. Every object has an `id`, and every list of objects can be narrowed by `name`.

#![allow(clippy::unused_async, reason = "resolvers must be async")]

mod scope;

use std::{collections::BTreeSet, sync::Arc};

use async_graphql::{ComplexObject, Context, Object, Result, SimpleObject};
use podusher_engine::{self as engine, evaluate::Verdict};
use serde_json::json;

pub use self::scope::{Inspected, Scope};
use self::scope::{is_wanted, scope};
use crate::state::{decisions::RecentDecision, violations};

type Name = Option<String>;

fn is_denied(found: &violations::Violation) -> bool {
    found.verdict == Verdict::Denied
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

    /// The Exemption objects, void ones too.
    async fn exemption(&self, context: &Context<'_>, name: Name) -> Result<Vec<Exemption>> {
        scope(context).exemptions(&name, |_| true)
    }

    /// What the last audit found. Only the leader knows.
    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |_| true)
    }

    /// The violations that would be refused, and not just changed.
    async fn denied(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, is_denied)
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
        let members = scope(context).inspected.members.borrow().clone();
        let named = members.serving.iter().filter(|(own, _)| is_wanted(&name, own));
        scope(context).list(named.map(|(name, revision)| Replica {
            id: name.clone(),
            name: name.clone(),
            leader: members.leader.as_ref() == Some(name),
            revision: revision.to_string(),
        }))
    }

    /// The webhook entries that the policies need.
    async fn entry(&self, context: &Context<'_>, name: Name) -> Result<Vec<Entry>> {
        let plan = scope(context).inspected.entry_plan.borrow().clone().unwrap_or_default();
        let all = plan.entries.iter().map(|(_, entry)| entry);
        let all = all.filter(|entry| is_wanted(&name, &entry.name));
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
        let Inspected {
            health, installation, ..
        } = &*scope(context).inspected;
        let authorities = health.ca_bundle()?.matches("BEGIN CERTIFICATE").count();
        Some(Certificate {
            id: "served",
            expires: health.certificate_expiry()?.to_string(),
            rotated: !installation.options.disable_cert_rotation,
            authorities,
        })
    }

    /// The replica that answers.
    async fn server(&self, context: &Context<'_>) -> Server {
        let Scope {
            inspected,
            loaded,
            audit,
            ..
        } = scope(context);
        let protected = loaded.snapshot.protected();
        Server {
            id: inspected.installation.replica.clone(),
            version: env!("CARGO_PKG_VERSION"),
            leader: inspected.health.leads(),
            unready: inspected.health.readiness().err().map(|refusal| refusal.message),
            protected_namespaces: protected.names().iter().cloned().chain(protected.globs()).collect(),
            audit_behind: audit.as_ref().is_none_or(|audit| audit.is_behind(loaded)),
            audited: audit.as_ref().map(|audit| audit.time.to_string()),
            violations_truncated: audit.as_ref().is_some_and(|audit| audit.is_truncated()),
            denied_truncated: audit.as_ref().is_some_and(|audit| audit.has_dropped_denials()),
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
    #[graphql(skip)]
    compiled: Arc<engine::Policy>,
}

#[ComplexObject]
impl Policy {
    /// Why it does not compile.
    async fn problems(&self) -> Vec<String> {
        self.compiled.problems().iter().map(ToString::to_string).collect()
    }

    /// The namespaces that it covers.
    async fn namespace(&self, context: &Context<'_>, name: Name) -> Result<Vec<Namespace>> {
        scope(context).namespaces(&name, |name, namespace| {
            scope(context).covers(&self.compiled, name, namespace)
        })
    }

    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.policy == self.name)
    }

    async fn denied(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.policy == self.name && is_denied(found))
    }

    /// The Exemption objects that name it.
    async fn exemption(&self, context: &Context<'_>, name: Name) -> Result<Vec<Exemption>> {
        scope(context).exemptions(&name, |object| object.policy() == Some(&self.name))
    }

    /// The decisions in which it found something, or one of its exemptions was needed.
    async fn decision(&self, context: &Context<'_>, name: Name) -> Result<Vec<Decision>> {
        scope(context).decisions(&name, |record| record.concerns(&self.name))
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
        let namespace = scope
            .inspected
            .namespaces
            .read()
            .get(&self.name, std::time::Instant::now());
        scope.policies(&name, |policy| {
            namespace
                .as_ref()
                .is_some_and(|namespace| scope.covers(policy, &self.name, namespace))
        })
    }

    /// Its Pods that have a violation. No others are known.
    async fn pod(&self, context: &Context<'_>, name: Name) -> Result<Vec<Pod>> {
        let scope = scope(context);
        let mut seen = BTreeSet::new();
        let mut pods = Vec::new();
        for violation in scope.current_violations(&name) {
            if violation.namespace == self.name && seen.insert(&violation.uid) {
                pods.push(Pod::from(violation));
            }
        }
        scope.list(pods.into_iter())
    }

    async fn violation(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.namespace == self.name)
    }

    async fn denied(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.namespace == self.name && is_denied(found))
    }

    async fn decision(&self, context: &Context<'_>, name: Name) -> Result<Vec<Decision>> {
        scope(context).decisions(&name, |record| record.namespace == self.name)
    }

    async fn network(&self, context: &Context<'_>, name: Name) -> Result<Vec<Network>> {
        scope(context).networks(&name, &Some(self.name.clone()))
    }

    async fn exemption(&self, context: &Context<'_>, name: Name) -> Result<Vec<Exemption>> {
        scope(context).exemptions(&name, |object| object.namespace() == self.name)
    }
}

#[derive(SimpleObject)]
struct Exemption {
    id: String,
    name: String,
    policy_name: String,
    namespace_name: String,
    /// In force, expired or void, spelt as in its status.
    state: String,
    message: Option<String>,
    /// Its from, allow and params, as JSON.
    terms: String,
    expires: Option<String>,
    reason: Option<String>,
    /// How many Pods the last audit found to need it. Only the leader knows.
    pods: Option<i64>,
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
    /// Denied or Changed.
    verdict: &'static str,
    message: String,
    /// An exemption by user or group that may have covered whoever created the Pod.
    unless_exemption: Option<String>,
    pod: Pod,
}

#[ComplexObject]
impl Violation {
    async fn policy(&self, context: &Context<'_>) -> Result<Option<Policy>> {
        let name = Some(self.policy_name.clone());
        let mut named = scope(context).policies(&name, |_| true)?;
        Ok(named.pop())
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
    /// That violation's verdict.
    verdict: &'static str,
}

impl From<&violations::Violation> for Pod {
    fn from(found: &violations::Violation) -> Self {
        Self {
            id: format!("{}/{}", found.namespace, found.pod),
            name: found.pod.clone(),
            namespace_name: found.namespace.clone(),
            uid: found.uid.clone(),
            uncertain: found.unless_exemption.is_some(),
            verdict: found.verdict.name(),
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

    async fn denied(&self, context: &Context<'_>, name: Name) -> Result<Vec<Violation>> {
        scope(context).violations(&name, |found| found.uid == self.uid && is_denied(found))
    }
}

#[derive(SimpleObject)]
#[graphql(complex)]
struct Decision {
    id: String,
    /// The Pod's name or, if it had none yet, its generateName. For a workload, its kind and name.
    name: String,
    namespace_name: String,
    time: String,
    replica: String,
    /// early, mutate, validate or workload.
    webhook: &'static str,
    /// allowed, changed or denied.
    verdict: &'static str,
    user: String,
    dry_run: bool,
    /// Each policy/exemption without which the Pod would have been changed or refused.
    exempted: Vec<String>,
    #[graphql(skip)]
    record: Arc<RecentDecision>,
}

#[ComplexObject]
impl Decision {
    /// The first twelve.
    async fn findings(&self) -> Vec<String> {
        self.record.findings.iter().map(ToString::to_string).collect()
    }

    async fn namespace(&self, context: &Context<'_>) -> Namespace {
        scope(context).namespace(&self.namespace_name)
    }

    async fn policy(&self, context: &Context<'_>, name: Name) -> Result<Vec<Policy>> {
        scope(context).policies(&name, |policy| self.record.concerns(policy.name()))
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
#[expect(clippy::struct_excessive_bools, reason = "each is a field that queries ask for")]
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
    /// Whether it left out even some that would be refused.
    denied_truncated: bool,
}
