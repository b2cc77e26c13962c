//! All that the API server runs for us, as CEL.
//!
//! | Module | Writes | So that |
//! |---|---|---|
//! | [`conditions`] | The match conditions of webhook entries | No call is made that could change nothing |
//! | `settled` | The one among those that knows a Pod which plainly passes | It needs no second call, and is admitted in an outage |
//! | `fill`, `standby` | A MutatingAdmissionPolicy | Ordinary Pods are still fixed in an outage |
//! | `selection`, `outage` | Selectors and exemptions | An exempt Pod needs no call |
//!
//! In an outage this is the enforcement, and a condition that drifts from the engine fails open. So it may spare a call
//! only where the engine would find nothing, and the tests hold each clause to that.

pub mod conditions;
mod fill;
mod outage;
mod selection;
mod settled;
mod standby;

pub use self::{outage::LastingExemption, standby::Standby};
