//! Plans the entries of each snapshot. It has a task of its own, so that the emergency stop never waits for it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch::{Receiver, Sender};

use super::{MIN_INTERVAL, plan};
use crate::state::{
    entries::EntryPlan,
    policies::{Loaded, PolicyReceiver},
    standby::StandbyState,
};

/// A plan that takes longer is worth a warning, since no new policy is in force meanwhile.
const SLOW: Duration = Duration::from_secs(1);

/// Some policies, and the entries that they need.
#[derive(Clone)]
pub struct Planned {
    pub(super) loaded: Arc<Loaded>,
    pub(super) plan: Arc<EntryPlan>,
    /// Whether the entries count on the standby.
    pub(super) may_stand_by: bool,
}

pub struct Planner {
    pub mutator_path: String,
    pub policies: PolicyReceiver,
    pub standby: Receiver<StandbyState>,
    /// `None` while the policies are not loaded.
    pub planned: Sender<Option<Planned>>,
}

impl Planner {
    pub async fn run(mut self) {
        loop {
            let may_stand_by = self.standby.borrow_and_update().is_available();
            let loaded = self.policies.borrow_and_update().clone();
            let known = self
                .planned
                .borrow()
                .as_ref()
                .map(|known| (known.loaded.number, known.may_stand_by));
            if known != loaded.as_ref().map(|loaded| (loaded.number, may_stand_by)) {
                self.planned
                    .send_replace(loaded.map(|loaded| self.plan(loaded, may_stand_by)));
            }
            tokio::time::sleep(MIN_INTERVAL).await;
            tokio::select! {
                Ok(()) = self.policies.changed() => {}
                Ok(()) = self.standby.changed() => {}
            }
        }
    }

    fn plan(&self, loaded: Arc<Loaded>, may_stand_by: bool) -> Planned {
        let started = Instant::now();
        let plan = plan::covering(&loaded.snapshot, &self.mutator_path, may_stand_by);
        let (took, policies) = (started.elapsed(), loaded.by_name.len());
        if took > SLOW {
            tracing::warn!(
                seconds = took.as_secs_f64(),
                policies,
                "planning the webhook entries was slow"
            );
        } else {
            tracing::debug!(seconds = took.as_secs_f64(), policies, "planned the webhook entries");
        }
        Planned {
            loaded,
            plan: Arc::new(plan),
            may_stand_by,
        }
    }
}
