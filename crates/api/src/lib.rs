//! The `AdmissionPolicy` API: types, defaults and schema.
//!
//! The doc comments of these types are the descriptions that `kubectl explain` prints.

mod accelerators;
mod crd;
mod exemption;
mod features;
mod patterns;
mod pod_security;
mod policy;
mod rule;
mod selector;
mod status;
mod v0_1;
pub mod v1alpha1;
mod workloads;

pub use crd::{crd, spec_schema};
pub use exemption::Exemption;
pub use features::{
    Action, DefaultScheduler, EnvFromAction, Injection, NetworkResources, NvidiaGpuEnv, SecurityContext,
};
pub use policy::{FailurePolicy, Match, Mode};
pub use rule::{Mutation, NamedExpression, Patch, PatchType, Validation};
pub use selector::{LabelSelector, Operator, Requirement};
pub use status::{Condition, ExemptionStatus};
pub use v0_1::{AdmissionPolicy, AdmissionPolicySpec, AdmissionPolicyStatus, AuditStatus, Features, Rule};

/// On a changed Pod: the sorted, comma-separated `policy/feature` pairs that changed it.
pub const APPLIED_ANNOTATION: &str = "podusher.dev/applied";
/// On the operator's Namespace: `"true"` is the emergency stop.
pub const PAUSED_ANNOTATION: &str = "podusher.dev/paused";
