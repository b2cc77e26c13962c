//! A policy's own rules: their mutations and validations, in CEL.
//!
//! A rule's mutations run on a copy of the Pod, which takes the Pod's place only if all went well: the API server can
//! accept what they wrote, and running the rule again would change nothing.

pub(crate) mod compile;
pub(crate) mod conditions;
mod debug;
mod error;
mod merge;
mod mutation;
mod namespace_reads;
mod operations;
mod reads;
mod summary;
mod token;
mod validation;
mod written;

use json_patch::PatchOperation;
use podusher_api::{PatchType, RuleOperation};
use serde_json::Value;

use self::{conditions::Conditions, error::Error, reads::Reads, summary::summarise, validation::Validation};
use crate::{
    cel::{Budget, Context, DeviceCounter, Globals, Program, Steps},
    model::{
        finding::{Check, Effect, Finding, PolicyInfo},
        review::Change,
        size,
        text::{printable, quoted},
    },
    review::{attributes::Attributes, needs::Needs},
    schema,
    subject::{Subject, defaults},
};

/// Half of what the API server accepts, which leaves the rest to the features.
const MAX_OPERATIONS: usize = 5000;
/// What all rules together may add to a Pod, in memory.
const MAX_ADDED_BYTES: usize = 16 << 20;
const MAX_MESSAGE: usize = 1024;

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) needs: Needs,
    description: Option<String>,
    operations: Option<Vec<RuleOperation>>,
    conditions: Conditions,
    /// What decides whether it applies to a Pod: its conditions, and its policy's. Each validation reads that too.
    premises: Reads,
    variables: Vec<Program>,
    mutations: Vec<Mutation>,
    validations: Vec<Validation>,
}

#[derive(Debug)]
struct Mutation {
    patch_type: PatchType,
    patch: Program,
}

/// What a rule is run with, besides the Pod.
#[derive(Clone, Copy)]
pub(crate) struct Environment<'a> {
    pub(crate) policy: &'a PolicyInfo,
    pub(crate) devices: &'a dyn DeviceCounter,
    pub(crate) params: &'a Value,
    pub(crate) attributes: &'a Attributes<'a>,
    pub(crate) steps: &'a Steps,
}

impl Globals for Environment<'_> {
    fn old_object(&self) -> &Value {
        self.attributes.old_object()
    }

    fn request(&self) -> &Value {
        self.attributes.request_json()
    }

    fn namespace(&self) -> &Value {
        self.attributes.namespace_json()
    }

    fn params(&self) -> &Value {
        self.params
    }

    fn devices(&self) -> &dyn DeviceCounter {
        self.devices
    }
}

impl Rule {
    pub(crate) fn mutates(&self) -> bool {
        !self.mutations.is_empty()
    }

    /// All but its variables.
    fn programs(&self) -> impl Iterator<Item = &Program> {
        let patches = self.mutations.iter().map(|mutation| &mutation.patch);
        let tests = self.validations.iter().map(|validation| &validation.test);
        let messages = self
            .validations
            .iter()
            .filter_map(|validation| validation.message_expression.as_ref());
        self.conditions.programs().chain(patches).chain(tests).chain(messages)
    }

