//! Whether the API server can stand in for the webhook, for one policy. `offload` writes what it then runs.

use super::Policy;
use crate::review::{
    enabled::Enabled,
    fill::Fill,
    needs::Phase,
    settled::{Clause, Settled},
};

/// Why the API server cannot stand in for the webhook, for one policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// An outage refuses none of its Pods anyway.
    FailsOpen,
    /// Only the engine can do what it asks. The text says why, and follows "since".
    NeedsWebhook(&'static str),
}

impl Policy {
    /// The new Pods in which the validating webhook would plainly find nothing. `None` if only a call can tell.
    pub fn settled(&self) -> Option<Settled> {
        let validates_by_rules = self
            .parts
            .rules
            .iter()
            .any(|rule| rule.needs.has_phase(Phase::Validate));
        // An unenforced policy also reports what the mutating webhook would have done.
        if !self.is_enforced() || !self.is_all_known() || validates_by_rules {
            return None;
        }
        let mut settled = Settled::default();
        for feature in &self.parts.features {
            settled = settled.joined(&feature.settings.settled()?)?;
        }
        for (_, fill) in self.provisions_under_standby() {
            settled.require(Clause::pod(format!("!({})", fill.when)));
        }
        Some(settled)
    }

    /// What its providers give a Pod, if it has a standby. Its mutating webhook then fails open, so those must be checked
    /// too, as a guard's fills always are.
    pub(crate) fn provisions_under_standby(&self) -> Vec<(&Enabled, Fill)> {
        let mut provisions = Vec::new();
        for feature in self.parts.providers().filter(|_| self.can_stand_by()) {
            let fills = feature.settings.fills().unwrap_or_default();
            provisions.extend(fills.into_iter().filter(Fill::is_ever_made).map(|fill| (feature, fill)));
        }
        provisions
    }

    /// Whether its features and rules are all that can refuse a Pod, on this replica and on a newer one.
    pub(crate) fn is_all_known(&self) -> bool {
        self.problems.is_empty() && self.unknown_keys.is_empty() && self.parts.conditions.is_empty()
    }

    /// Whether a standby could serve it. `None` unless it asks for one.
    pub fn standby(&self) -> Option<Result<(), Obstacle>> {
        self.standby
    }

    pub(crate) fn can_stand_by(&self) -> bool {
        self.standby == Some(Ok(()))
    }

    pub(super) fn ask_for_standby(&mut self) {
        self.standby = Some(self.check_standby());
        if self.can_stand_by() {
            self.needs.validate_what_it_mutates();
        }
    }

    fn check_standby(&self) -> Result<(), Obstacle> {
        if !self.fails_closed() {
            return Err(Obstacle::FailsOpen);
        }
        let of_feature = self
            .parts
            .features
            .iter()
            .find_map(|feature| feature.settings.fills().err());
        let cause = if !self.problems.is_empty() {
            "it does not compile"
        } else if !self.unknown_keys.is_empty() {
            "it has a key that this version does not know"
        } else if self.has_expressions() {
            "it has rules or matchConditions"
        } else if let Some(cause) = of_feature {
            cause
        } else if self.needs.has_phase(Phase::Early) {
            "it is early"
        } else if self.settled().is_none() {
            "a resourceRegex or its allowances are too intricate for the API server"
        } else {
            return Ok(());
        };
        Err(Obstacle::NeedsWebhook(cause))
    }
}
