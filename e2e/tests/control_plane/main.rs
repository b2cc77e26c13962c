//! Users' stories, on a real API server.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail as tests do")]

mod argocd;
mod audit;
mod availability;
mod busy_api_server;
mod callers;
mod calls;
#[path = "../../../crates/engine/tests/support/case.rs"]
mod case;
mod cases;
mod certificates;
mod changeover;
mod claims;
mod controllers;
mod differential;
mod exemptions;
mod forecasts;
mod generated;
mod history;
mod hooks;
mod hooks_project;
mod images;
mod import;
mod kubeconfigs;
mod manual;
mod networks;
mod other_webhooks;
mod ownership;
mod plugin_delete;
mod plugin_input;
mod pod_security;
mod policies;
mod quantities;
mod registries;
mod released;
mod report;
mod rules;
mod server;
mod sharing;
mod slips;
mod sources;
mod standby;
mod stress;
mod tools;
mod traces;
mod type_checks;
mod updates;
mod workloads;
mod yaml;

const GUARD: &str = "features: {securityContext: {}}";
