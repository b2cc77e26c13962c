//! The engine's behaviour, as data and as properties.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail as tests do")]

mod behaviour;
#[path = "support/case.rs"]
mod case;
mod support;
