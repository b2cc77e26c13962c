//! Finds the mistakes in an expression before there is a Pod.
//!
//! The checker gives each node a [`Shape`], from the schema and from the library's signatures. Where a node reads
//! nothing that varies, it also has the evaluator work out its value. That finds bad constants, and tells which
//! branches a Pod never takes: what stands behind `object.kind == 'CronJob'` is no mistake.
//!
//! After a mistake a node's shape is `Dyn`, so each is reported once. Nothing here changes what an expression means.

mod access;
mod calls;
mod comparisons;
mod flow;
mod patches;
mod shape;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, fmt, sync::LazyLock};

use serde_json::{Value, json};

use self::shape::Shape;
use super::{
    ast::{Expr, Global, Kind, ListItem, Literal, MapEntry, Presence, Program, Span, VariableSet},
    budget::Budget,
    error::Error,
    eval::{Context, Globals},
    library::overload::DeviceCounter,
    types::RuntimeType,
    value::Val,
};
use crate::{kubernetes::quantity::Quantity, schema::Schema};

/// Of one expression. Its author has enough to go on by then.
const MAX_MISTAKES: usize = 8;

/// What an expression is for, which decides the type that it must give.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the parts of a rule")]
pub enum Purpose {
    Condition,
    Validation,
    Message,
    ApplyConfiguration,
    JsonPatch,
}

/// Something that is probably wrong with an expression.
#[derive(Clone, Debug)]
pub struct Mistake {
    span: Span,
    message: String,
    /// Whether the expression can never give the type that its purpose needs.
    pub is_fatal: bool,
}

impl Mistake {
    /// The message, after the line and the column.
    pub fn describe(&self, source: &str) -> String {
        let (line, column) = self.span.locate(source);
        format!("{line}:{column}: {}", self.message)
    }
}

/// What the checker met on its way. All that it met in a branch that is never taken is forgotten.
enum Note {
    Mistake(Mistake),
    ReadsVariable(usize),
}

#[derive(Clone)]
struct Checked<'a> {
    shape: Shape,
    /// If it is the same for every Pod.
    value: Option<Val<'a>>,
}

impl Checked<'_> {
    fn truth(&self) -> Option<bool> {
        self.value.as_ref()?.truth().ok()
    }

    fn text(&self) -> Option<&str> {
        self.value.as_ref()?.as_str()
    }
}

/// What the value of a node depends on, besides constants.
#[derive(Clone, Copy, Default)]
struct Inputs {
    varies: bool,
    /// The position of the outermost variable of a comprehension that it reads.
    local: Option<usize>,
    variables: VariableSet,
}

impl Inputs {
    fn extend(&mut self, other: Self) {
        self.varies |= other.varies;
        self.local = self.local.into_iter().chain(other.local).min();
        self.variables.extend(other.variables);
    }
}

/// What is the same for every request under one policy.
pub struct Constants<'a> {
    /// The policy's parameters.
    pub params: &'a Value,
    /// The shape of `object` and `oldObject`.
    pub object: Schema,
    /// The shape of `request`.
    pub request: Schema,
    /// The shape of `namespaceObject`.
    pub namespace: Schema,
}

/// The fields of `object`, and of `request`, that never vary.
static ANY_POD: LazyLock<Value> = LazyLock::new(|| json!({"apiVersion": "v1", "kind": "Pod"}));
static ANY_REQUEST: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
    })
});

impl Globals for Constants<'_> {
    fn old_object(&self) -> &Value {
        &Value::Null
    }

    fn request(&self) -> &Value {
        &ANY_REQUEST
    }

    fn namespace(&self) -> &Value {
        &Value::Null
    }

    fn params(&self) -> &Value {
        self.params
    }

    fn devices(&self) -> &dyn DeviceCounter {
        self
    }
}

impl DeviceCounter for Constants<'_> {
    /// No call of `accelerators` is taken for a constant.
    fn count_devices(&self, _: &str, _: Option<Quantity>, _: &Budget<'_>) -> Result<i64, Error> {
        Ok(0)
    }
}

struct Variable<'a> {
    program: &'a Program,
    checked: Checked<'a>,
    notes: Vec<Note>,
}

/// Checks the expressions of one rule.
pub struct Checker<'a> {
    context: Context<'a>,
    constants: &'a Constants<'a>,
    budget: &'a Budget<'a>,
    is_out_of_steps: bool,
    variables: Vec<Variable<'a>>,
    /// The variables that are named anywhere, and those that are named where a Pod can get to.
    named: VariableSet,
    reached: VariableSet,

    // These are about the expression at hand.
    locals: Vec<Shape>,
    inputs: Inputs,
    notes: Vec<Note>,
    /// Whether it has used `has()` so far.
    tests_presence: bool,
    /// By address, each node that has been visited.
    visited: HashMap<*const Expr, Checked<'a>>,
}

