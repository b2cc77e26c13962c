//! Keeps the standby: a MutatingAdmissionPolicy and its binding, which fix ordinary Pods while no replica is ready.
//!
//! They guard nothing, and most clusters lack the API or the need. So they are not watched, but read every few seconds
//! while a policy asks for them. The mutating configuration owns them, so they go when it does.

mod mutating_policy;
mod objects;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{Api, Client, Resource};
use podusher_client::describe;
use podusher_webhook::{Health, Installation, watch::send_if_changed};
use tokio::{
    sync::watch::{Receiver, Sender},
    time::{sleep, timeout},
};

use self::mutating_policy::{InTree, Reconciled};
use crate::state::{
    entries::{EntryPlan, StandbyPlan},
    standby::StandbyState,
};

const INTERVAL: Duration = Duration::from_secs(3);
/// Gathers a burst of changes into one write.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
/// The API server looks for new policies once a second, and must then list their parameters.
const SETTLING: Duration = Duration::from_millis(2500);
const ROUND_TIME: Duration = Duration::from_secs(30);

pub struct StandbyKeeper {
    pub client: Client,
    pub installation: Arc<Installation>,
    pub health: Health,
    pub plans: Receiver<Option<Arc<EntryPlan>>>,
    pub state: Sender<StandbyState>,
}

/// What one round leaves to the next.
struct Memory {
    /// Whether the objects may exist, by our doing or an earlier leader's.
    may_exist: bool,
    /// Since when nothing has had to be written.
    quiet_since: Instant,
}

/// Why a round failed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    Forbidden,
    /// The next round may well succeed.
    Transient,
    Permanent,
}

impl Failure {
    fn of(error: &kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::Transient;
        };
        // The API server's own check of the parameters calls the object invalid.
        if status.message.contains(": Forbidden: ") {
            return Self::Forbidden;
        }
        match status.code {
            403 => Self::Forbidden,
            // Zero is a status that came without a code.
            0 | 404 | 409 | 429 | 500.. => Self::Transient,
            _ => Self::Permanent,
        }
    }
}

impl StandbyKeeper {
    pub async fn run(mut self) {
        let mut memory = Memory {
            may_exist: true,
            quiet_since: Instant::now(),
        };
        loop {
            let plan = self.plans.borrow_and_update().clone();
            if let Some(plan) = plan {
                let outcome = timeout(ROUND_TIME, self.round(plan.standby.as_ref(), &mut memory)).await;
                let no_answer = || kube::Error::Service("the API server is not answering".into());
                if let Err(error) = outcome.unwrap_or_else(|_| Err(no_answer())) {
                    self.note_failure(&error, plan.standby.is_some(), &mut memory);
                }
            }
            sleep(MIN_INTERVAL).await;
            let _ = timeout(INTERVAL, self.plans.changed()).await;
        }
    }

    async fn round(&self, wanted: Option<&Arc<StandbyPlan>>, memory: &mut Memory) -> kube::Result<()> {
        let leads = self.health.leads();
        memory.may_exist |= !leads || wanted.is_some();
        let state = match wanted {
            Some(plan) if leads => self.keep(plan, memory).await?,
            // Another replica asks only until it is available, so that it can show the entries and take over at once.
            Some(_) if !self.state.borrow().is_available() => self.availability().await?,
            Some(_) => return Ok(()),
            None => {
                if leads && memory.may_exist {
                    self.remove().await?;
                    memory.may_exist = false;
                }
                StandbyState::Unknown
            }
        };
        send_if_changed(&self.state, state);
        Ok(())
    }

    async fn discover(&self) -> kube::Result<Option<InTree>> {
        InTree::discover(&self.client, &self.installation.name).await
    }

    async fn availability(&self) -> kube::Result<StandbyState> {
        let Some(mutating_policy) = self.discover().await? else {
            return Ok(StandbyState::NotServed);
        };
        mutating_policy.policy.get().await?;
        Ok(StandbyState::Available)
    }

    async fn keep(&self, plan: &Arc<StandbyPlan>, memory: &mut Memory) -> kube::Result<StandbyState> {
        let Some(mutating_policy) = self.discover().await? else {
            return Ok(StandbyState::NotServed);
        };
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let configuration = configurations.get_opt(&self.installation.name).await?;
        let Some(owner) = configuration.and_then(|configuration| configuration.owner_ref(&())) else {
            // It is about to be registered, or an uninstall is under way.
            return self.availability().await;
        };
        let policy = mutating_policy.policy.keep(objects::policy_spec(plan), &owner).await?;
        let binding = mutating_policy
            .binding
            .keep(objects::binding_spec(&self.installation), &owner)
            .await?;
        if policy == Reconciled::Written || binding == Reconciled::Written {
            tracing::info!("updated the standby");
            memory.quiet_since = Instant::now();
        }
        if memory.quiet_since.elapsed() < SETTLING {
            return Ok(StandbyState::Available);
        }
        Ok(StandbyState::InForce(plan.clone()))
    }

    async fn remove(&self) -> kube::Result<()> {
        if let Some(mutating_policy) = self.discover().await? {
            mutating_policy.binding.remove().await?;
            mutating_policy.policy.remove().await?;
        }
        Ok(())
    }

    fn note_failure(&self, error: &kube::Error, is_wanted: bool, memory: &mut Memory) {
        let failure = Failure::of(error);
        if !is_wanted {
            // Without the permission, which is optional, there is nothing more to try.
            if failure == Failure::Forbidden {
                memory.may_exist = false;
            }
            return;
        }
        let cause = match error {
            kube::Error::Api(status) => status.message.clone(),
            _ => describe(error),
        };
        if failure == Failure::Transient && self.state.borrow().is_available() {
            // The objects stay as they are, and so should the entries.
            tracing::debug!(cause, "cannot check the standby; retrying");
            return;
        }
        let state = match failure {
            Failure::Forbidden => StandbyState::Forbidden(cause),
            Failure::Transient | Failure::Permanent => StandbyState::Failed(cause),
        };
        send_if_changed(&self.state, state);
    }
}
