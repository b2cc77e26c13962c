//! What the tasks share. Nothing here does I/O.

pub mod audit;
pub mod cache;
pub mod decisions;
pub mod entries;
pub mod exemptions;
pub mod namespaces;
pub mod networks;
pub mod policies;
pub mod room;
pub mod routes;
pub mod standby;
pub mod statuses;
pub mod violations;
