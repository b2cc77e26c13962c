//! What every replica follows in the cluster, and how it gets the facts that no watch has.

pub mod discovery;
pub mod exemptions;
pub mod facts;
pub mod namespaces;
pub mod networks;
pub mod policies;
pub mod versions;
