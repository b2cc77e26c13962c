//! Compiles the expressions of one policy, and names each that is wrong by its field.

use std::{collections::BTreeSet, fmt};

use podusher_api::{self as api, PatchType};

use super::{
    Mutation, Rule, Validation,
    conditions::{Condition, Conditions},
};
use crate::{
    cel::{PatternSizes, Program},
    model::{problem::Problems, text::quoted},
};

/// Bounds the time that compiling one policy takes.
const MAX_SOURCE_BYTES: usize = 128 << 10;

/// What all of a policy's expressions have in common.
#[derive(Debug, Default)]
pub(crate) struct Totals {
    source_bytes: usize,
    /// About how much memory the programs take.
    pub(crate) program_bytes: usize,
    pub(crate) patterns: PatternSizes,
    pub(crate) reads_namespace: bool,
    pub(crate) newer_functions: BTreeSet<&'static str>,
}

pub(crate) struct Compiler<'a> {
    problems: &'a mut Problems,
    totals: &'a mut Totals,
    /// The rule that is being compiled, which each message names.
    rule: Option<&'a str>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(totals: &'a mut Totals, problems: &'a mut Problems) -> Self {
        Self {
            problems,
            totals,
            rule: None,
        }
    }

    /// `variables` names those that the conditions may read.
    pub(crate) fn conditions(
        &mut self,
        sources: &[api::NamedExpression],
        path: &str,
        variables: &[&str],
    ) -> Conditions {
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
        if source.mutations.is_empty() && source.validations.is_empty() {
            self.complain(path, &"has neither mutations nor validations");
        }
        let names: Vec<_> = source.variables.iter().map(|variable| variable.name.as_str()).collect();
        let mut rule = Rule {
            name: source.name.clone(),
            conditions: self.conditions(&source.match_conditions, path, &names),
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
        rule
    }

    fn mutation(&mut self, source: &api::Mutation, path: &str, variables: &[&str]) -> Option<Mutation> {
        let (field, patch) = match (source.patch_type, &source.apply_configuration, &source.json_patch) {
            (PatchType::ApplyConfiguration, Some(patch), None) => ("applyConfiguration", patch),
            (PatchType::JsonPatch, None, Some(patch)) => ("jsonPatch", patch),
            _ => {
                self.problems.add(
                    path,
                    "needs the one of applyConfiguration and jsonPatch that patchType names",
                );
                return None;
            }
        };
        let patch = self.program(&format!("{path}.{field}.expression"), &patch.expression, variables)?;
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
                self.totals.newer_functions.extend(&program.newer_functions);
                self.totals.program_bytes += program.bytes;
                Some(program)
            }
            Err(error) => {
                self.complain(field, &error);
                None
            }
        }
    }

    fn complain(&mut self, field: &str, message: &dyn fmt::Display) {
        match self.rule {
            Some(name) => self
                .problems
                .add(field, format_args!("rule {}: {message}", quoted(name))),
            None => self.problems.add(field, message),
        }
    }
}
