//! The real image on a cluster with a kubelet. `make e2e` runs these one at a time.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "helpers of tests fail as tests do"
)]

mod certificates;
mod cluster;
mod exemptions;
mod hooks;
mod images;
mod install;
mod memory;
mod monitoring;
mod networks;
mod olm;
mod outage;
mod plugin;
mod pod_security;
mod quantities;
mod resilience;
mod rules;
mod tenants;
mod upgrade;
