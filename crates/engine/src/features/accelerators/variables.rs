//! The variables that a vendor's runtime, or a sharing scheme, acts on, and that a Pod therefore may not set freely.

use serde_json::Value;

use crate::model::{json::text, key_pattern::KeyPattern};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Variable {
    pub(super) name: KeyPattern,
    pub(super) acts: Acts,
    /// What the author should do, if that is not to request a device.
    pub(super) instead: Option<&'static str>,
    pub(super) harmless_values: &'static [&'static str],
}

/// In which containers a variable has its effect, and so where an `envFrom` that could set it matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Acts {
    /// Only where the main variable does not turn the runtime off.
    BesideDevices,
    Always,
}

impl Variable {
    pub(super) const fn new(name: &'static str, acts: Acts) -> Self {
        Self {
            name: KeyPattern(name),
            acts,
            instead: None,
            harmless_values: &[],
        }
    }

    pub(super) const fn instead(self, remedy: &'static str) -> Self {
        Self {
            instead: Some(remedy),
            ..self
        }
    }

    /// Lists what is safe rather than what is not, since the kubelet expands `$(OTHER)` in a value.
    pub(super) const fn harmless_as(self, values: &'static [&'static str]) -> Self {
        Self {
            harmless_values: values,
            ..self
        }
    }

    pub(super) fn is_set_by(&self, entry: &Value) -> bool {
        let is_harmless = literal_value(entry).is_some_and(|value| self.harmless_values.contains(&value));
        self.name.matches(text(&entry["name"])) && !is_harmless
    }
}

/// The value of an entry of `env`, unless that comes from elsewhere.
pub(super) fn literal_value(entry: &Value) -> Option<&str> {
    entry["valueFrom"].is_null().then(|| text(&entry["value"]))
}

/// What the admitted entries for a runtime's main variable come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MainVariable {
    Unset,
    /// The runtime does nothing.
    NoDevices,
    /// It adds the driver, and still acts on its other variables.
    DriverOnly,
    /// A sharing scheme names the devices.
    Allocated,
}
