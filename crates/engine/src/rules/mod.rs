//! A policy's own rules: compiling them, and running their mutations and validations.

mod conditions;
mod merge;
mod mutation;
mod types;

use podusher_api::{self as api, PatchType};
use serde_json::Value;

pub(crate) use self::conditions::Conditions;
pub use self::merge::list_keys;
use crate::{
    cel::{Budget, Context, Error, PatternSizes, Program, Steps},
    compile::Problems,
    matching::Scene,
    printable, quoted,
};

/// Bounds the time that compiling one policy takes.
const MAX_SOURCE_BYTES: usize = 128 << 10;

/// Compiles the expressions of one policy.
pub(crate) struct Compiler<'a> {
    problems: &'a mut Problems,
    source_bytes: usize,
    /// Starts each message, as in `rule "a": `.
    owner: String,
    pub(crate) reads_namespace: bool,
    pub(crate) patterns: PatternSizes,
    /// About how much memory the programs take.
    pub(crate) program_bytes: usize,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(problems: &'a mut Problems) -> Self {
        Self {
            problems,
            source_bytes: 0,
            owner: String::new(),
            reads_namespace: false,
            patterns: PatternSizes::default(),
            program_bytes: 0,
        }
    }

    fn program(&mut self, field: &str, source: &str, variables: &[&str]) -> Option<Program> {
        self.source_bytes += source.len();
        let compiled = match self.source_bytes {
            ..=MAX_SOURCE_BYTES => {
                Program::compile(source, variables, &mut self.patterns).map_err(|error| error.to_string())
            }
            _ => Err(format!(
                "the policy has over {} KiB of CEL; split it",
                MAX_SOURCE_BYTES >> 10
            )),
        };
        let program = compiled
            .map_err(|reason| self.problems.add(field, format!("{}{reason}", self.owner)))
            .ok()?;
        self.reads_namespace |= program.reads_namespace;
        self.program_bytes += program.bytes;
        Some(program)
    }

    pub(crate) fn rule(&mut self, source: &api::Rule, path: &str) -> Rule {
        self.owner = format!("rule {}: ", quoted(&source.name));
        if source.mutations.is_empty() && source.validations.is_empty() {
            self.problems
                .add(path, format!("{}has neither mutations nor validations", self.owner));
        }
        let names: Vec<_> = source.variables.iter().map(|variable| variable.name.as_str()).collect();
        let mut rule = Rule {
            name: source.name.clone(),
            conditions: Conditions::compile(self, &source.match_conditions, path, &names),
            variables: Vec::new(),
            mutations: Vec::new(),
            validations: Vec::new(),
        };
        for (index, variable) in source.variables.iter().enumerate() {
            rule.variables.extend(self.program(
                &format!("{path}.variables[{index}].expression"),
                &variable.expression,
                &names[..index],
            ));
        }
        for (index, mutation) in source.mutations.iter().enumerate() {
            let path = format!("{path}.mutations[{index}]");
            let (field, patch) = match (mutation.patch_type, &mutation.apply_configuration, &mutation.json_patch) {
                (PatchType::ApplyConfiguration, Some(patch), None) => ("applyConfiguration", patch),
                (PatchType::JsonPatch, None, Some(patch)) => ("jsonPatch", patch),
                _ => {
                    self.problems.add(
                        &path,
                        "needs the one of applyConfiguration and jsonPatch that patchType names",
                    );
                    continue;
                }
            };
            rule.mutations.extend(
                self.program(&format!("{path}.{field}.expression"), &patch.expression, &names)
                    .map(|program| (mutation.patch_type, program)),
            );
        }
        for (index, validation) in source.validations.iter().enumerate() {
            let mut compile =
                |field, source: &str| self.program(&format!("{path}.validations[{index}].{field}"), source, &names);
            let worded = validation
                .message_expression
                .as_deref()
                .and_then(|source| compile("messageExpression", source));
            let one_line = || {
                format!(
                    "failed expression: {}",
                    validation.expression.split_whitespace().collect::<Vec<_>>().join(" ")
                )
            };
            let message = validation
                .message
                .as_deref()
                .map(str::trim)
                .filter(|message| !message.is_empty())
                .map_or_else(one_line, str::to_owned);
            rule.validations
                .extend(compile("expression", &validation.expression).map(|test| Validation { test, message, worded }));
        }
        rule
    }
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) name: String,
    conditions: Conditions,
    variables: Vec<Program>,
    mutations: Vec<(PatchType, Program)>,
    validations: Vec<Validation>,
}

#[derive(Debug)]
struct Validation {
    test: Program,
    message: String,
    worded: Option<Program>,
}

impl Rule {
    pub(crate) fn mutates(&self) -> bool {
        !self.mutations.is_empty()
    }

    pub(crate) fn validates(&self) -> bool {
        !self.validations.is_empty()
    }

    /// The Pod as the rule leaves it, if that differs.
    pub(crate) fn mutate(&self, scene: &Scene<'_>, pod: &Value, steps: &Steps) -> Result<Option<Value>, Error> {
        let budget = Budget::new(steps);
        let Some(changed) = self.mutate_once(scene, pod, &budget)? else {
            return Ok(None);
        };
        types::check(&changed)?;
        if self.mutate_once(scene, &changed, &budget)?.is_some() {
            let advice = "it changes its own output, and the API server may call twice; add a matchCondition that is false once it has run";
            return Err(advice.into());
        }
        Ok(Some(changed))
    }

    fn mutate_once(&self, scene: &Scene<'_>, pod: &Value, budget: &Budget<'_>) -> Result<Option<Value>, Error> {
        if self
            .conditions
            .first_false(&mut Context::new(pod, scene, &self.variables, budget))?
            .is_some()
        {
            return Ok(None);
        }
        let mut changed: Option<Value> = None;
        for (kind, program) in &self.mutations {
            let current = changed.as_ref().unwrap_or(pod);
            let patch = Context::new(current, scene, &self.variables, budget)
                .run(program)?
                .to_json(budget)?;
            changed = mutation::apply(*kind, current, patch, budget)?.or(changed);
        }
        Ok(changed.filter(|changed| changed != pod))
    }

    /// The message of each validation that fails, or why it could not be evaluated.
    pub(crate) fn validate(&self, scene: &Scene<'_>, pod: &Value, steps: &Steps) -> Vec<Result<String, Error>> {
        let budget = Budget::new(steps);
        let mut context = Context::new(pod, scene, &self.variables, &budget);
        match self.conditions.first_false(&mut context) {
            Ok(Some(_)) => return Vec::new(),
            Ok(None) => {}
            Err(error) => return vec![Err(error)],
        }
        let mut outcomes = Vec::new();
        for validation in &self.validations {
            match context.run(&validation.test).and_then(|value| value.truth()) {
                Ok(true) => {}
                Ok(false) => outcomes.push(Ok(
                    match validation.worded.as_ref().map(|program| context.run(program)) {
                        Some(Ok(ref value))
                            if let Some(text) = value.as_str()
                                && !text.trim().is_empty() =>
                        {
                            printable(text.trim(), 1024)
                        }
                        _ => printable(&validation.message, 1024),
                    },
                )),
                Err(error) => outcomes.push(Err(error)),
            }
        }
        outcomes.dedup();
        outcomes
    }
}
