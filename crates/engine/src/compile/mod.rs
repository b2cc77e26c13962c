//! Turns a policy's JSON into a [`Policy`], and names everything that is wrong with it.

mod schema;

use std::fmt;

use podusher_api::{AdmissionPolicySpec, Match};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use self::schema::NotUnderstood;
pub use self::schema::unknown_fields;
use crate::{
    Policy, Selector,
    exemption::Exemption,
    features::{self, Settings},
    names, printable,
    rules::{Compiler, Conditions},
    size,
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

/// The first problems of a policy, and a count of them all.
#[derive(Default)]
pub(crate) struct Problems {
    kept: Vec<Problem>,
    count: usize,
}

impl Problems {
    const MAX_KEPT: usize = 100;

    pub(crate) fn add(&mut self, field: &str, message: impl AsRef<str>) {
        self.count += 1;
        if self.kept.len() < Self::MAX_KEPT {
            self.kept.push(Problem {
                field: printable(field, 200),
                message: printable(message.as_ref(), 400),
            });
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.count
    }
}

impl Policy {
    /// Compiles a policy from its name and `spec`.
    ///
    /// During an upgrade a policy can hold keys that this version has never heard of. They are no problem: what is
    /// known is enforced, and [`Policy::unknown_keys`] names the rest.
    pub fn compile(name: &str, spec: &Value) -> Self {
        let mut problems = Problems::default();
        if !names::is_dns_subdomain(name) {
            problems.add(
                "metadata.name",
                "must be a DNS subdomain: lower-case letters, digits, - and .",
            );
        }
        let unknown_keys = unknown_fields(spec).into_iter().map(|problem| problem.field).collect();
        let not_understood = NotUnderstood::find(spec);
        // What is compiled holds most text twice: as it was written, and in the form that is matched.
        let spec_bytes = 2 * size::bytes(spec, 0);
        let spec = schema::check(spec, &mut problems);
        let within_schema = problems.len() == 0;
        let whole = within_schema
            .then(|| serde_path_to_error::deserialize(&spec))
            .and_then(|decoded| {
                decoded
                    .map_err(|error| problems.add(&format!("spec.{}", error.path()), error.inner().to_string()))
                    .ok()
            });
        let readable_match = Option::<Match>::deserialize(&spec["match"]).is_ok();
        let spec = whole.unwrap_or_else(|| salvage(&spec));

        let matches = spec.matches.unwrap_or_default();
        let namespaces = Selector::compile(
            matches.namespace_selector.as_ref(),
            "spec.match.namespaceSelector",
            &mut problems,
        );
        let pods = Selector::compile(matches.pod_selector.as_ref(), "spec.match.podSelector", &mut problems);
        let settings = Settings::compile(spec.features.unwrap_or_default(), &mut problems);

        let mut compiler = Compiler::new(&mut problems);
        let conditions = Conditions::compile(&mut compiler, &matches.match_conditions, "spec.match", &[]);
        let mut rules = Vec::new();
        for (index, rule) in spec.rules.iter().enumerate() {
            if !not_understood.rules.contains(&index) {
                rules.push(compiler.rule(rule, &format!("spec.rules[{index}]")));
            }
        }
        let Compiler {
            reads_namespace: rules_read_namespace,
            mut patterns,
            program_bytes,
            ..
        } = compiler;
        settings.patterns().for_each(|pattern| patterns.add(pattern));

        let mut liftable: Vec<_> = features::ALL.iter().map(|feature| feature.name).collect();
        liftable.extend(not_understood.features.iter().map(String::as_str));
        liftable.extend(spec.rules.iter().map(|rule| rule.name.as_str()));
        let mut exemptions = Vec::new();
        for (index, exemption) in spec.exemptions.into_iter().enumerate() {
            if !not_understood.exemptions.contains(&index) {
                let path = format!("spec.exemptions[{index}]");
                exemptions.extend(Exemption::compile(exemption, &liftable, &path, &mut problems));
            }
        }
        let problem_bytes: usize = problems
            .kept
            .iter()
            .map(|problem| problem.field.len() + problem.message.len())
            .sum();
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
            exemptions,
            problems: problems.kept,
            unknown_keys,
            steps_to_compile_patterns: patterns.steps_to_compile(),
            bytes: size_of::<Self>() + spec_bytes + program_bytes + problem_bytes,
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
