//! A Kubernetes client that trusts the servers that kubectl does, and reads long lists in little memory.

mod connect;
mod crypto;
mod error;
mod get;
mod list;
mod trust;

pub use self::{
    connect::{connect, with_retries},
    crypto::crypto_provider,
    error::describe,
    get::{get, post},
    list::List,
};

/// A field selector for the Pods that have not finished.
pub const RUNNING_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";