    /// For a Pod's author: its description, or else what its validations say.
    pub(crate) fn explain(&self) -> String {
        if let Some(description) = &self.description {
            return description.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        let changes = self.mutates().then_some("it may change a Pod");
        let checks = self.validations.iter().map(|validation| validation.message.as_str());
        // Without a message of its own, a validation has one that quotes its expression.
        let lines: Vec<_> = changes
            .into_iter()
            .chain(checks.map(|text| text.trim_start_matches("failed expression: ")))
            .collect();
        lines.join("; ")
    }

    pub(crate) fn reads_params(&self) -> bool {
        self.programs().any(|program| program.inputs(&self.variables).params)
    }

    /// Whether what it decides can depend on who asks.
    pub(crate) fn reads_requester(&self) -> bool {
        let patches = self.mutations.iter().map(|mutation| &mutation.patch);
        let tests = self.validations.iter().map(|validation| &validation.test);
        let mut programs = self.variables.iter().chain(patches).chain(tests);
        self.conditions.reads_requester() || programs.any(|program| program.reads_requester)
    }

    /// Runs its mutations. The finding says what they changed, or why they could not be applied.
    pub(crate) fn mutate(&self, subject: &mut Subject<'_>, environment: Environment<'_>) -> Option<Finding> {
        match self.try_to_mutate(subject, environment) {
            Ok(None) => None,
            Ok(Some(summary)) => Some(self.finding(environment.policy, Check::Mutations, Effect::Fill, &summary)),
            Err(error @ Error::Condition(_)) => Some(self.failure(environment.policy, Check::Conditions, &error)),
            Err(error) => Some(self.failure(environment.policy, Check::Mutations, &error)),
        }
    }

    /// Returns a summary of the changes, if there are any.
    fn try_to_mutate(&self, subject: &mut Subject<'_>, environment: Environment<'_>) -> Result<Option<String>, Error> {
        let budget = Budget::new(environment.steps);
        let pod = subject.pod().json();
        let run = |pod: &Value| match environment.attributes.request.change {
            Change::Debug(stored) => {
                debug::change_new_containers(pod, stored, &budget, |pod| self.mutate_once(pod, environment, &budget))
            }
            _ => self.mutate_once(pod, environment, &budget),
        };
        let Some(mut changed) = run(pod)? else {
            return Ok(None);
        };
        // Otherwise the request would fail whatever the failure policy, with an error that does not name the rule.
        schema::check_types(&changed, pod)?;
        written::check(&changed, pod)?;
        if run(&changed)?.is_some() {
            return Err(Error::Unsettled);
        }
        defaults::forget_old_classes(&mut changed, pod);
        token::remove_if_turned_off(&mut changed, pod);

        let difference = json_patch::diff(pod, &changed).0;
        let all_operations = subject.patch().iter().chain(&difference);
        if all_operations.clone().count() > MAX_OPERATIONS {
            return Err(Error::over_limit("5,000 changes to a Pod"));
        }
        if all_operations.map(bytes_added).sum::<usize>() > MAX_ADDED_BYTES {
            return Err(Error::over_limit("16 MiB of changes to a Pod"));
        }
        let summary = summarise(pod, &changed);
        subject.replace(changed, difference);
        Ok(Some(summary))
    }

    /// The Pod as the rule leaves it, if that differs.
    fn mutate_once(
        &self,
        pod: &Value,
        environment: Environment<'_>,
        budget: &Budget<'_>,
    ) -> Result<Option<Value>, Error> {
        let mut context = Context::new(pod, &environment, &self.variables, budget);
        if self.conditions.first_false(&mut context)?.is_some() {
            return Ok(None);
        }
        let mut changed = None;
        for mutation in &self.mutations {
            // Each mutation, and the variables that it reads, sees the result of the one before.
            let current = changed.as_ref().unwrap_or(pod);
            let patch = Context::new(current, &environment, &self.variables, budget)
                .run(&mutation.patch)?
                .to_json(budget)?;
            if let Some(next) = mutation::apply(mutation.patch_type, current, patch, budget)? {
                changed = Some(next);
            }
        }
        Ok(changed.filter(|changed| changed != pod))
    }

    fn finding(&self, policy: &PolicyInfo, check: Check, effect: Effect, text: &str) -> Finding {
        let problem = printable(&format!("rule {}: {text}", quoted(&self.name)), MAX_MESSAGE);
        policy.finding(self.name.clone().into(), check, effect, problem.into())
    }

    fn failure(&self, policy: &PolicyInfo, check: Check, error: &Error) -> Finding {
        policy.failure(
            self.name.clone().into(),
            check,
            &format_args!("rule {}: {error}", quoted(&self.name)),
        )
    }
}

fn bytes_added(operation: &PatchOperation) -> usize {
    let value = match operation {
        PatchOperation::Add(add) => &add.value,
        PatchOperation::Replace(replace) => &replace.value,
        _ => &Value::Null,
    };
    operation.path().as_str().len() + size::bytes(value, size::OBJECT_BYTES)
}
