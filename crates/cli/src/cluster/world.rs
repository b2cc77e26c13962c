//! Some policies, and all that they read: the cluster as it is, or as it would be with some drafts.

use std::sync::Arc;

use podusher_engine::{
    Exemption, Exemptions, Fact, FactKey, Missing, Snapshot,
    evaluate::{Attempt, Effort, FactSource, Facts, Purpose, decide},
};
use podusher_registry::Urgency;

use super::{Cluster, error::explain};

pub(super) struct World<'a> {
    pub(super) snapshot: Snapshot,
    /// What has been looked up so far, or assumed.
    pub(super) facts: Facts,
    source: Source<'a>,
}

struct Source<'a> {
    cluster: &'a Cluster,
    exemptions: Exemptions,
}

impl<'a> World<'a> {
    pub(super) fn new(cluster: &'a Cluster, snapshot: Snapshot, exemptions: &[Arc<Exemption>]) -> Self {
        Self {
            snapshot,
            facts: Facts::default(),
            source: Source {
                cluster,
                exemptions: Exemptions::new(exemptions.iter().cloned()),
            },
        }
    }

    pub(super) fn exemptions(&self) -> &Exemptions {
        &self.source.exemptions
    }

    /// Runs one of the engine's evaluations, and looks up what it lacks.
    pub(super) async fn evaluate<'s, T>(&'s mut self, evaluate: impl Fn(&'s Snapshot, &Facts) -> Attempt<T>) -> T {
        let snapshot = &self.snapshot;
        let evaluation = |facts: &Facts, _| evaluate(snapshot, facts);
        decide(evaluation, Effort::Full, &mut self.source, &mut self.facts).await
    }
}

impl FactSource for Source<'_> {
    /// A lookup that fails is a fact too: the policies that need it report the cause.
    async fn supply(&mut self, missing: Missing, _: Purpose, facts: &mut Facts) {
        for key in missing.0 {
            let fact = match &key {
                FactKey::Exemptions(namespace) => self.exemptions.fact(namespace),
                FactKey::Image(question) => self.cluster.registries.ask(question, Urgency::Background).await,
                _ => match podusher_client::get(&self.cluster.client, &key.path()).await {
                    Ok(object) => {
                        facts.assume(key, object.as_ref());
                        continue;
                    }
                    Err(error) => Fact::Failed(explain(&error.into())),
                },
            };
            facts.insert(key, fact);
        }
    }
}
