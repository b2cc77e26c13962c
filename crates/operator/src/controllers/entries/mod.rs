//! Works out the webhook entries that the policies need, and hands them to the registration.
//!
//! Each policy [needs](needed) some [calls](call). Those are [merged](cover) and [cut apart](disjoint) until they are few
//! and a Pod meets only one, and `plan` writes them as entries. `schedule` decides whether to register those now, and
//! with which revision.

mod call;
mod conditions;
mod cover;
mod demand;
mod disjoint;
mod kind;
mod needed;
mod plan;
mod schedule;
mod takeover;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use podusher_webhook::{DesiredEntries, Members};
use tokio::sync::watch::{Receiver, Sender};

use self::schedule::{Lead, Schedule, Step, Wanted};
pub use self::takeover::Takeover;
use crate::state::{
    entries::EntryPlan,
    namespaces::EmergencyStop,
    policies::{Loaded, PolicyReceiver, SnapshotNumber},
    routes::LEVEL_OF_FIRST_RELEASE,
    standby::StandbyState,
    statuses::Statuses,
};

const MIN_INTERVAL: Duration = Duration::from_millis(50);

/// A plan, with its snapshot and whether it counts on the standby.
type Planned = ((SnapshotNumber, bool), Arc<EntryPlan>);

pub struct Publisher {
    pub replica: String,
    pub mutator_path: String,
    pub policies: PolicyReceiver,
    pub statuses: Statuses,
    pub stop: Receiver<EmergencyStop>,
    pub lead: Receiver<Lead>,
    pub members: Receiver<Members>,
    pub standby: Receiver<StandbyState>,
    /// Every replica plans, so that any can show the entries.
    pub plans: Sender<Option<Arc<EntryPlan>>>,
    pub entries: DesiredEntries,
}

impl Publisher {
    pub async fn run(mut self) {
        let paused = Arc::new(plan::paused());
        let mut latest = None;
        let mut schedule = Schedule::new(Instant::now());
        loop {
            let stop = *self.stop.borrow_and_update();
            let standby = self.standby.borrow_and_update().clone();
            let loaded = self.policies.borrow_and_update().clone();
            let wanted = match (stop, loaded) {
                // The emergency stop must work even when the policies cannot be read, and nobody leads.
                (EmergencyStop::On, _) => {
                    self.plans.send_replace(Some(paused.clone()));
                    Wanted::Paused(paused.clone())
                }
                (EmergencyStop::Off, Some(loaded)) => {
                    let plan = self.plan(&loaded, &standby, &mut latest, &mut schedule);
                    self.plans.send_replace(Some(plan.clone()));
                    self.wanted(&loaded, plan, &standby)
                }
                (EmergencyStop::Off, None) | (EmergencyStop::Unknown, _) => Wanted::Nothing,
            };
            let step = schedule.step(wanted, Instant::now());
            let is_gathering = step == Step::Gather;
            if let Step::Register(entries) = step {
                self.entries.set(entries);
            }
            tokio::time::sleep(MIN_INTERVAL).await;
            if !is_gathering {
                self.wait_for_change().await;
            }
        }
    }

    /// Covering many selectors is slow, so it is done once for each snapshot.
    fn plan(
        &self,
        loaded: &Loaded,
        standby: &StandbyState,
        latest: &mut Option<Planned>,
        schedule: &mut Schedule,
    ) -> Arc<EntryPlan> {
        // A replica of 0.1.0 would not check the scheduler.
        let has_old_replica = self.members.borrow().lowest_level == Some(LEVEL_OF_FIRST_RELEASE);
        let may_stand_by = standby.is_available() && !has_old_replica;
        let inputs = (loaded.number, may_stand_by);
        if let Some((known, plan)) = latest
            && *known == inputs
        {
            return plan.clone();
        }
        let plan = Arc::new(plan::covering(&loaded.snapshot, &self.mutator_path, may_stand_by));
        *latest = Some((inputs, plan.clone()));
        schedule.note_change(loaded.by_name.len(), Instant::now());
        plan
    }

    fn wanted(&self, loaded: &Loaded, plan: Arc<EntryPlan>, standby: &StandbyState) -> Wanted {
        let mut members = self.members.borrow().clone();
        let (Lead::CaughtUp, Some(lowest_level)) = (*self.lead.borrow(), members.lowest_level) else {
            return Wanted::Nothing;
        };
        // A new leader must not undo a standby for the moment that it takes to find it.
        if plan.standby.is_some() && *standby == StandbyState::Unknown {
            return Wanted::Nothing;
        }
        members.serving.remove(&self.replica);
        Wanted::Covering {
            plan,
            revision: schedule::required_revision(loaded, &members.serving, |policy| self.statuses.is_ready(policy)),
            has_old_replica: lowest_level == LEVEL_OF_FIRST_RELEASE,
        }
    }

    async fn wait_for_change(&mut self) {
        tokio::select! {
            Ok(()) = self.policies.changed() => {}
            Ok(()) = self.stop.changed() => {}
            Ok(()) = self.lead.changed() => {}
            Ok(()) = self.members.changed() => {}
            Ok(()) = self.standby.changed() => {}
        }
    }
}
