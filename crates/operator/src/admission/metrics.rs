//! Counts and times the reviews.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use crate::state::decisions::{Verdict, Webhook};

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Indexed by [`Webhook`] and [`Verdict`], so that every series exists from the start.
pub struct ReviewMetrics {
    decisions: [[Counter; Verdict::ALL.len()]; Webhook::ALL.len()],
    durations: [Histogram; Webhook::ALL.len()],
}

/// From a tenth of a millisecond to six seconds.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.0001, 3.0, 11))
}

impl ReviewMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let decisions = Family::<Labels<2>, Counter>::default();
        let durations = Family::<Labels<1>, Histogram>::new_with_constructor(duration_histogram);
        let counter = |webhook: Webhook, verdict: Verdict| {
            decisions.get_or_create_owned(&[("webhook", webhook.name()), ("decision", verdict.name())])
        };
        let metrics = Self {
            decisions: Webhook::ALL.map(|webhook| Verdict::ALL.map(|verdict| counter(webhook, verdict))),
            durations: Webhook::ALL.map(|webhook| durations.get_or_create_owned(&[("webhook", webhook.name())])),
        };
        registry.register("decisions", "Reviews answered", decisions);
        registry.register_with_unit("review_duration", "Time to answer a review", Unit::Seconds, durations);
        metrics
    }

    pub(super) fn record(&self, webhook: Webhook, verdict: Verdict, duration: Duration) {
        self.decisions[webhook as usize][verdict as usize].inc();
        self.durations[webhook as usize].observe(duration.as_secs_f64());
    }
}
