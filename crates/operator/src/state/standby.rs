//! How far the standby has come.

use std::sync::Arc;

use super::entries::StandbyPlan;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum StandbyState {
    /// No policy has asked for it, or the API server has yet to answer.
    #[default]
    Unknown,
    /// The API server has no MutatingAdmissionPolicy.
    NotServed,
    /// With the API server's own words.
    Forbidden(String),
    /// For another cause.
    Failed(String),
    /// Nothing is known to be in its way. Only the leader gets any further.
    Available,
    /// The API server has had time to load this.
    InForce(Arc<StandbyPlan>),
}

impl StandbyState {
    /// Whether the entries may count on it.
    pub fn is_available(&self) -> bool {
        matches!(self, Self::Available | Self::InForce(_))
    }
}
