//! Checks operators and functions against the library's signatures.

use super::{Checked, Checker, comparisons::advice, shape::Shape};
use crate::{
    ast::{Expr, FunctionId, Kind, Operator, SearchFunction, Span},
    library::{self, format::next_verb, overload::Overload},
    types::{RuntimeType, Type},
};

impl<'a> Checker<'a> {
    pub(super) fn unary(&mut self, operator: Operator, operand: &'a Expr, span: Span) -> Shape {
        let operand = self.expr(operand).shape;
        self.apply(operator, &[&operand], span).unwrap_or(Shape::Dyn)
    }

    pub(super) fn binary(&mut self, operator: Operator, left: &'a Expr, right: &'a Expr, span: Span) -> Shape {
        let left = self.expr(left);
        let right = self.expr(right);
        let Some(result) = self.apply(operator, &[&left.shape, &right.shape], span) else {
            return Shape::Dyn;
        };
        match operator {
            Operator::Equal | Operator::NotEqual => self.check_equality(operator, &left, &right, span),
            Operator::In => self.check_membership(&left, &right, span),
            Operator::Less | Operator::LessOrEqual | Operator::Greater | Operator::GreaterOrEqual => {
                self.check_order(&left.shape, &right.shape, span);
            }
            _ => {}
        }
        result
    }

    fn apply(&mut self, operator: Operator, operands: &[&Shape], span: Span) -> Option<Shape> {
        self.resolve(
            operator.symbol(),
            library::overloads_of_operator(operator),
            operands,
            span,
        )
    }

    pub(super) fn call(&mut self, function: FunctionId, arguments: &'a [Expr], span: Span) -> Shape {
        let name = library::name(function);
        let mut checked = Vec::new();
        for argument in arguments {
            checked.push(match (&argument.kind, name) {
                // The one list whose items are meant to differ.
                (Kind::List(items), "format") => Checked {
                    shape: self.list(items, false),
                    value: None,
                },
                _ => self.expr(argument),
            });
        }
        let shapes: Vec<_> = checked.iter().map(|argument| &argument.shape).collect();
        let Some(result) = self.resolve(name, library::overloads_of(function), &shapes, span) else {
            return Shape::Dyn;
        };
        match name {
            "format" => {
                let noted = self.notes.len();
                self.check_format(checked[0].text(), &arguments[1], span);
                // To work it out would find the same mistake again.
                self.inputs.varies |= self.notes.len() > noted;
            }
            "accelerators" => self.check_container(shapes[0], span),
            "containers" => {
                if !shapes[0].is_like(&Shape::Object(self.constants.object)) {
                    self.warn(
                        span,
                        format_args!("containers() takes a Pod, such as object, and not {}", shapes[0]),
                    );
                }
                let container = self.constants.object.field("spec").field("containers").item();
                return Shape::list(Shape::Object(container));
            }
            _ => {}
        }
        result
    }

    pub(super) fn search(&mut self, function: SearchFunction, arguments: &'a [Expr], span: Span) -> Shape {
        for (argument, needed) in arguments.iter().zip([RuntimeType::String, RuntimeType::Int]) {
            let shape = self.expr(argument).shape;
            if !shape.may_be(needed) {
                let (name, advice) = (function.name(), advice(&[&shape]));
                return self.give_up(span, format_args!("{name}() needs {needed}, not {shape}{advice}"));
            }
        }
        match function {
            SearchFunction::Matches => Shape::BOOL,
            SearchFunction::Find => Shape::STRING,
            SearchFunction::FindAll => Shape::list(Shape::STRING),
        }
    }

    /// What a call gives. Warns if no overload takes its arguments.
    fn resolve(&mut self, name: &str, overloads: &[&Overload], arguments: &[&Shape], span: Span) -> Option<Shape> {
        let results = overloads.iter().filter_map(|overload| result_of(overload, arguments));
        let result = results.reduce(|all, one| all.join(&one));
        if result.is_none() {
            let types: Vec<_> = arguments.iter().map(ToString::to_string).collect();
            let advice = advice(arguments);
            self.give_up(
                span,
                format_args!("no overload of {name} takes ({}){advice}", types.join(", ")),
            );
        }
        result
    }

