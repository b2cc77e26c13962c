//! Every public item of release 0.1.0, as its callers wrote it. The test is that this file compiles.
//!
//! If it stops compiling, so do they: mend the crate, and leave this file as it is.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(
    clippy::pedantic,
    clippy::type_complexity,
    reason = "signatures and variants are spelt out in full"
)]

use std::{collections::BTreeMap, fmt::Debug};

use jiff::Timestamp;
use kube::{
    CustomResourceExt, Resource,
    core::{
        ClusterResourceScope, ObjectMeta,
        object::{HasSpec, HasStatus},
    },
};
use podusher_api::{
    APPLIED_ANNOTATION, Action, AdmissionPolicy, AdmissionPolicySpec, AdmissionPolicyStatus, AuditStatus, Condition,
    DefaultScheduler, EnvFromAction, Exemption, ExemptionStatus, FailurePolicy, Features, Injection, LabelSelector,
    Match, Mode, Mutation, NamedExpression, NetworkResources, NvidiaGpuEnv, Operator, PAUSED_ANNOTATION, Patch,
    PatchType, Requirement, Rule, SecurityContext, Validation, crd, spec_schema,
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Compiles only if the type has these traits.
macro_rules! implements {
    ($type:ty: $($traits:tt)+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            check::<$type>();
        };
    };
}

/// Stands for a value of exactly this type.
fn any<T>() -> T {
    unreachable!("this file is compiled, not run")
}

const _: fn() -> &'static Value = crd;
const _: fn() -> &'static Value = spec_schema;

