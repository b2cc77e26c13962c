//! Compiles the expressions of one policy, and names each that is wrong by its field.

use std::{collections::BTreeSet, fmt};

use podusher_api::{self as api, PatchType};
use serde_json::Value;

use super::{
    Mutation, Rule, Validation,
    conditions::{Condition, Conditions},
    reads::Reads,
};
use crate::{
    cel::{
        Budget, Checker, Constants, Extent, Field, Mistake, ObjectReader, PatternSizes, Program, Purpose, Step, Steps,
    },
    model::{
        problem::{Problem, Problems},
        text::{printable, quoted},
    },
    review::needs::Needs,
    schema,
};

/// Bounds the time that compiling one policy takes.
const MAX_SOURCE_BYTES: usize = 128 << 10;
/// How many type errors are kept, and how many type warnings.
const MAX_MISTAKES: usize = 32;
/// About what it takes to hold one field that a validation reads.
const BYTES_PER_FIELD: usize = 300;

/// What all of a policy's expressions have in common.
#[derive(Debug, Default)]
pub(crate) struct Totals {
    source_bytes: usize,
    /// About how much memory the programs take.
    pub(crate) program_bytes: usize,
    pub(crate) patterns: PatternSizes,
    pub(crate) reads_namespace: bool,
    /// Whether any can reach a Pod's `managedFields`, which take as long to parse as all the rest.
    pub(crate) reads_managed_fields: bool,
    pub(crate) functions: BTreeSet<&'static str>,
    pub(crate) type_errors: Vec<Problem>,
    pub(crate) type_warnings: Vec<Problem>,
}

impl Totals {
    pub(crate) fn mistakes(&self) -> impl Iterator<Item = &Problem> {
        self.type_errors.iter().chain(&self.type_warnings)
    }
}

pub(crate) struct Compiler<'a> {
    problems: &'a mut Problems,
    totals: &'a mut Totals,
    params: &'a Value,
    /// The parameters that no exemption can set.
    fixed_params: &'a Value,
    steps: &'a Steps,
    /// The rule that is being compiled, which each message names.
    rule: Option<&'a str>,
    /// What decides whether the policy applies to a Pod.
    premises: Reads,
}

impl<'a> Compiler<'a> {
    /// `steps` are for working out constants.
    pub(crate) fn new(
        totals: &'a mut Totals,
        problems: &'a mut Problems,
        [params, fixed_params]: [&'a Value; 2],
        steps: &'a Steps,
    ) -> Self {
        Self {
            problems,
            totals,
            params,
            fixed_params,
            steps,
            rule: None,
            premises: Reads::default(),
        }
    }

    fn constants(&self) -> Constants<'a> {
        Constants {
            params: self.params,
            object: schema::POD,
            request: schema::REQUEST,
            namespace: schema::NAMESPACE,
        }
    }

    pub(crate) fn policy_conditions(&mut self, sources: &[api::NamedExpression]) -> Conditions {
        let constants = self.constants();
        let budget = Budget::new(self.steps);
        let known = self.problems.count();
        let conditions = self.conditions(sources, "spec.match", &[]);
        if self.problems.count() == known {
            let mut checker = Checker::new(&[], &constants, &budget);
            self.check_conditions(&mut checker, &conditions, sources, "spec.match");
            let mut reader = ObjectReader::new(schema::POD, &[], self.fixed_params);
            for program in conditions.programs() {
                for field in self.fields_of(program, &mut reader) {
                    self.premises.add_field(&field);
                }
            }
        }
        conditions
    }

    /// Notes a label that can bring a Pod under the policy, or take it out of an exemption.
    pub(crate) fn note_selecting_label(&mut self, key: &str) {
        self.premises.add_field(&Field {
            path: ["metadata", "labels", key].map(|key| Step::Key(key.into())).into(),
            extent: Extent::Whole,
        });
    }

