//! Evaluates a compiled expression.
//!
//! The evaluator walks the tree, left to right. Each node costs one step before anything else is done, and whatever
//! reads or builds more than a fixed amount charges for that as well. An error ends the evaluation, unless `||`,
//! `&&`, `all` or `exists` finds another operand that decides. Recursion is safe because compilation bounds the depth
//! of the tree, and [`Context::eval`] that of each value.
//!
//! There are three kinds of variable:
//!
//! - `object` and the other [`Globals`] are borrowed JSON.
//! - A rule's `variables` are programs. Each is evaluated at most once in a [`Context`], and only if an expression
//!   names it. Its error is kept, and counts only where it is read.
//! - The variables of comprehensions are on a stack, at positions that were fixed at compilation.

mod access;
mod comprehension;
mod logic;
mod origin;

use std::rc::Rc;

use serde_json::Value;

use self::logic::Junction;
use super::{
    ast::{
        Expr, FallbackMethod, Global, Kind, ListItem, Literal, LogicalOperator, MapEntry, Operator, Presence, Program,
        VariableSet,
    },
    budget::Budget,
    error::Error,
    library::{self, overload::DeviceCounter},
    value::{COLLECTION_OVERHEAD_BYTES, ListBuilder, MapBuilder, Val},
};

/// The variables that every expression has, besides `object`. Each is built only if it is read.
pub trait Globals {
    /// `oldObject`.
    fn old_object(&self) -> &Value;
    /// `request`.
    fn request(&self) -> &Value;
    /// `namespaceObject`.
    fn namespace(&self) -> &Value;
    /// `params`.
    fn params(&self) -> &Value;
    /// What `accelerators()` asks.
    fn devices(&self) -> &dyn DeviceCounter;
}

/// One Pod, and the variables evaluated for it so far.
pub struct Context<'a> {
    object: &'a Value,
    globals: &'a dyn Globals,
    budget: &'a Budget<'a>,
    /// The programs of the rule's variables.
    definitions: &'a [Program],
    /// The result of each definition, once it has been needed.
    variables: Vec<Option<Result<Val<'a>, Error>>>,
    /// The variables of the comprehensions that are running, outermost first.
    locals: Vec<Val<'a>>,
}

impl<'a> Context<'a> {
    /// For one object, and the variables of one rule.
    pub fn new(
        object: &'a Value,
        globals: &'a dyn Globals,
        definitions: &'a [Program],
        budget: &'a Budget<'a>,
    ) -> Self {
        Self {
            object,
            globals,
            budget,
            definitions,
            variables: vec![None; definitions.len()],
            locals: Vec::new(),
        }
    }

    /// Evaluates an expression.
    pub fn run(&mut self, program: &'a Program) -> Result<Val<'a>, Error> {
        self.evaluate_variables(program.variables);
        self.eval(&program.root)
    }

    /// Evaluates a part of a program that reads `variables`, and none of the `outer_locals` around it.
    pub(crate) fn run_part(
        &mut self,
        part: &'a Expr,
        variables: VariableSet,
        outer_locals: usize,
    ) -> Result<Val<'a>, Error> {
        self.evaluate_variables(variables);
        self.locals.resize(outer_locals, Val::Null);
        let result = self.eval(part);
        self.locals.clear();
        result
    }

    /// Variables are evaluated first and in order, so that a chain of them does not deepen the stack.
    fn evaluate_variables(&mut self, named: VariableSet) {
        let needed = named.with_dependencies(self.definitions);
        for (index, definition) in self.definitions.iter().enumerate() {
            if needed.contains(index) && self.variables[index].is_none() {
                self.variables[index] = Some(self.eval(&definition.root));
            }
        }
    }

    fn eval(&mut self, expr: &'a Expr) -> Result<Val<'a>, Error> {
        self.budget.step(1)?;
        let result = match &expr.kind {
            Kind::Literal(literal) => self.literal(literal),
            Kind::Global(global) => Ok(self.global(*global)),
            Kind::Variable(index) => self.variable(*index),
            Kind::Local(position) => Ok(self.locals[*position].clone()),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) | Kind::Patch(entries) => self.map(entries),
            Kind::Select {
                operand,
                field,
                presence,
            } => self.select(operand, field, *presence),
            Kind::Index { operand, key, presence } => self.index(operand, key, *presence),
            Kind::Has { operand, field } => self.has(operand, field),
            Kind::Unary { operator, operand } => self.unary(*operator, operand),
            Kind::Binary { operator, left, right } => self.binary(*operator, left, right),
            Kind::Logical { operator, left, right } => self.logical(*operator, left, right),
            Kind::Conditional {
                condition,
                if_true,
                if_false,
            } => self.conditional(condition, if_true, if_false),
            Kind::Fallback {
                method,
                optional,
                fallback,
            } => self.fallback(*method, optional, fallback),
            Kind::Comprehension(comprehension) => self.comprehension(comprehension),
            Kind::Call { function, arguments } => {
                let values = self.arguments(arguments)?;
                let result = library::call(*function, &values, self.budget, self.globals.devices());
                result.map_err(|error| match arguments.first() {
                    Some(argument) => origin::explain(error, argument, &values[0]),
                    None => error,
                })
            }
            Kind::Search {
                function,
                pattern,
                arguments,
            } => {
                let arguments = self.arguments(arguments)?;
                library::regex::search(*function, pattern, &arguments, self.budget)
            }
        };
        result?.within_depth()
    }

