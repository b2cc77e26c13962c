//! Every public item of release 0.1.0, as its callers wrote it. The test is that this file compiles.
//!
//! If it stops compiling, so do they: mend the crate, and leave this file as it is.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(
    clippy::pedantic,
    clippy::type_complexity,
    reason = "signatures and variants are spelt out in full"
)]

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt::{Debug, Display},
    sync::Arc,
};

use jiff::Timestamp;
use json_patch::PatchOperation;
use podusher_api::{Mode, Operator, Requirement};
use podusher_engine::{
    Calls, DEFAULT_NETWORK, Decision, Effect, Examination, Fact, FactKey, Facts, Finding, InvalidPattern, Mismatch,
    Missing, NETWORKS, Namespace, Network, Node, Operation, Policy, Problem, Protected, Request, Selector, Snapshot,
    Standing, User, canonical_quantity, fill_defaults, is_dns_subdomain, items, list_keys, printable, quoted, text,
    unknown_fields,
};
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

/// Compiles only if the value has this type.
fn is<T>(_: T) {}

implements!(Problem: Clone + Debug + Eq + Display + Send + Sync);

fn problem_literal() -> Problem {
    Problem {
        field: any::<String>(),
        message: any::<String>(),
    }
}

const _: fn(&[Problem]) -> String = Problem::summary;
const _: fn(&str, &Value) -> Policy = Policy::compile;

const _: fn(&Value) -> Vec<Problem> = unknown_fields;

implements!(Decision: Debug + Default + Send + Sync);

fn decision_literal() -> Decision {
    Decision {
        findings: any::<Vec<Finding>>(),
        patch: any::<Vec<PatchOperation>>(),
        unfinished: any::<bool>(),
    }
}

const _: fn(&Decision) -> bool = Decision::is_denied;
const _: fn(&Decision) -> Option<String> = Decision::denial;
const _: fn(&Decision) -> Vec<String> = Decision::warnings;

const _: fn(&mut Value) = fill_defaults;

