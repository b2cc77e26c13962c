//! The operator's metrics. The only open labels name policies and exemptions, and go when those do.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use podusher_engine::Effect;
use podusher_webhook::Gauges;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use crate::{
    admission::{Verdict, Webhook},
    operator::Operator,
};

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Indexed by [`Webhook`] and [`Verdict`], so that every series exists from the start.
pub struct Metrics {
    decisions: [[Counter; Verdict::ALL.len()]; Webhook::ALL.len()],
    durations: [Histogram; Webhook::ALL.len()],
}

impl Metrics {
    pub fn register(registry: &mut Registry, operator: Arc<Operator>) -> Self {
        let decisions = Family::<Labels<2>, Counter>::default();
        let durations = Family::<Labels<1>, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.0001, 3.0, 11))
        });
        let metrics = Self {
            decisions: Webhook::ALL.map(|webhook| {
                Verdict::ALL.map(|verdict| {
                    decisions.get_or_create_owned(&[("webhook", webhook.name()), ("decision", verdict.name())])
                })
            }),
            durations: Webhook::ALL.map(|webhook| durations.get_or_create_owned(&[("webhook", webhook.name())])),
        };
        registry.register("decisions", "Reviews answered", decisions);
        registry.register_with_unit("review_duration", "Time to answer a review", Unit::Seconds, durations);
        Gauges::register(registry, move |gauges| collect(&operator, gauges));
        metrics
    }

    pub fn record(&self, webhook: Webhook, verdict: Verdict, duration: Duration) {
        self.decisions[webhook as usize][verdict as usize].inc();
        self.durations[webhook as usize].observe(duration.as_secs_f64());
    }
}

fn collect(operator: &Operator, gauges: &mut Gauges<'_>) -> fmt::Result {
    let loaded = operator.policies.loaded();
    let policies = || {
        loaded
            .by_name
            .iter()
            .map(|(name, compiled)| (("policy", name.as_str()), compiled))
    };
    gauges.one(
        "paused",
        "Whether the emergency stop is on.",
        *operator.namespaces.paused.borrow() == Some(true),
    )?;
    let generations = policies().map(|(label, compiled)| ([label], compiled.generation));
    gauges.many(
        "policy_generation",
        "The generation that this replica has loaded.",
        generations,
    )?;

    let stored = operator.policies.stored();
    let ready = policies().map(|(label, compiled)| {
        (
            [label],
            stored
                .get(label.1)
                .is_some_and(|stored| crate::status::is_ready(&stored.status, compiled.generation))
                .into(),
        )
    });
    gauges.many("policy_ready", "Whether the loaded generation is Ready.", ready)?;
    drop(stored);

    if let Some(ledger) = operator.audit.load_full() {
        let counts = || {
            ledger
                .counts
                .iter()
                .map(|(name, counts)| (("policy", name.as_str()), counts))
        };
        gauges.one(
            "audit_timestamp_seconds",
            "When the last audit began.",
            ledger.time.as_second(),
        )?;
        gauges.many(
            "audit_pods",
            "Existing Pods that a policy matches.",
            counts().map(|(label, counts)| ([label], counts.pods)),
        )?;
        gauges.many(
            "audit_violations",
            "Existing Pods that a policy would change or refuse.",
            counts().map(|(label, counts)| ([label], counts.violations)),
        )?;
        let exempt = counts().flat_map(|(label, counts)| {
            counts
                .exempt
                .iter()
                .map(move |(name, pods)| ([label, ("exemption", name.as_str())], *pods))
        });
        gauges.many("audit_exempt_pods", "Existing Pods that an exemption covers.", exempt)?;
    }

    let findings = policies().flat_map(|(label, compiled)| {
        Effect::ALL.map(|effect| {
            (
                [label, ("effect", effect.name())],
                compiled.findings[effect as usize].load(Ordering::Relaxed),
            )
        })
    });
    gauges.counters(
        "policy_findings",
        "What a policy did or, unless it is enforced, would have done.",
        findings,
    )
}
