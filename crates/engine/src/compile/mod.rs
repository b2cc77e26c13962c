//! Turns a policy's JSON into a [`Policy`], and names everything that is wrong with it.

mod regex;
mod schema;

use std::fmt;

use podusher_api::{AdmissionPolicySpec, Match};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use self::regex::{regex_error, shared_regex};
pub use self::schema::unknown_fields;
use crate::{
    Policy, Selector,
    exemption::Exemption,
    features::{self, Settings},
    names, printable,
    rules::{Compiler, Conditions},
};

/// Something wrong with a policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The field, such as `spec.exemptions[0].from`.
    pub field: String,
    /// What is wrong with it.
    pub message: String,
}

impl Problem {
    /// One line for the first few problems, and a count of the rest.
    pub fn summary(problems: &[Self]) -> String {
        const SHOWN: usize = 8;
        let mut parts: Vec<_> = problems.iter().take(SHOWN).map(Self::to_string).collect();
        if problems.len() > SHOWN {
            parts.push(format!("and {} more", problems.len() - SHOWN));
        }
        parts.join("; ")
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.field, self.message)
    }
}

#[derive(Default)]
pub(crate) struct Problems(Vec<Problem>);

impl Problems {
    pub(crate) fn add(&mut self, field: &str, message: impl AsRef<str>) {
        self.0.push(Problem { field: printable(field, 200), message: printable(message.as_ref(), 400) });
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Policy {
    /// Compiles a policy from its name and `spec`.
    ///
    /// Unknown fields are passed over, because during an upgrade the API server fills in defaults that an older
    /// replica has never heard of. [`unknown_fields`] finds them.
    pub fn compile(name: &str, spec: &Value) -> Self {
        let mut problems = Problems::default();
        if !names::is_dns_subdomain(name) {
            problems.add("metadata.name", "must be a DNS subdomain: lower-case letters, digits, - and .");
        }
        let spec = schema::check(spec, &mut problems);
        let within_schema = problems.len() == 0;
        let whole = within_schema.then(|| serde_path_to_error::deserialize(&spec)).and_then(|decoded| {
            decoded.map_err(|error| problems.add(&format!("spec.{}", error.path()), error.inner().to_string())).ok()
        });
        let readable_match = Option::<Match>::deserialize(&spec["match"]).is_ok();
        let spec = whole.unwrap_or_else(|| salvage(&spec));

        let matches = spec.matches.unwrap_or_default();
        let namespaces =
            Selector::compile(matches.namespace_selector.as_ref(), "spec.match.namespaceSelector", &mut problems);
        let pods = Selector::compile(matches.pod_selector.as_ref(), "spec.match.podSelector", &mut problems);
        let settings = Settings::compile(spec.features.unwrap_or_default(), &mut problems);

        let mut compiler = Compiler::new(&mut problems);
        let conditions = Conditions::compile(&mut compiler, &matches.match_conditions, "spec.match", &[]);
        let rules: Vec<_> = spec
            .rules
            .iter()
            .enumerate()
            .map(|(index, rule)| compiler.rule(rule, &format!("spec.rules[{index}]")))
            .collect();
        let rules_read_namespace = compiler.reads_namespace;

        let liftable: Vec<_> = features::ALL
            .iter()
            .map(|feature| feature.name)
            .chain(spec.rules.iter().map(|rule| rule.name.as_str()))
            .collect();
        let exemptions = spec.exemptions.into_iter().enumerate().filter_map(|(index, exemption)| {
            Exemption::compile(exemption, &liftable, &format!("spec.exemptions[{index}]"), &mut problems)
        });
        Self {
            name: name.into(),
            mode: spec.mode,
            priority: spec.priority,
            on_failure: spec.failure_policy,
            selectors: namespaces.zip(pods).filter(|_| readable_match),
            conditions,
            settings,
            rules,
            rules_read_namespace,
            exemptions: exemptions.collect(),
            problems: problems.0,
        }
    }
}

/// As much of a malformed spec as tells which Pods it matches and what should become of them.
fn salvage(spec: &Value) -> AdmissionPolicySpec {
    fn read<T: DeserializeOwned + Default>(value: &Value) -> T {
        T::deserialize(value).unwrap_or_default()
    }
    AdmissionPolicySpec {
        mode: read(&spec["mode"]),
        failure_policy: read(&spec["failurePolicy"]),
        matches: read(&spec["match"]),
        ..AdmissionPolicySpec::default()
    }
}
