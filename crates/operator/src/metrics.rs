//! Metrics that are read from the state at each scrape. The only open labels name policies and exemptions, and go
//! when those do.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering},
};

use podusher_engine::Effect;
use podusher_registry::Registries;
use podusher_webhook::Gauges;
use prometheus_client::registry::Registry;
use tokio::sync::watch::Receiver;

use crate::state::{
    audit::Audit,
    namespaces::EmergencyStop,
    policies::{self, Loaded, PolicyReceiver},
    statuses::Statuses,
};

pub struct StateMetrics {
    pub registries: Arc<Registries>,
    pub policies: PolicyReceiver,
    pub statuses: Statuses,
    pub stop: Receiver<EmergencyStop>,
    pub audit: Receiver<Option<Arc<Audit>>>,
}

impl StateMetrics {
    pub fn register(self, registry: &mut Registry) {
        Gauges::register(registry, move |gauges| self.collect(gauges));
    }

    fn collect(&self, gauges: &mut Gauges<'_>) -> fmt::Result {
        let paused = *self.stop.borrow() == EmergencyStop::On;
        gauges.one("paused", "Whether the emergency stop is on.", paused)?;
        let loaded = policies::current(&self.policies);
        self.collect_policies(&loaded, gauges)?;
        let audit = self.audit.borrow().clone();
        if let Some(audit) = audit {
            collect_audit(&audit, gauges)?;
        }
        collect_registries(&self.registries, gauges)?;
        collect_findings(&loaded, gauges)
    }

    fn collect_policies(&self, loaded: &Loaded, gauges: &mut Gauges<'_>) -> fmt::Result {
        let mut generations = Vec::new();
        let mut ready = Vec::new();
        let mut expiries = Vec::new();
        for (name, policy) in &loaded.by_name {
            let labels = [("policy", name.as_str())];
            generations.push((labels, policy.generation));
            ready.push((labels, self.statuses.is_ready(policy).into()));
            // The exemptions of a policy that does not compile may repeat a name.
            if !policy.policy.problems().is_empty() {
                continue;
            }
            for exemption in policy.policy.exemptions() {
                if let Some(expires) = exemption.source.expires {
                    expiries.push(([labels[0], ("exemption", exemption.name())], expires.as_second()));
                }
            }
        }
        gauges.many(
            "exemption_expiry_timestamp_seconds",
            "When an exemption expires.",
            expiries,
        )?;
        gauges.many(
            "policy_generation",
            "The generation that this replica has loaded.",
            generations,
        )?;
        gauges.many("policy_ready", "Whether the loaded generation is Ready.", ready)
    }
}

fn collect_registries(registries: &Registries, gauges: &mut Gauges<'_>) -> fmt::Result {
    let counts = &registries.counts;
    let lookups = [
        ("cached", &counts.cached),
        ("fetched", &counts.fetched),
        ("failed", &counts.failed),
    ];
    gauges.counters(
        "registry_lookups",
        "Questions about images, by how they were answered.",
        lookups.map(|(result, count)| ([("result", result)], count.load(Ordering::Relaxed))),
    )?;
    gauges.one(
        "registry_cache_bytes",
        "The estimated size of the cached answers.",
        registries.cached_bytes().cast_signed(),
    )
}

fn collect_audit(audit: &Audit, gauges: &mut Gauges<'_>) -> fmt::Result {
    let mut pods = Vec::new();
    let mut violations = Vec::new();
    let mut denied = Vec::new();
    let mut exempt = Vec::new();
    for (name, counts) in &audit.counts {
        let policy = ("policy", name.as_str());
        pods.push(([policy], counts.pods));
        violations.push(([policy], counts.violations));
        denied.push(([policy], counts.denied));
        for (exemption, count) in &counts.exempt {
            exempt.push(([policy, ("exemption", exemption.as_str())], *count));
        }
    }
    gauges.one(
        "audit_timestamp_seconds",
        "When the last audit began.",
        audit.time.as_second(),
    )?;
    gauges.many("audit_pods", "Existing Pods that a policy matches.", pods)?;
    gauges.many(
        "audit_violations",
        "Existing Pods that a policy would change or refuse.",
        violations,
    )?;
    gauges.many("audit_denied", "Existing Pods that a policy would refuse.", denied)?;
    gauges.many("audit_exempt_pods", "Existing Pods that an exemption covers.", exempt)
}

fn collect_findings(loaded: &Loaded, gauges: &mut Gauges<'_>) -> fmt::Result {
    let mut findings = Vec::new();
    let mut denials = Vec::new();
    let mut warnings = Vec::new();
    for (name, policy) in &loaded.by_name {
        denials.push(([("policy", name.as_str())], policy.findings.denials.get()));
        warnings.push(([("policy", name.as_str())], policy.findings.workload_warnings.get()));
        for effect in Effect::ALL {
            findings.push((
                [("policy", name.as_str()), ("effect", effect.name())],
                policy.findings.of(effect),
            ));
        }
    }
    gauges.counters("policy_denials", "Pods and workloads that a policy refused.", denials)?;
    gauges.counters("workload_warnings", "Workloads that a policy warned of.", warnings)?;
    gauges.counters(
        "policy_findings",
        "What a policy did or, unless it is enforced, would have done.",
        findings,
    )
}