impl<'a> Checker<'a> {
    /// For the expressions of one rule, which has these variables.
    pub fn new(variables: &'a [Program], constants: &'a Constants<'a>, budget: &'a Budget<'a>) -> Self {
        let mut checker = Self {
            context: Context::new(&ANY_POD, constants, variables, budget),
            constants,
            budget,
            is_out_of_steps: false,
            variables: Vec::new(),
            named: VariableSet::default(),
            reached: VariableSet::default(),
            locals: Vec::new(),
            inputs: Inputs::default(),
            notes: Vec::new(),
            tests_presence: false,
            visited: HashMap::new(),
        };
        for program in variables {
            let checked = checker.root(program);
            let notes = std::mem::take(&mut checker.notes);
            checker.variables.push(Variable {
                program,
                checked,
                notes,
            });
        }
        checker
    }

    /// The mistakes in one expression.
    pub fn check(&mut self, program: &'a Program, purpose: Purpose) -> Vec<Mistake> {
        let checked = self.root(program);
        let root = &program.root;
        let (fits, needed) = match purpose {
            Purpose::Condition | Purpose::Validation => (checked.shape.may_be(RuntimeType::Bool), "a bool"),
            Purpose::Message => (checked.shape.may_be(RuntimeType::String), "a string"),
            Purpose::ApplyConfiguration => (checked.shape.may_be(RuntimeType::Map), "an Object{...}"),
            Purpose::JsonPatch => {
                let patches = Shape::list(Shape::map(Shape::Dyn, Shape::Dyn));
                (checked.shape.is_like(&patches), "a list of JSONPatch{...}")
            }
        };
        if !fits {
            let advice = flow::advice_for_result(root, &checked.shape, purpose);
            self.notes.insert(
                0,
                Note::Mistake(Mistake {
                    span: root.span,
                    message: format!("it must give {needed}, and gives {}{advice}", checked.shape),
                    is_fatal: true,
                }),
            );
        } else if purpose == Purpose::ApplyConfiguration {
            self.check_merge(root);
        } else if purpose == Purpose::Condition && checked.truth() == Some(false) && !self.may_be_a_switch(program) {
            self.warn(root.span, "it is false for every Pod, and rules see nothing else");
        }
        let notes = std::mem::take(&mut self.notes);
        self.mistakes_among(notes)
    }

    /// Whether it can be made true by changing the parameters. A literal `false` is deliberate too.
    fn may_be_a_switch(&self, program: &Program) -> bool {
        let mut programs = self.variables.iter().map(|variable| variable.program).chain([program]);
        matches!(program.root.kind, Kind::Literal(_)) || programs.any(|program| program.reads_params)
    }

    /// The mistakes in each variable. Call this last: one that only dead branches read has none.
    pub fn finish(mut self) -> Vec<Vec<Mistake>> {
        let mut all = Vec::new();
        // A variable reads only earlier ones.
        while let Some(variable) = self.variables.pop() {
            let index = self.variables.len();
            if self.reached.contains(index) || !self.named.contains(index) {
                all.push(self.mistakes_among(variable.notes));
            } else {
                all.push(Vec::new());
            }
        }
        all.reverse();
        all
    }

