//! Judges a Pod by a [`Snapshot`](crate::Snapshot) of the policies.
//!
//! Each takes a [`Review`]. Under [`validate()`] each operation has a file of its own. The questions are these:
//!
//! | Function | Asked by | Answer |
//! |---|---|---|
//! | [`mutate_early`] | The mutating webhook, before all others | What the early policies give a new Pod |
//! | [`mutate()`] | The mutating webhook | What the enforcing policies change, or why they refuse |
//! | [`validate()`] | The validating webhook | Whether the final Pod still passes, and what the other policies would have done |
//! | [`admit()`] | The plugin | What all of the webhooks together do with one request |
//! | [`judge_template`] | The webhook for workloads | What a template's author should hear |
//! | [`judge_referred`] | The webhook for claims and sources | Whether an object that Pods refer to may be written |
//! | [`examine()`] | The audit and the plugin | What each policy would do to a Pod, beside those that are enforced |
//!
//! Each returns an [`Attempt`], which may ask for facts about the cluster, or for more time, in place of an answer.
//! [`decide`] is the loop that supplies those and asks again.

mod admit;
mod attempt;
mod authored;
mod certainty;
mod cost;
mod create;
mod debug;
mod decision;
mod evaluator;
mod examine;
mod exemptions;
mod forecast;
mod lines;
mod mutate;
mod partial;
mod referred;
mod resize;
mod trial;
mod update;
mod update_findings;
mod validate;
mod validation;
mod webhooks;
mod workloads;

pub use self::{
    admit::admit,
    attempt::{Attempt, Effort, Evaluation, FactSource, Purpose, decide},
    authored::as_authored,
    decision::Decision,
    examine::{Coverage, Examination, Verdict, examine, examine_matching},
    mutate::{Mutated, mutate, mutate_early},
    referred::judge_referred,
    validate::validate,
    webhooks::{Admitted, Progress},
    workloads::{Notice, Reaction, WorkloadRequest, judge_template},
};
pub use crate::model::{
    facts::Facts,
    review::{Operation, Origin, Review},
};