    fn literal(&self, literal: &'a Literal) -> Result<Val<'a>, Error> {
        Ok(match literal {
            Literal::Null => Val::Null,
            Literal::Bool(truth) => Val::Bool(*truth),
            Literal::Int(number) => Val::Int(*number),
            Literal::Uint(number) => Val::Uint(*number),
            Literal::Double(number) => Val::Double(*number),
            Literal::String(text) => Val::from(&**text),
            Literal::Bytes(bytes) => Val::bytes(bytes, self.budget)?,
            Literal::Type(name) => Val::Type(*name),
        })
    }

    fn global(&self, global: Global) -> Val<'a> {
        Val::from(match global {
            Global::Object => self.object,
            Global::OldObject => self.globals.old_object(),
            Global::Request => self.globals.request(),
            Global::Namespace => self.globals.namespace(),
            Global::Params => self.globals.params(),
        })
    }

    fn variable(&self, index: usize) -> Result<Val<'a>, Error> {
        match self.variables.get(index) {
            Some(Some(result)) => result.clone(),
            _ => Err(Error::UndefinedVariable),
        }
    }

    fn list(&mut self, items: &'a [ListItem]) -> Result<Val<'a>, Error> {
        let mut list = ListBuilder::new(self.budget)?;
        for item in items {
            list.push_if_present(self.element(&item.value, item.presence))?;
        }
        Ok(list.finish())
    }

    fn map(&mut self, entries: &'a [MapEntry]) -> Result<Val<'a>, Error> {
        self.budget.allocate(COLLECTION_OVERHEAD_BYTES)?;
        let mut map = MapBuilder::new(self.budget);
        for entry in entries {
            let key = self.eval(&entry.key)?;
            if let Some(value) = self.element(&entry.value, entry.presence)? {
                map.overwrite(key, value)?;
            }
        }
        Ok(map.finish())
    }

    /// An item of a list or a value of a map. `None` if it is marked with `?` and is empty.
    fn element(&mut self, expr: &'a Expr, presence: Presence) -> Result<Option<Val<'a>>, Error> {
        match presence {
            Presence::Required => self.eval(expr).map(Some),
            Presence::Optional => self.optional(expr),
        }
    }

    /// The contents of an expression that must give an optional.
    fn optional(&mut self, expr: &'a Expr) -> Result<Option<Val<'a>>, Error> {
        match self.eval(expr)? {
            Val::Optional(inner) => Ok(inner.map(Rc::unwrap_or_clone)),
            other => Err(Error::NotOptional(other.runtime_type())),
        }
    }

    fn unary(&mut self, operator: Operator, operand: &'a Expr) -> Result<Val<'a>, Error> {
        let operands = [self.eval(operand)?];
        library::apply(operator, &operands, self.budget, self.globals.devices())
    }

    fn binary(&mut self, operator: Operator, left: &'a Expr, right: &'a Expr) -> Result<Val<'a>, Error> {
        let operands = [self.eval(left)?, self.eval(right)?];
        library::apply(operator, &operands, self.budget, self.globals.devices())
    }

    fn logical(&mut self, operator: LogicalOperator, left: &'a Expr, right: &'a Expr) -> Result<Val<'a>, Error> {
        let mut junction = Junction::new(operator);
        for operand in [left, right] {
            if let Some(decided) = junction.add(self.condition(operand))? {
                return Ok(decided);
            }
        }
        junction.finish()
    }

    fn conditional(&mut self, condition: &'a Expr, if_true: &'a Expr, if_false: &'a Expr) -> Result<Val<'a>, Error> {
        if self.condition(condition)? {
            self.eval(if_true)
        } else {
            self.eval(if_false)
        }
    }

    fn condition(&mut self, expr: &'a Expr) -> Result<bool, Error> {
        self.eval(expr)?.truth()
    }

    fn fallback(&mut self, method: FallbackMethod, optional: &'a Expr, fallback: &'a Expr) -> Result<Val<'a>, Error> {
        match (self.eval(optional)?, method) {
            (Val::Optional(None), _) => self.eval(fallback),
            (Val::Optional(Some(value)), FallbackMethod::OrValue) => Ok(Rc::unwrap_or_clone(value)),
            // As in Go's CEL, a value that is no optional passes through too.
            (value, _) => Ok(value),
        }
    }

    fn arguments(&mut self, arguments: &'a [Expr]) -> Result<Vec<Val<'a>>, Error> {
        let mut values = Vec::with_capacity(arguments.len());
        for argument in arguments {
            values.push(self.eval(argument)?);
        }
        Ok(values)
    }
}
