//! Runs a rule's validations.

use serde_json::Value;

use super::{Environment, MAX_MESSAGE, Rule, conditions::ConditionError, error::Error, reads::Reads};
use crate::{
    cel::{self, Budget, Context, Program},
    model::{
        facts::{Lookup, Missing, Right},
        finding::{Check, Effect, Finding},
        review::Origin,
        text::printable,
    },
    review::attributes::Attributes,
    subject::pod::PodView,
};

#[derive(Debug)]
pub(super) struct Validation {
    pub(super) test: Program,
    pub(super) reads: Reads,
    pub(super) message: String,
    pub(super) message_expression: Option<Program>,
}

/// Why a Pod did not pass one of a rule's checks.
#[derive(PartialEq)]
enum Refusal {
    False { message: String, is_computed: bool },
    Error(Error),
}

impl Refusal {
    /// A Pod's author can bring this about, and it says nothing of the Pod.
    fn is_over_limit(&self) -> bool {
        matches!(
            self,
            Self::Error(
                Error::Expression(cel::Error::OverLimit(_))
                    | Error::Condition(ConditionError {
                        source: cel::Error::OverLimit(_),
                        ..
                    })
            )
        )
    }
}

impl Rule {
    /// A finding for each validation that is false, or that could not be evaluated.
    ///
    /// `stored` gives the Pod as it was, if the rule covered it. `is_lifted` is asked of a validation by its position.
    pub(crate) fn validate<'p>(
        &self,
        pod: PodView<'_>,
        environment: Environment<'_>,
        stored: impl FnOnce() -> Option<PodView<'p>>,
        is_lifted: &dyn Fn(usize) -> bool,
        missing: &mut Missing,
    ) -> Vec<Finding> {
        let attributes = environment.attributes;
        let operation = attributes.request.change.operation();
        let is_changed = |reads: &Reads| reads.are_changed(operation, attributes.old_object(), pod.json());
        let is_only_for_tenants = self.is_only_for_tenants(attributes);
        let mut refusals = self.refusals(pod, environment, |reads| !is_only_for_tenants || is_changed(reads));
        refusals.retain(|(check, _)| !matches!(check, Check::Validation(position) if is_lifted(*position)));
        if refusals.is_empty() || (is_only_for_tenants && is_by_controller(attributes, missing)) {
            return Vec::new();
        }

        // A Pod that is older than the rule must not be frozen by what it has always been.
        let may_excuse = |reads: &Reads| reads.are_of_the_pod() && !is_changed(reads);
        if self.sees_creation()
            && let Some(stored) = stored()
        {
            for (excused, refusal) in self.refusals(stored, environment, may_excuse) {
                if !refusal.is_over_limit() && (excused != Check::Conditions || may_excuse(&self.premises)) {
                    refusals.retain(|(check, _)| *check != excused);
                }
            }
        }
        // A variable that fails, or a budget that is spent, fails every later validation in the same way.
        refusals.dedup_by(|(_, next), (_, previous)| next == previous);

        let mut findings = Vec::new();
        for (check, refusal) in refusals {
            findings.push(match &refusal {
                Refusal::False { message, is_computed } => Finding {
                    may_quote_pod: *is_computed,
                    ..self.finding(environment.policy, check, Effect::Deny, message)
                },
                Refusal::Error(error) => self.failure(environment.policy, check, error),
            });
        }
        findings
    }

    /// Whether all that one of its validations reads stands in a template, so that no controller's addition could count.
    pub(crate) fn reads_only_what_is_in(&self, position: usize, template: &Value) -> bool {
        self.validations[position].reads.are_all_in(template)
    }

    /// Runs the validations whose reads are `wanted`.
    fn refusals(
        &self,
        pod: PodView<'_>,
        environment: Environment<'_>,
        wanted: impl Fn(&Reads) -> bool,
    ) -> Vec<(Check, Refusal)> {
        let budget = Budget::new(environment.steps);
        let mut context = Context::new(pod.json(), &environment, &self.variables, &budget);
        match self.conditions.first_false(&mut context) {
            Ok(None) => {}
            Ok(Some(_)) => return Vec::new(),
            Err(error) => return vec![(Check::Conditions, Refusal::Error(error.into()))],
        }
        let mut refusals = Vec::new();
        for (position, validation) in self.validations.iter().enumerate() {
            if wanted(&validation.reads)
                && let Some(refusal) = validation.run(&mut context)
            {
                refusals.push((Check::Validation(position), refusal));
            }
        }
        refusals
    }
}

/// Whether a ServiceAccount, or another `system:` user, who may patch every Pod sends the request.
fn is_by_controller(attributes: &Attributes<'_>, missing: &mut Missing) -> bool {
    let Origin::Requested(user) = attributes.request.origin else {
        return false;
    };
    user.username.starts_with("system:")
        && matches!(
            attributes.facts.right(user, Right::PatchPods, missing),
            Lookup::Found(())
        )
}

impl Validation {
    fn run<'a>(&'a self, context: &mut Context<'a>) -> Option<Refusal> {
        match context.run(&self.test).and_then(|value| value.truth()) {
            Ok(true) => None,
            Ok(false) => Some(Refusal::False {
                message: self.message(context),
                is_computed: self.message_expression.is_some(),
            }),
            Err(error) => Some(Refusal::Error(error.into())),
        }
    }

    fn message<'a>(&'a self, context: &mut Context<'a>) -> String {
        if let Some(expression) = &self.message_expression
            && let Ok(value) = context.run(expression)
            && let Some(message) = value.as_str().map(str::trim)
            && !message.is_empty()
        {
            return printable(message, MAX_MESSAGE);
        }
        printable(&self.message, MAX_MESSAGE)
    }
}
