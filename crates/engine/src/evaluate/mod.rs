//! Judges a Pod by a [`Snapshot`](crate::Snapshot) of the policies.
//!
//! There are four questions:
//!
//! | Function | Asked by | Answer |
//! |---|---|---|
//! | [`mutate_early`] | The mutating webhook, before all others | What the early policies give a new Pod |
//! | [`mutate()`] | The mutating webhook | What the enforcing policies change, or why they refuse |
//! | [`validate()`] | The validating webhook | Whether the final Pod still passes, and what the other policies would have done |
//! | [`examine()`] | The audit and the plugin | What each policy on its own makes of a Pod |
//!
//! Each returns an [`Attempt`], which may ask for facts about the cluster, or for more time, in place of an answer.
//! [`decide`] is the loop that supplies those and asks again.

mod attempt;
mod cost;
mod decision;
mod evaluator;
mod examine;
mod mutate;
mod operations;
mod trial;
mod update;
mod validate;

pub use self::{
    attempt::{Attempt, Effort, Evaluation, FactSource, Purpose, decide},
    decision::Decision,
    examine::{Coverage, Examination, examine},
    mutate::{mutate, mutate_early},
    validate::validate,
};
pub(crate) use self::{decision::lines, examine::exemption_that_may_cover};
pub use crate::model::{
    facts::Facts,
    request::{Operation, Origin, Request},
};
