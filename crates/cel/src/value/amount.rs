//! A quantity as Kubernetes' CEL has it: its value, and the form in which Go holds that.

use std::cmp::Ordering;

use crate::kubernetes::quantity::{Quantity, Spelling};

const NANOS_PER_UNIT: f64 = 1e9;

#[derive(Clone, Copy, Debug)]
pub struct Amount {
    value: Quantity,
    /// It tells apart those that are too large for `value`.
    approximate: f64,
    /// Go holds a short number as an integer and this power of ten, and any other as a decimal.
    scale: Option<i8>,
}

impl From<i64> for Amount {
    #[expect(clippy::cast_precision_loss, reason = "that field is approximate")]
    fn from(whole: i64) -> Self {
        Self {
            value: whole.into(),
            approximate: whole as f64,
            scale: Some(0),
        }
    }
}

impl Amount {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let spelling = Spelling::of(text)?;
        Some(Self::new(
            Quantity::parse(text)?,
            spelling.approximate(),
            spelling.scale_in_go(),
        ))
    }

    #[expect(clippy::cast_precision_loss, reason = "that field is approximate")]
    fn new(value: Quantity, estimate: f64, scale: Option<i8>) -> Self {
        let approximate = if value.is_saturated() {
            estimate
        } else {
            value.0 as f64 / NANOS_PER_UNIT
        };
        Self {
            value,
            approximate,
            scale,
        }
    }

    pub(crate) fn approximate(self) -> f64 {
        self.approximate
    }

    /// Only one that is held as an integer counts as such. `1.0`, `1000m` and `1.5Gi` do not.
    pub(crate) fn as_integer(self) -> Option<i64> {
        self.value.as_integer().filter(|_| self.scale >= Some(0))
    }

    pub(crate) fn compare(self, other: Self) -> Ordering {
        if self.value.is_saturated() && other.value.is_saturated() {
            return self.approximate.total_cmp(&other.approximate);
        }
        self.value.cmp(&other.value)
    }

    pub(crate) fn negated(self) -> Self {
        Self::new(Quantity(self.value.0.saturating_neg()), -self.approximate, self.scale)
    }

    #[expect(clippy::cast_possible_truncation, reason = "it saturates, as a quantity does")]
    pub(crate) fn plus(self, other: Self) -> Self {
        let estimate = self.approximate + other.approximate;
        let nanos = if self.value.is_saturated() || other.value.is_saturated() {
            (estimate * NANOS_PER_UNIT) as i128
        } else {
            self.value.0.saturating_add(other.value.0)
        };
        let scale = match (self.scale, other.scale) {
            (Some(own), Some(_)) if other.value.0 == 0 => Some(own),
            (Some(_), Some(theirs)) if self.value.0 == 0 => Some(theirs),
            (own, theirs) => own.min(theirs),
        };
        Self::new(Quantity(nanos), estimate, scale)
    }
}