    fn mistakes_among(&mut self, notes: Vec<Note>) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        for note in notes {
            match note {
                Note::Mistake(mistake) => mistakes.push(mistake),
                Note::ReadsVariable(index) => self.reached.insert(index),
            }
        }
        mistakes.truncate(MAX_MISTAKES);
        mistakes
    }

    fn root(&mut self, program: &'a Program) -> Checked<'a> {
        self.visited.clear();
        self.tests_presence = false;
        self.named.extend(program.variables);
        let was_out_of_steps = self.is_out_of_steps;
        let checked = self.expr(&program.root);
        if self.is_out_of_steps && !was_out_of_steps {
            let message = "its constants cost too much to work out, so from here on only types are checked";
            self.warn(program.root.span, message);
        }
        checked
    }

    fn warn(&mut self, span: Span, message: impl fmt::Display) {
        self.notes.push(Note::Mistake(Mistake {
            span,
            message: message.to_string(),
            is_fatal: false,
        }));
    }

    /// Warns, and gives the shape that keeps the mistake from causing others.
    fn give_up(&mut self, span: Span, message: impl fmt::Display) -> Shape {
        self.warn(span, message);
        self.inputs.varies = true;
        Shape::Dyn
    }

    fn expr(&mut self, expr: &'a Expr) -> Checked<'a> {
        let outer = std::mem::take(&mut self.inputs);
        let mut checked = Checked {
            shape: self.shape_of(expr),
            value: None,
        };
        let is_closed = self.inputs.local.is_none_or(|position| position >= self.locals.len());
        if is_closed && !self.inputs.varies {
            self.work_out(expr, &mut checked);
        }
        self.inputs.extend(outer);
        self.visited.insert(expr, checked.clone());
        checked
    }

    /// Evaluates a node that is the same for every Pod.
    fn work_out(&mut self, expr: &'a Expr, checked: &mut Checked<'a>) {
        let outcome = self.context.run_part(expr, self.inputs.variables, self.locals.len());
        // Finding the shape of a list reads it.
        let outcome = outcome.and_then(|value| self.budget.step(value.count_items()).map(|()| value));
        match outcome {
            Ok(value) => {
                // Nothing but their values tells the types of the parameters.
                if matches!(expr.kind, Kind::Global(_) | Kind::Select { .. } | Kind::Index { .. }) {
                    checked.shape = Shape::of_value(&value);
                }
                checked.value = Some(value);
            }
            Err(Error::OverLimit(_)) => {
                self.is_out_of_steps = true;
                self.inputs.varies = true;
            }
            Err(error) => {
                self.give_up(expr.span, format_args!("this always fails: {error}"));
            }
        }
    }

    fn shape_of(&mut self, expr: &'a Expr) -> Shape {
        let span = expr.span;
        match &expr.kind {
            Kind::Literal(literal) => Shape::Plain(type_of(literal)),
            Kind::Global(global) => self.global(*global),
            Kind::Variable(index) => self.variable(*index),
            Kind::Local(position) => {
                self.inputs.local = Some(*position);
                self.locals[*position].clone()
            }
            Kind::List(items) => self.list(items, true),
            Kind::Map(entries) => self.map(entries),
            Kind::Patch(entries) => self.patch(entries, span),
            Kind::Select {
                operand,
                field,
                presence,
            } => self.select(operand, field, *presence, span),
            Kind::Index { operand, key, presence } => self.index(operand, key, *presence),
            Kind::Has { operand, field } => {
                self.tests_presence = true;
                self.select(operand, field, Presence::Optional, span);
                Shape::BOOL
            }
            Kind::Unary { operator, operand } => self.unary(*operator, operand, span),
            Kind::Binary { operator, left, right } => self.binary(*operator, left, right, span),
            Kind::Logical { operator, left, right } => self.logical(*operator, left, right),
            Kind::Conditional {
                condition,
                if_true,
                if_false,
            } => self.conditional(condition, if_true, if_false, span),
            Kind::Fallback {
                method,
                optional,
                fallback,
            } => self.fallback(*method, optional, fallback, span),
            Kind::Comprehension(comprehension) => self.comprehension(comprehension, span),
            Kind::Call { function, arguments } => self.call(*function, arguments, span),
            Kind::Search {
                function, arguments, ..
            } => self.search(*function, arguments, span),
        }
    }

    fn global(&mut self, global: Global) -> Shape {
        let schema = match global {
            Global::Params => return Shape::Dyn,
            Global::Object | Global::OldObject => self.constants.object,
            Global::Request => self.constants.request,
            Global::Namespace => self.constants.namespace,
        };
        self.inputs.varies = true;
        Shape::Object(schema)
    }

    fn variable(&mut self, index: usize) -> Shape {
        self.notes.push(Note::ReadsVariable(index));
        self.inputs.variables.insert(index);
        let checked = &self.variables[index].checked;
        self.inputs.varies |= checked.value.is_none();
        checked.shape.clone()
    }

    fn list(&mut self, items: &'a [ListItem], must_be_uniform: bool) -> Shape {
        let mut all = Shape::Nothing;
        for item in items {
            let shape = self.element(&item.value, item.presence);
            // A list of a name and its details is a pair, and maps stand for objects, whose fields have any types.
            let is_scalar =
                |shape: &Shape| shape.is_number() || shape.is(RuntimeType::String) || shape.is(RuntimeType::Bool);
            if must_be_uniform && is_scalar(&all) && is_scalar(&shape) && !all.is_like(&shape) {
                self.warn(item.value.span, format_args!("the list mixes {all} and {shape}"));
            }
            all = all.join(&shape);
        }
        Shape::list(all)
    }

    fn map(&mut self, entries: &'a [MapEntry]) -> Shape {
        let mut keys = Shape::Nothing;
        let mut values = Shape::Nothing;
        for entry in entries {
            keys = keys.join(&self.expr(&entry.key).shape);
            values = values.join(&self.element(&entry.value, entry.presence));
        }
        Shape::map(keys, values)
    }

    /// An item of a list or a value of a map, which is opened if it is marked with `?`.
    fn element(&mut self, expr: &'a Expr, presence: Presence) -> Shape {
        match (self.expr(expr).shape, presence) {
            (Shape::Optional(inner), Presence::Optional) => (*inner).clone(),
            (shape, Presence::Optional) if !shape.may_be(RuntimeType::Optional) => self.give_up(
                expr.span,
                format_args!("the ? before this needs an optional, not {shape}"),
            ),
            (shape, _) => shape,
        }
    }

    /// `None` for a node in a branch that is never taken.
    fn seen(&self, expr: &Expr) -> Option<Checked<'a>> {
        self.visited.get(&std::ptr::from_ref(expr)).cloned()
    }
}

fn type_of(literal: &Literal) -> RuntimeType {
    match literal {
        Literal::Null => RuntimeType::Null,
        Literal::Bool(_) => RuntimeType::Bool,
        Literal::Int(_) => RuntimeType::Int,
        Literal::Uint(_) => RuntimeType::Uint,
        Literal::Double(_) => RuntimeType::Double,
        Literal::String(_) => RuntimeType::String,
        Literal::Bytes(_) => RuntimeType::Bytes,
        Literal::Type(_) => RuntimeType::Type,
    }
}
