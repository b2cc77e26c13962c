//! What the condition `Standby` says of a policy that asks for it.

use podusher_engine::Obstacle;

use crate::state::{entries::StandbyPlan, standby::StandbyState};

pub(super) enum Outlook {
    InForce,
    /// It is on its way, or a new leader has yet to confirm it.
    Pending,
    /// With a reason and a message.
    Off(&'static str, String),
}

/// `plan` is that of the policy's current generation.
pub(super) fn outlook(
    policy: &str,
    possible: Result<(), Obstacle>,
    plan: Option<&StandbyPlan>,
    state: &StandbyState,
) -> Outlook {
    match possible {
        Ok(()) => {}
        Err(Obstacle::NeedsWebhook(cause)) => {
            return Outlook::Off("NeedsWebhook", format!("The policy needs the webhook, since {cause}."));
        }
        Err(_) => return Outlook::Off("FailsOpen", "An outage refuses none of its Pods anyway.".into()),
    }
    let Some(plan) = plan else {
        return Outlook::Off(
            "NothingToServe",
            "It selects no namespace that is not protected.".into(),
        );
    };
    if !plan.work.policies.contains(policy) {
        let message = "The standby has no room for its selectors, exemptions and fills beside those of other policies.";
        return Outlook::Off("NoRoom", message.into());
    }
    match state {
        StandbyState::InForce(loaded) if **loaded == *plan => Outlook::InForce,
        StandbyState::InForce(_) | StandbyState::Available | StandbyState::Unknown => Outlook::Pending,
        StandbyState::NotServed => {
            let message = "The API server serves MutatingAdmissionPolicy in neither v1 nor v1beta1.";
            Outlook::Off("NotServed", message.into())
        }
        StandbyState::Forbidden(cause) => {
            Outlook::Off("Forbidden", format!("The operator lacks a permission: {cause}"))
        }
        StandbyState::Failed(cause) => Outlook::Off("Failed", format!("The standby cannot be kept: {cause}")),
    }
}