    /// `variables` names those that the conditions may read.
    fn conditions(&mut self, sources: &[api::NamedExpression], path: &str, variables: &[&str]) -> Conditions {
        let mut conditions = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let field = format!("{path}.matchConditions[{index}].expression");
            if let Some(test) = self.program(&field, &source.expression, variables) {
                conditions.push(Condition {
                    name: source.name.clone(),
                    test,
                });
            }
        }
        Conditions(conditions)
    }

    /// A rule that has problems lacks the parts that have them. Its policy is never evaluated.
    pub(crate) fn rule(&mut self, source: &'a api::Rule, path: &str) -> Rule {
        self.rule = Some(&source.name);
        let known = self.problems.count();
        if source.mutations.is_empty() && source.validations.is_empty() {
            self.complain(path, &"has neither mutations nor validations");
        }
        let names: Vec<_> = source.variables.iter().map(|variable| variable.name.as_str()).collect();
        let mut rule = Rule {
            name: source.name.clone(),
            needs: Needs::default(),
            operations: source.operations.clone(),
            conditions: self.conditions(&source.match_conditions, path, &names),
            description: source.description.clone(),
            premises: self.premises.clone(),
            variables: Vec::new(),
            mutations: Vec::new(),
            validations: Vec::new(),
        };
        for (index, variable) in source.variables.iter().enumerate() {
            let field = format!("{path}.variables[{index}].expression");
            rule.variables
                .extend(self.program(&field, &variable.expression, &names[..index]));
        }
        for (index, mutation) in source.mutations.iter().enumerate() {
            rule.mutations
                .extend(self.mutation(mutation, &format!("{path}.mutations[{index}]"), &names));
        }
        for (index, validation) in source.validations.iter().enumerate() {
            rule.validations
                .extend(self.validation(validation, &format!("{path}.validations[{index}]"), &names));
        }
        if self.problems.count() == known {
            self.check_rule(&rule, source, path);
            self.note_reads(&mut rule);
        }
        rule.needs = rule.work_out_needs();
        if rule.mutates() && !rule.needs.mutates() {
            let message = "its mutations never run, as it has neither Create nor Debug";
            self.problems.warn(&format!("{path}.operations"), message);
        }
        rule
    }

    fn mutation(&mut self, source: &api::Mutation, path: &str, variables: &[&str]) -> Option<Mutation> {
        let Some((field, expression)) = patch_of(source) else {
            self.problems.add(
                path,
                "needs the one of applyConfiguration and jsonPatch that patchType names",
            );
            return None;
        };
        let patch = self.program(&format!("{path}.{field}.expression"), expression, variables)?;
        Some(Mutation {
            patch_type: source.patch_type,
            patch,
        })
    }

    fn validation(&mut self, source: &api::Validation, path: &str, variables: &[&str]) -> Option<Validation> {
        let message_expression = match &source.message_expression {
            Some(expression) => self.program(&format!("{path}.messageExpression"), expression, variables),
            None => None,
        };
        let test = self.program(&format!("{path}.expression"), &source.expression, variables)?;
        let mut message = source.message.as_deref().unwrap_or_default().trim().to_owned();
        if message.is_empty() {
            let words: Vec<_> = source.expression.split_whitespace().collect();
            message = format!("failed expression: {}", words.join(" "));
        }
        Some(Validation {
            test,
            reads: Reads::default(),
            message,
            message_expression,
        })
    }

    fn program(&mut self, field: &str, source: &str, variables: &[&str]) -> Option<Program> {
        self.totals.source_bytes += source.len();
        if self.totals.source_bytes > MAX_SOURCE_BYTES {
            self.complain(
                field,
                &format_args!("the policy has over {} KiB of CEL; split it", MAX_SOURCE_BYTES >> 10),
            );
            return None;
        }
        match Program::compile(source, variables, &mut self.totals.patterns) {
            Ok(program) => {
                self.totals.reads_namespace |= program.reads_namespace;
                self.totals.functions.extend(&program.functions);
                self.totals.program_bytes += program.bytes;
                Some(program)
            }
            Err(error) => {
                self.complain(field, &error);
                None
            }
        }
    }

    fn note_reads(&mut self, rule: &mut Rule) {
        let mut reader = ObjectReader::new(schema::POD, &rule.variables, self.fixed_params);
        for program in rule.programs() {
            self.fields_of(program, &mut reader);
        }
        let mut add = |reads: &mut Reads, program: &Program| {
            reads.inputs |= program.inputs(&rule.variables);
            for field in reader.fields(program) {
                reads.add_field(&field);
            }
        };
        for program in rule.conditions.programs() {
            add(&mut rule.premises, program);
        }
        for validation in &mut rule.validations {
            validation.reads = rule.premises.clone();
            add(&mut validation.reads, &validation.test);
            self.totals.program_bytes += BYTES_PER_FIELD * validation.reads.count_fields();
        }
    }

    fn fields_of(&mut self, program: &Program, reader: &mut ObjectReader<'_>) -> BTreeSet<Field> {
        let fields = reader.fields(program);
        self.totals.reads_managed_fields |= fields.iter().any(|field| field.reaches(&["metadata", "managedFields"]));
        fields
    }

    /// Every part of the rule must have compiled, so that it lines up with its source.
    fn check_rule(&mut self, rule: &Rule, source: &api::Rule, path: &str) {
        let constants = self.constants();
        let budget = Budget::new(self.steps);
        let mut checker = Checker::new(&rule.variables, &constants, &budget);
        self.check_conditions(&mut checker, &rule.conditions, &source.match_conditions, path);
        for (index, mutation) in rule.mutations.iter().enumerate() {
            let (field, expression) = patch_of(&source.mutations[index]).unwrap_or_default();
            let purpose = match mutation.patch_type {
                PatchType::ApplyConfiguration => Purpose::ApplyConfiguration,
                PatchType::JsonPatch => Purpose::JsonPatch,
            };
            let mistakes = checker.check(&mutation.patch, purpose);
            self.note(
                &format!("{path}.mutations[{index}].{field}.expression"),
                expression,
                &mistakes,
            );
        }
        for (index, validation) in rule.validations.iter().enumerate() {
            let source = &source.validations[index];
            let mistakes = checker.check(&validation.test, Purpose::Validation);
            self.note(
                &format!("{path}.validations[{index}].expression"),
                &source.expression,
                &mistakes,
            );
            if let (Some(program), Some(expression)) = (&validation.message_expression, &source.message_expression) {
                let mistakes = checker.check(program, Purpose::Message);
                self.note(
                    &format!("{path}.validations[{index}].messageExpression"),
                    expression,
                    &mistakes,
                );
            }
        }
        for (index, mistakes) in checker.finish().iter().enumerate() {
            let expression = &source.variables[index].expression;
            self.note(&format!("{path}.variables[{index}].expression"), expression, mistakes);
        }
    }

    fn check_conditions<'c>(
        &mut self,
        checker: &mut Checker<'c>,
        conditions: &'c Conditions,
        sources: &[api::NamedExpression],
        path: &str,
    ) {
        for (index, condition) in conditions.0.iter().enumerate() {
            let mistakes = checker.check(&condition.test, Purpose::Condition);
            self.note(
                &format!("{path}.matchConditions[{index}].expression"),
                &sources[index].expression,
                &mistakes,
            );
        }
    }

    fn note(&mut self, field: &str, source: &str, mistakes: &[Mistake]) {
        for mistake in mistakes {
            let message = printable(&self.in_rule(&mistake.describe(source)), Problems::MAX_MESSAGE);
            let list = if mistake.is_fatal {
                &mut self.totals.type_errors
            } else {
                &mut self.totals.type_warnings
            };
            if list.len() < MAX_MISTAKES {
                list.push(Problem {
                    field: field.to_owned(),
                    message,
                });
            }
        }
    }

    fn complain(&mut self, field: &str, message: &dyn fmt::Display) {
        self.problems.add(field, self.in_rule(message));
    }

    fn in_rule(&self, message: &dyn fmt::Display) -> String {
        match self.rule {
            Some(name) => format!("rule {}: {message}", quoted(name)),
            None => message.to_string(),
        }
    }
}

/// The field that holds a mutation's expression, and the expression.
fn patch_of(source: &api::Mutation) -> Option<(&'static str, &str)> {
    match (source.patch_type, &source.apply_configuration, &source.json_patch) {
        (PatchType::ApplyConfiguration, Some(patch), None) => Some(("applyConfiguration", &patch.expression)),
        (PatchType::JsonPatch, None, Some(patch)) => Some(("jsonPatch", &patch.expression)),
        _ => None,
    }
}
