//! Works out the webhook entries that the policies need, and hands them to the registration.
//!
//! ```text
//! policies --needed--> groups --> calls --cover--> few calls --disjoint--> one for each Pod --plan--> entries
//! ```
//!
//! A [call] is two selectors and a [demand], which become an entry's selectors and match conditions. The
//! [`Planner`] runs those steps for each snapshot. The [`Publisher`] asks `schedule` whether to register the result now,
//! and with which revision.

mod call;
mod cover;
mod demand;
mod disjoint;
mod needed;
mod plan;
mod planner;
mod schedule;
mod shared_updates;
mod takeover;
#[cfg(test)]
mod tests;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use podusher_webhook::{DesiredEntries, Members, Version};
use tokio::sync::watch::{Receiver, Sender};

use self::{
    planner::Planned,
    schedule::{Lead, Schedule, Step, Wanted},
};
pub use self::{planner::Planner, takeover::Takeover};
use crate::state::{entries::EntryPlan, namespaces::EmergencyStop, standby::StandbyState, statuses::Statuses};

const MIN_INTERVAL: Duration = Duration::from_millis(50);

pub struct Publisher {
    pub replica: String,
    pub planned: Receiver<Option<Planned>>,
    pub statuses: Statuses,
    pub stop: Receiver<EmergencyStop>,
    pub lead: Receiver<Lead>,
    pub members: Receiver<Members>,
    pub standby: Receiver<StandbyState>,
    /// The plan that holds, on every replica, so that any can show the entries.
    pub plans: Sender<Option<Arc<EntryPlan>>>,
    pub entries: DesiredEntries,
}

impl Publisher {
    pub async fn run(mut self) {
        let paused = Arc::new(plan::paused());
        let mut schedule = Schedule::new(Instant::now());
        loop {
            let stop = *self.stop.borrow_and_update();
            let wanted = match (stop, self.latest_plan(&mut schedule)) {
                // The emergency stop must work even when the policies cannot be read, and nobody leads.
                (EmergencyStop::On, _) => {
                    self.plans.send_replace(Some(paused.clone()));
                    Wanted::Paused(paused.clone())
                }
                (EmergencyStop::Off, Some(planned)) => {
                    self.plans.send_replace(Some(planned.plan.clone()));
                    self.wanted(planned)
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

    fn latest_plan(&mut self, schedule: &mut Schedule) -> Option<Planned> {
        let planned = self.planned.borrow_and_update().clone()?;
        schedule.note_snapshot(&planned.loaded, Instant::now());
        Some(planned)
    }

    fn wanted(&self, planned: Planned) -> Wanted {
        let Planned {
            loaded,
            plan,
            may_stand_by,
        } = planned;
        let mut members = self.members.borrow().clone();
        let (Lead::CaughtUp(first), Some(level)) = (*self.lead.borrow(), members.lowest_level) else {
            return Wanted::Nothing;
        };
        // A new leader must not undo a policy, or a standby, for the moment that it takes to plan with it.
        let standby = self.standby.borrow().clone();
        let awaits_standby = standby == StandbyState::Unknown || standby.is_available() != may_stand_by;
        if loaded.number < first || (plan.standby.is_some() && awaits_standby) {
            return Wanted::Nothing;
        }
        members.serving.remove(&self.replica);
        let revision =
            schedule::required_revision(&loaded, &members.serving, |policy| self.statuses.is_ready(policy)).0;
        Wanted::Covering(plan, Version { revision, level })
    }

    async fn wait_for_change(&mut self) {
        tokio::select! {
            Ok(()) = self.planned.changed() => {}
            Ok(()) = self.stop.changed() => {}
            Ok(()) = self.lead.changed() => {}
            Ok(()) = self.members.changed() => {}
            Ok(()) = self.standby.changed() => {}
        }
    }
}