    fn check_format(&mut self, template: Option<&str>, values: &Expr, span: Span) {
        let (Some(mut template), Kind::List(values)) = (template, &values.kind) else {
            return;
        };
        let mut values = values.iter();
        while !template.is_empty() {
            let verb = match next_verb(&mut template) {
                Ok((_, Some(verb))) if verb.letter != '%' => verb,
                Ok(_) => continue,
                Err(error) => return self.warn(span, error),
            };
            let Some(value) = values.next() else {
                return self.warn(span, "format() has more verbs than values");
            };
            let shape = self.seen(&value.value).map_or(Shape::Dyn, |checked| checked.shape);
            if !verb
                .takes()
                .iter()
                .any(|taken| fits(*taken, &shape, &mut Shape::Nothing))
            {
                let (letter, advice) = (verb.letter, advice(&[&shape]));
                self.warn(value.value.span, format_args!("%{letter} cannot show {shape}{advice}"));
            }
        }
        if values.next().is_some() {
            self.warn(span, "format() has more values than verbs");
        }
    }

    fn check_container(&mut self, argument: &Shape, span: Span) {
        // The count depends on the policy's features.
        self.inputs.varies = true;
        if !argument.is_like(&Shape::Object(
            self.constants.object.field("spec").field("containers").item(),
        )) {
            self.warn(
                span,
                format_args!("accelerators() takes a container, and is 0 for {argument}"),
            );
        }
    }
}

/// `None` if the overload does not take such arguments.
fn result_of(overload: &Overload, arguments: &[&Shape]) -> Option<Shape> {
    if overload.result == Type::Never || overload.parameters.len() != arguments.len() {
        return None;
    }
    let mut parameter = Shape::Nothing;
    for (expected, argument) in overload.parameters.iter().zip(arguments) {
        if !fits(*expected, argument, &mut parameter) {
            return None;
        }
    }
    Some(instantiate(overload.result, &parameter))
}

/// `parameter` is what `T` has stood for so far.
fn fits(expected: Type, argument: &Shape, parameter: &mut Shape) -> bool {
    match (expected, argument) {
        (Type::T, _) => {
            let is_alike = parameter.is_like(argument);
            *parameter = parameter.join(argument);
            is_alike
        }
        (Type::List(expected), Shape::List(inner)) | (Type::Optional(expected), Shape::Optional(inner)) => {
            fits(*expected, inner, parameter)
        }
        (Type::List(expected) | Type::Optional(expected), Shape::Dyn) => fits(*expected, argument, parameter),
        _ => argument.runtime_type().is_none_or(|actual| expected.accepts(actual)),
    }
}

fn instantiate(result: Type, parameter: &Shape) -> Shape {
    let plain = match result {
        Type::Dyn | Type::Number | Type::Never => return Shape::Dyn,
        Type::T => return parameter.clone(),
        Type::List(item) => return Shape::list(instantiate(*item, parameter)),
        Type::Map(key, value) => return Shape::map(instantiate(*key, parameter), instantiate(*value, parameter)),
        Type::Optional(inner) => return Shape::optional(instantiate(*inner, parameter)),
        Type::Bool => RuntimeType::Bool,
        Type::Int => RuntimeType::Int,
        Type::Uint => RuntimeType::Uint,
        Type::Double => RuntimeType::Double,
        Type::String => RuntimeType::String,
        Type::Bytes => RuntimeType::Bytes,
        Type::Quantity => RuntimeType::Quantity,
        Type::Duration => RuntimeType::Duration,
        Type::Timestamp => RuntimeType::Timestamp,
        Type::Opaque(kind) => RuntimeType::Opaque(kind),
        Type::Meta => RuntimeType::Type,
    };
    Shape::Plain(plain)
}
