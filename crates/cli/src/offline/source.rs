//! Answers what the engine asks and the input does not hold.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use podusher_engine::{
    Exemption, Exemptions, Fact, FactKey, ImageAnswer, ImageQuestion, Missing, Snapshot,
    evaluate::{FactSource, Facts, Purpose},
};
use podusher_registry::{Options, Registries, Urgency};
use tokio::runtime::{Builder, Runtime};

/// Takes it to be absent from the cluster, and notes that.
pub(super) struct NotInInput<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) exemptions: &'a BTreeMap<String, Arc<Exemption>>,
    pub(super) online: Option<&'a Online>,
    pub(super) assumptions: &'a mut BTreeSet<String>,
}

/// Leave to ask registries.
pub struct Online {
    registries: Arc<Registries>,
    runtime: Runtime,
}

impl Online {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            registries: Registries::new(options.clone())?,
            runtime: Builder::new_current_thread().enable_all().build()?,
        })
    }
}

impl FactSource for NotInInput<'_> {
    async fn supply(&mut self, missing: Missing, _: Purpose, facts: &mut Facts) {
        for key in missing.0 {
            let fact = match &key {
                FactKey::Exemptions(namespace) => {
                    let own = self
                        .exemptions
                        .values()
                        .filter(|object| object.namespace() == namespace);
                    Exemptions::new(own.cloned()).fact(namespace)
                }
                FactKey::Image(question) => self.about_image(question),
                other => {
                    self.assumptions.extend(self.assumption_about(other));
                    Fact::Absent
                }
            };
            facts.insert(key, fact);
        }
    }
}

impl NotInInput<'_> {
    fn about_image(&mut self, question: &ImageQuestion) -> Fact {
        if let Some(Online { registries, runtime }) = self.online {
            return runtime.block_on(registries.ask(question, Urgency::Background));
        }
        self.assumptions.insert(format!(
            "the images in {} exist, and pass by their signatures and configurations; `test --online` asks",
            question.registry
        ));
        Fact::Image(ImageAnswer::NotAsked.into())
    }

    fn assumption_about(&self, key: &FactKey) -> Option<String> {
        match key {
            FactKey::Right(_, right) => Some(format!("whoever sends the request lacks {right}")),
            FactKey::Namespace(_) => {
                let matters = self.snapshot.policies().iter().any(|policy| policy.reads_namespace());
                matters.then(|| format!("{key} has no labels, since it is not in the input"))
            }
            _ => Some(format!("{key} does not exist, since it is not in the input")),
        }
    }
}