const _: fn(&Snapshot, Request<'_>, &mut Value, &Facts) -> Result<Decision, Missing> = Snapshot::mutate;
const _: fn(&Snapshot, Request<'_>, &Value, &Facts) -> Result<Decision, Missing> = Snapshot::validate;

implements!(Examination<'static>: Debug + Send + Sync);

fn examination_literal() -> Examination<'static> {
    Examination {
        policy: any::<&'static Policy>(),
        mismatch: any::<Option<Mismatch<'static>>>(),
        exemptions: any::<Vec<(&'static str, Standing)>>(),
        findings: any::<Vec<Finding>>(),
    }
}

implements!(Mismatch<'static>: Copy + Debug + Eq + Display + Send + Sync);

fn mismatch_variants(value: Mismatch<'static>) {
    match value {
        Mismatch::Protected => {}
        Mismatch::Mirror => {}
        Mismatch::BrokenSelector => {}
        Mismatch::NamespaceLabel(value) => is::<&'static str>(value),
        Mismatch::PodLabel(value) => is::<&'static str>(value),
        Mismatch::Condition(value) => is::<&'static str>(value),
    }
}

implements!(Standing: Copy + Debug + Eq + Send + Sync);

fn standing_variants(value: Standing) {
    match value {
        Standing::Covers => {}
        Standing::Unknown => {}
        Standing::Expired => {}
        Standing::Unrelated => {}
    }
}

implements!(Fact<Node>: Debug + Send + Sync);

fn fact_variants(value: Fact<Node>) {
    match value {
        Fact::Found(value) => is::<Arc<Node>>(value),
        Fact::Absent => {}
        Fact::Failed(value) => is::<String>(value),
    }
}

implements!(FactKey: Clone + Debug + Ord + Display + Send + Sync);

fn fact_key_variants(value: FactKey) {
    match value {
        FactKey::Namespace(value) => is::<String>(value),
        FactKey::Node(value) => is::<String>(value),
        FactKey::Network(first, second) => is::<(String, String)>((first, second)),
    }
}

implements!(Missing: Debug + Default + Eq + Send + Sync);
implements!(Facts: Debug + Default + Send + Sync);

fn facts_literal() -> Facts {
    Facts {
        namespaces: any::<BTreeMap<String, Fact<Namespace>>>(),
        nodes: any::<BTreeMap<String, Fact<Node>>>(),
        networks: any::<BTreeMap<(String, String), Fact<Network>>>(),
        hurry: any::<bool>(),
    }
}

implements!(Namespace: Clone + Debug + Eq + Send + Sync);
implements!(Node: Debug + Send + Sync);
implements!(Network: Debug + Eq + Send + Sync);
const _: fn(&Value) -> Option<FactKey> = FactKey::of;
const _: fn(&FactKey) -> String = FactKey::path;
const _: fn(&mut Facts, FactKey, Result<Option<&Value>, String>) = Facts::insert;
const _: &str = Namespace::NAME_LABEL;
const _: fn(&Value) -> Namespace = Namespace::new;
const _: for<'a> fn(&'a Namespace, &str) -> Option<&'a str> = Namespace::label;
const _: &str = Network::NODE_SELECTOR;
const _: for<'a> fn(&'a Network, &str) -> Option<&'a str> = Network::annotation;

const _: &str = NETWORKS;
const _: &str = DEFAULT_NETWORK;

implements!(Effect: Copy + Debug + Ord + Send + Sync);

fn effect_variants(value: Effect) {
    match value {
        Effect::Fill => {}
        Effect::Override => {}
        Effect::Warn => {}
        Effect::Deny => {}
        Effect::Skip => {}
        Effect::Fail => {}
    }
}

implements!(Finding: Clone + Debug + Eq + Display + Send + Sync);

fn finding_fields(value: Finding) {
    is::<Arc<str>>(value.policy);
    is::<Mode>(value.mode);
    is::<Cow<'static, str>>(value.feature);
    is::<Option<String>>(value.container);
    is::<Effect>(value.effect);
    is::<Cow<'static, str>>(value.problem);
    is::<Cow<'static, str>>(value.remedy);
}

const _: [Effect; 6] = Effect::ALL;
const _: fn(Effect) -> &'static str = Effect::name;
const _: fn(Effect) -> bool = Effect::is_change;
const _: fn(Effect) -> bool = Effect::is_error;
const _: fn(&Finding) -> bool = Finding::denies;
const _: fn(&Finding) -> bool = Finding::warns;
const _: fn(&mut Finding) = Finding::shed_evidence;
const _: fn(&Finding) -> String = Finding::describe;

const _: fn(&str) -> bool = is_dns_subdomain;

const _: fn(&Value) -> &str = text;
const _: fn(&Value) -> &[Value] = items;

implements!(Policy: Debug + Send + Sync);
implements!(Calls: Clone + Debug + Default + Eq + Send + Sync);

fn calls_literal() -> Calls {
    Calls {
        mutate: any::<bool>(),
        validate: any::<bool>(),
        update: any::<bool>(),
        only_networks: any::<Option<BTreeSet<String>>>(),
    }
}

const _: fn(&Policy) -> &str = Policy::name;
const _: fn(&Policy) -> Mode = Policy::mode;
const _: fn(&Policy) -> i32 = Policy::priority;
const _: fn(&Policy) -> &[Problem] = Policy::problems;
const _: fn(&Policy) -> bool = Policy::fails_closed;
const _: fn(&Policy) -> Option<(&Selector, &Selector)> = Policy::selectors;
const _: fn(&Policy) -> Vec<&'static str> = Policy::features;
const _: fn(&Policy) -> bool = Policy::reads_namespace;
const _: fn(&Policy) -> Option<&podusher_api::NetworkResources> = Policy::networks;
const _: fn(&Policy) -> Calls = Policy::calls;

implements!(Protected: Clone + Debug + Default + Send + Sync);
implements!(InvalidPattern: std::error::Error + Send + Sync);
const _: [&str; 2] = Protected::DEFAULT;
const _: fn(&Protected, &str) -> bool = Protected::contains;
const _: fn(&Protected) -> &[String] = Protected::names;

const _: fn(&Value) -> Option<String> = canonical_quantity;

implements!(Request<'static>: Copy + Debug + Send + Sync);

fn request_literal() -> Request<'static> {
    Request {
        namespace: any::<&'static str>(),
        operation: any::<Operation<'static>>(),
        user: any::<Option<&'static User>>(),
        dry_run: any::<bool>(),
        now: any::<Timestamp>(),
    }
}

implements!(Operation<'static>: Copy + Debug + Send + Sync);

fn operation_variants(value: Operation<'static>) {
    match value {
        Operation::Create => {}
        Operation::Debug(value) => is::<&'static Value>(value),
        Operation::Update(value) => is::<&'static Value>(value),
    }
}

implements!(User: Clone + Debug + Default + DeserializeOwned + Serialize + Send + Sync);

fn user_literal() -> User {
    User {
        username: any::<String>(),
        groups: any::<Vec<String>>(),
        uid: any::<Option<String>>(),
        extra: any::<Option<BTreeMap<String, Vec<String>>>>(),
    }
}

const _: fn(&str) -> Option<&'static [&'static str]> = list_keys;

implements!(Selector: Clone + Debug + Default + Ord + Send + Sync);
const _: fn(&mut Selector, &str, Operator, &[String]) = Selector::require;
const _: fn(&Selector) -> bool = Selector::selects_everything;
const _: fn(&Selector) -> bool = Selector::selects_nothing;
const _: fn(&Selector, &Selector) -> bool = Selector::covers;
const _: fn(&Selector, &Selector) -> Option<Selector> = Selector::exact_union;
const _: fn(&Selector, &Selector) -> Selector = Selector::widened;
const _: fn(&Selector) -> usize = Selector::size;
const _: fn(&Selector) -> Vec<Requirement> = Selector::requirements;

implements!(Snapshot: Debug + Default + Send + Sync);
const _: fn(&Snapshot) -> bool = Snapshot::has_expressions;
const _: fn(&Snapshot) -> &[Arc<Policy>] = Snapshot::policies;
const _: fn(&Snapshot) -> &Protected = Snapshot::protected;

const _: fn(&str, usize) -> String = printable;
const _: fn(&str) -> String = quoted;

const _: for<'a> fn(&'a Snapshot, Request<'_>, &Value, &Facts) -> Result<Vec<Examination<'a>>, Missing> =
    Snapshot::examine;
const _: fn(&Examination<'static>) -> bool = Examination::is_violation;
const _: for<'a> fn(&'a Examination<'static>) -> Option<&'a str> = Examination::doubt;

fn missing_literal() -> Missing {
    Missing(any::<BTreeSet<FactKey>>())
}

// A function that takes or returns `impl Trait` has no pointer type, so it is called.

fn decision_listed(decision: &Decision, keep: impl Fn(&Finding) -> bool) -> Vec<String> {
    decision.listed(keep)
}

fn network_new<'a>(annotations: impl Iterator<Item = (&'a str, &'a str)>) -> Network {
    Network::new(annotations)
}

fn policy_rules(policy: &Policy) -> impl Iterator<Item = &str> + Send {
    policy.rules()
}

fn policy_exemptions(policy: &Policy) -> impl Iterator<Item = &podusher_api::Exemption> + Send {
    policy.exemptions()
}

fn protected_new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Protected, InvalidPattern> {
    Protected::new(patterns)
}

fn protected_globs(protected: &Protected) -> impl Iterator<Item = String> + Send {
    protected.globs()
}

fn selector_matches<'a>(selector: &Selector, label: impl Fn(&str) -> Option<&'a str>) -> bool {
    selector.matches(label)
}

fn snapshot_new(policies: impl IntoIterator<Item = Arc<Policy>>, protected: Protected) -> Snapshot {
    Snapshot::new(policies, protected)
}
