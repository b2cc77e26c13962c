//! What the leader writes. Each controller is a pure plan, and a small loop that carries it out.

pub mod audit;
pub mod entries;
pub mod exemptions;
pub mod standby;
pub mod status;
