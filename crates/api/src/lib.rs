//! Podusher's API: types, defaults and schema.
//!
//! The doc comments of these types are the descriptions that `kubectl explain` prints.

mod accelerators;
mod claims;
mod crd;
mod exemption;
mod exemption_objects;
mod explanation;
mod features;
mod images;
mod patterns;
mod pod_security;
mod policy;
mod record;
mod rule;
mod selector;
mod status;
mod workloads;

pub use accelerators::{Accelerators, CustomVendor, RequestAction, Scheme, Sharing, Vendor};
pub use claims::{Claims, DeviceClass, DriverConfigs, Permission};
pub use crd::{crd, crds, exemption_schema, spec_schema};
pub use exemption::{Grants, PolicyExemption, Terms, Widening};
pub use exemption_objects::{
    Exemption, ExemptionObjectStatus, ExemptionRequest, ExemptionRequestSpec, ExemptionRequestStatus, ExemptionSpec,
    ExemptionState, RequestState,
};
pub use explanation::{EXPLAIN_ANNOTATION, ExplainedExemption, Explanation, cause};
pub use features::{
    Action, DefaultScheduler, EnvFromAction, Injection, NetworkResources, NvidiaGpuEnv, SecurityContext,
};
pub use images::{Digests, ImageConfigAction, ImageSource, Images, Signer};
pub use pod_security::{Allowances, HostPathAllowance, PodSecurity, SecurityLevel, StandardsVersion};
pub use policy::{AdmissionPolicy, AdmissionPolicySpec, FailurePolicy, Features, Match, Mode};
pub use record::{Record, RecordedContainer, RecordedFinding};
pub use rule::{Mutation, NamedExpression, Patch, PatchType, Rule, RuleOperation, Validation};
pub use selector::{LabelSelector, Operator, Requirement};
pub use status::{AdmissionPolicyStatus, AuditStatus, Condition, ExemptionStatus};
pub use workloads::{WorkloadAction, WorkloadResource, Workloads};

/// On a changed Pod: the sorted, comma-separated `policy/feature` pairs that changed it.
pub const APPLIED_ANNOTATION: &str = "podusher.dev/applied";
/// On the operator's Namespace: `"true"` is the emergency stop.
pub const PAUSED_ANNOTATION: &str = "podusher.dev/paused";