implements!(Exemption: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn exemption_literal() -> Exemption {
    Exemption {
        name: any::<String>(),
        reason: any::<Option<String>>(),
        expires: any::<Option<Timestamp>>(),
        from: any::<Vec<String>>(),
        namespaces: any::<Option<Vec<String>>>(),
        namespace_selector: any::<Option<LabelSelector>>(),
        service_accounts: any::<Option<Vec<String>>>(),
        users: any::<Option<Vec<String>>>(),
        groups: any::<Option<Vec<String>>>(),
        pod_selector: any::<Option<LabelSelector>>(),
        images: any::<Option<Vec<String>>>(),
    }
}

implements!(Features: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn features_literal() -> Features {
    Features {
        security_context: any::<Option<SecurityContext>>(),
        nvidia_gpu_env: any::<Option<NvidiaGpuEnv>>(),
        default_scheduler: any::<Option<DefaultScheduler>>(),
        network_resources: any::<Option<NetworkResources>>(),
    }
}

implements!(Action: Copy + Debug + Ord + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn action_variants(value: Action) {
    match value {
        Action::Ignore => {}
        Action::Mutate => {}
        Action::Deny => {}
    }
}

implements!(SecurityContext: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Default + Send + Sync);

fn security_context_literal() -> SecurityContext {
    SecurityContext {
        enabled: any::<bool>(),
        privileged: any::<Action>(),
        allow_privilege_escalation: any::<Action>(),
    }
}

implements!(EnvFromAction: Copy + Debug + Ord + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn env_from_action_variants(value: EnvFromAction) {
    match value {
        EnvFromAction::Ignore => {}
        EnvFromAction::Warn => {}
        EnvFromAction::Deny => {}
    }
}

implements!(NvidiaGpuEnv: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Default + Send + Sync);

fn nvidia_gpu_env_literal() -> NvidiaGpuEnv {
    NvidiaGpuEnv {
        enabled: any::<bool>(),
        resource_regex: any::<Vec<String>>(),
        prevent_pod_creation: any::<bool>(),
        allow_none: any::<bool>(),
        gpu_container_env_from: any::<EnvFromAction>(),
    }
}

implements!(DefaultScheduler: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Default + Send + Sync);

fn default_scheduler_literal() -> DefaultScheduler {
    DefaultScheduler {
        enabled: any::<bool>(),
        scheduler_name: any::<String>(),
    }
}

implements!(NetworkResources: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Default + Send + Sync);

fn network_resources_literal() -> NetworkResources {
    NetworkResources {
        enabled: any::<bool>(),
        resource_name_keys: any::<Vec<String>>(),
        honor_existing_resources: any::<bool>(),
        downward_api: any::<bool>(),
        hugepages_downward_api: any::<bool>(),
        default_network_namespace: any::<String>(),
        namespace_isolation: any::<bool>(),
        global_namespaces: any::<Vec<String>>(),
        injections: any::<Vec<Injection>>(),
    }
}

implements!(Injection: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn injection_literal() -> Injection {
    Injection {
        label: any::<String>(),
        annotations: any::<BTreeMap<String, String>>(),
    }
}

const _: &str = APPLIED_ANNOTATION;
const _: &str = PAUSED_ANNOTATION;

implements!(AdmissionPolicySpec: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn admission_policy_spec_literal() -> AdmissionPolicySpec {
    AdmissionPolicySpec {
        mode: any::<Mode>(),
        priority: any::<i32>(),
        failure_policy: any::<FailurePolicy>(),
        matches: any::<Option<Match>>(),
        features: any::<Option<Features>>(),
        rules: any::<Vec<Rule>>(),
        exemptions: any::<Vec<Exemption>>(),
    }
}

implements!(Mode: Copy + Debug + Default + Eq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn mode_variants(value: Mode) {
    match value {
        Mode::Enforce => {}
        Mode::Warn => {}
        Mode::Audit => {}
    }
}

implements!(FailurePolicy: Copy + Debug + Default + Eq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn failure_policy_variants(value: FailurePolicy) {
    match value {
        FailurePolicy::Fail => {}
        FailurePolicy::Ignore => {}
    }
}

implements!(Match: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn pod_match_literal() -> Match {
    Match {
        namespace_selector: any::<Option<LabelSelector>>(),
        pod_selector: any::<Option<LabelSelector>>(),
        match_conditions: any::<Vec<NamedExpression>>(),
    }
}

implements!(Rule: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn rule_literal() -> Rule {
    Rule {
        name: any::<String>(),
        match_conditions: any::<Vec<NamedExpression>>(),
        variables: any::<Vec<NamedExpression>>(),
        mutations: any::<Vec<Mutation>>(),
        validations: any::<Vec<Validation>>(),
    }
}

implements!(NamedExpression: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn named_expression_literal() -> NamedExpression {
    NamedExpression {
        name: any::<String>(),
        expression: any::<String>(),
    }
}

implements!(Mutation: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn mutation_literal() -> Mutation {
    Mutation {
        patch_type: any::<PatchType>(),
        apply_configuration: any::<Option<Patch>>(),
        json_patch: any::<Option<Patch>>(),
    }
}

implements!(PatchType: Copy + Debug + Eq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn patch_type_variants(value: PatchType) {
    match value {
        PatchType::ApplyConfiguration => {}
        PatchType::JsonPatch => {}
    }
}

implements!(Patch: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn patch_literal() -> Patch {
    Patch {
        expression: any::<String>(),
    }
}

implements!(Validation: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn validation_literal() -> Validation {
    Validation {
        expression: any::<String>(),
        message: any::<Option<String>>(),
        message_expression: any::<Option<String>>(),
        reason: any::<Option<String>>(),
    }
}

implements!(LabelSelector: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn label_selector_literal() -> LabelSelector {
    LabelSelector {
        match_labels: any::<BTreeMap<String, String>>(),
        match_expressions: any::<Vec<Requirement>>(),
    }
}

implements!(Requirement: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn requirement_literal() -> Requirement {
    Requirement {
        key: any::<String>(),
        operator: any::<Operator>(),
        values: any::<Vec<String>>(),
    }
}

implements!(Operator: Copy + Debug + Eq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn operator_variants(value: Operator) {
    match value {
        Operator::In => {}
        Operator::NotIn => {}
        Operator::Exists => {}
        Operator::DoesNotExist => {}
    }
}

implements!(AdmissionPolicyStatus: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn admission_policy_status_literal() -> AdmissionPolicyStatus {
    AdmissionPolicyStatus {
        observed_generation: any::<Option<i64>>(),
        conditions: any::<Vec<Condition>>(),
        features: any::<Option<String>>(),
        matched_namespaces: any::<Option<i64>>(),
        replicas: any::<Option<String>>(),
        certificate_expiry: any::<Option<Timestamp>>(),
        audit: any::<Option<AuditStatus>>(),
        exemptions: any::<Vec<ExemptionStatus>>(),
    }
}

implements!(Condition: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn condition_literal() -> Condition {
    Condition {
        kind: any::<String>(),
        status: any::<String>(),
        reason: any::<String>(),
        message: any::<String>(),
        observed_generation: any::<i64>(),
        last_transition_time: any::<Timestamp>(),
    }
}

implements!(ExemptionStatus: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn exemption_status_literal() -> ExemptionStatus {
    ExemptionStatus {
        name: any::<String>(),
        expired: any::<bool>(),
        pods: any::<Option<i64>>(),
    }
}

implements!(AuditStatus: Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync);

fn audit_status_literal() -> AuditStatus {
    AuditStatus {
        pods: any::<i64>(),
        violations: any::<i64>(),
        uncertain: any::<i64>(),
        time: any::<Timestamp>(),
    }
}

// What `derive(CustomResource)` makes.
implements!(AdmissionPolicy: Clone + Debug + Serialize + DeserializeOwned + JsonSchema + Send + Sync);
implements!(AdmissionPolicy: Resource<DynamicType = (), Scope = ClusterResourceScope> + CustomResourceExt);
implements!(AdmissionPolicy: HasSpec<Spec = AdmissionPolicySpec> + HasStatus<Status = AdmissionPolicyStatus>);
const _: fn(&str, AdmissionPolicySpec) -> AdmissionPolicy = AdmissionPolicy::new;

fn admission_policy_literal() -> AdmissionPolicy {
    AdmissionPolicy {
        metadata: any::<ObjectMeta>(),
        spec: any::<AdmissionPolicySpec>(),
        status: any::<Option<AdmissionPolicyStatus>>(),
    }
}
