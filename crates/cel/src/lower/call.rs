//! Lowers what the parser gives as a call: operators, macros and functions.

use cel::common::ast::{self as parsed, CallExpr, IdedExpr, operators};

use super::{
    Lowering,
    error::{Reason, SpannedError},
    identifier, string_literal,
};
use crate::{
    ast::{
        Bindings, Comprehension, Expr, FallbackMethod, Kind, Literal, LogicalOperator, Macro, Operator, Presence,
        SearchFunction, Span,
    },
    library::{self, overload::Style},
    pattern::Pattern,
};

/// The position of the regular expression among the arguments of a search.
const PATTERN_ARGUMENT: usize = 1;

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, call: &'a CallExpr, span: Span) -> Result<Kind, SpannedError> {
        match call.target.as_deref() {
            None => self.global_call(&call.func_name, &call.args, span),
            Some(receiver) => self.method_call(receiver, &call.func_name, &call.args, span),
        }
    }

    fn global_call(&mut self, name: &str, arguments: &'a [IdedExpr], span: Span) -> Result<Kind, SpannedError> {
        match (operator(name), arguments) {
            (Some(operator), [operand]) => return self.unary(operator, operand),
            (Some(operator), [left, right]) => return self.binary(operator, left, right),
            _ => {}
        }
        match (name, arguments) {
            (operators::LOGICAL_AND, [left, right]) => self.logical(LogicalOperator::And, left, right),
            (operators::LOGICAL_OR, [left, right]) => self.logical(LogicalOperator::Or, left, right),
            (operators::CONDITIONAL, [condition, if_true, if_false]) => Ok(Kind::Conditional {
                condition: self.boxed(condition)?,
                if_true: self.boxed(if_true)?,
                if_false: self.boxed(if_false)?,
            }),
            (operators::INDEX, [operand, key]) => self.index(operand, key, Presence::Required),
            (operators::OPT_INDEX, [operand, key]) => self.index(operand, key, Presence::Optional),
            (operators::OPT_SELECT, [operand, field]) => self.optional_select(operand, field, span),
            (operators::HAS, [argument]) => self.has(argument, span),
            _ => match name.strip_prefix('.') {
                // The parser keeps a leading dot. Stored policies may rely on `.size(a)` meaning `a.size()`.
                Some(method) => self.function(method, Style::Method, None, arguments, span),
                None => self.function(name, Style::Global, None, arguments, span),
            },
        }
    }

    fn method_call(
        &mut self,
        receiver: &'a IdedExpr,
        name: &str,
        arguments: &'a [IdedExpr],
        span: Span,
    ) -> Result<Kind, SpannedError> {
        match (name, arguments) {
            ("or", [fallback]) => return self.fallback(FallbackMethod::Or, receiver, fallback),
            ("orValue", [fallback]) => return self.fallback(FallbackMethod::OrValue, receiver, fallback),
            _ => {}
        }
        if let Some((kind, bindings)) = find_macro(name, arguments.len()) {
            return self.comprehension(kind, bindings, receiver, arguments, span);
        }
        // To the parser, `sets.contains(a, b)` is a method of a variable `sets`.
        if let Some(namespace) = self.free_name(receiver)
            && library::is_namespace(namespace)
        {
            return self.function(&format!("{namespace}.{name}"), Style::Global, None, arguments, span);
        }
        self.function(name, Style::Method, Some(receiver), arguments, span)
    }

    fn unary(&mut self, operator: Operator, operand: &'a IdedExpr) -> Result<Kind, SpannedError> {
        let operand = self.boxed(operand)?;
        Ok(Kind::Unary { operator, operand })
    }

    fn binary(&mut self, operator: Operator, left: &'a IdedExpr, right: &'a IdedExpr) -> Result<Kind, SpannedError> {
        let left = self.boxed(left)?;
        let right = self.boxed(right)?;
        Ok(Kind::Binary { operator, left, right })
    }

    fn logical(
        &mut self,
        operator: LogicalOperator,
        left: &'a IdedExpr,
        right: &'a IdedExpr,
    ) -> Result<Kind, SpannedError> {
        let left = self.boxed(left)?;
        let right = self.boxed(right)?;
        Ok(Kind::Logical { operator, left, right })
    }

    fn index(&mut self, operand: &'a IdedExpr, key: &'a IdedExpr, presence: Presence) -> Result<Kind, SpannedError> {
        let operand = self.operand_with(operand, string_literal(key))?;
        let key = self.boxed(key)?;
        Ok(Kind::Index { operand, key, presence })
    }

    /// `a.?b`, whose field the parser gives as a string literal.
    fn optional_select(
        &mut self,
        operand: &'a IdedExpr,
        field: &'a IdedExpr,
        span: Span,
    ) -> Result<Kind, SpannedError> {
        let operand = self.operand_with(operand, string_literal(field))?;
        let Kind::Literal(Literal::String(field)) = self.expr(field)?.kind else {
            return Err(Reason::UnsupportedSyntax.at(span));
        };
        Ok(Kind::Select {
            operand,
            field,
            presence: Presence::Optional,
        })
    }

    fn has(&mut self, argument: &'a IdedExpr, span: Span) -> Result<Kind, SpannedError> {
        let parsed::Expr::Select(select) = &argument.expr else {
            return Err(Reason::HasNeedsField.at(span));
        };
        Ok(Kind::Has {
            operand: self.operand_with(&select.operand, Some(&select.field))?,
            field: select.field.as_str().into(),
        })
    }

    fn fallback(
        &mut self,
        method: FallbackMethod,
        optional: &'a IdedExpr,
        fallback: &'a IdedExpr,
    ) -> Result<Kind, SpannedError> {
        let optional = self.boxed(optional)?;
        let fallback = self.boxed(fallback)?;
        Ok(Kind::Fallback {
            method,
            optional,
            fallback,
        })
    }

    fn comprehension(
        &mut self,
        kind: Macro,
        bindings: Bindings,
        range: &'a IdedExpr,
        arguments: &'a [IdedExpr],
        span: Span,
    ) -> Result<Kind, SpannedError> {
        // The range comes first, since the new variables are not in scope there.
        let range = self.boxed(range)?;
        let (names, rest) = match bindings {
            Bindings::Element => arguments.split_at(1),
            Bindings::KeyAndValue => arguments.split_at(2),
        };
        let outer = self.locals.len();
        for name in names {
            let Some(name) = identifier(name) else {
                return Err(Reason::MacroNeedsName.at(span));
            };
            self.locals.push(name);
        }
        let (filter, body) = match rest {
            [body] => (None, self.boxed(body)?),
            [filter, body] => (Some(self.boxed(filter)?), self.boxed(body)?),
            _ => return Err(Reason::UnsupportedSyntax.at(span)),
        };
        self.locals.truncate(outer);
        Ok(Kind::Comprehension(Comprehension {
            kind,
            bindings,
            range,
            filter,
            body,
        }))
    }

    fn function(
        &mut self,
        name: &str,
        style: Style,
        receiver: Option<&'a IdedExpr>,
        arguments: &'a [IdedExpr],
        span: Span,
    ) -> Result<Kind, SpannedError> {
        let mut lowered = Vec::new();
        for argument in receiver.into_iter().chain(arguments) {
            lowered.push(self.expr(argument)?);
        }
        let function =
            library::resolve(name, style, lowered.len()).map_err(|error| Reason::Function(error).at(span))?;
        self.functions.insert(library::name(function));
        Ok(Kind::Call {
            function,
            arguments: lowered.into(),
        })
    }

    /// Turns a call that searches with a literal pattern into a [`Kind::Search`]. Anything else is left as it is.
    pub(super) fn compile_constant_pattern(&mut self, mut expr: Expr) -> Result<Expr, SpannedError> {
        let Kind::Call { function, arguments } = &mut expr.kind else {
            return Ok(expr);
        };
        let Some(function) = SearchFunction::from_name(library::name(*function)) else {
            return Ok(expr);
        };
        let Kind::Literal(Literal::String(source)) = &arguments[PATTERN_ARGUMENT].kind else {
            return Ok(expr);
        };
        let pattern = match Pattern::constant(source, self.patterns) {
            Ok(pattern) => Box::new(pattern),
            Err(error) => return Err(Reason::Pattern(error).at(expr.span)),
        };
        let mut others = std::mem::take(arguments).into_vec();
        others.remove(PATTERN_ARGUMENT);
        expr.kind = Kind::Search {
            function,
            pattern,
            arguments: others.into(),
        };
        Ok(expr)
    }
}

/// The operator that the parser calls by this name.
fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        operators::LOGICAL_NOT => Operator::Not,
        operators::NEGATE => Operator::Negate,
        operators::ADD => Operator::Add,
        operators::SUBSTRACT => Operator::Subtract,
        operators::MULTIPLY => Operator::Multiply,
        operators::DIVIDE => Operator::Divide,
        operators::MODULO => Operator::Remainder,
        operators::EQUALS => Operator::Equal,
        operators::NOT_EQUALS => Operator::NotEqual,
        operators::LESS => Operator::Less,
        operators::LESS_EQUALS => Operator::LessOrEqual,
        operators::GREATER => Operator::Greater,
        operators::GREATER_EQUALS => Operator::GreaterOrEqual,
        operators::IN => Operator::In,
        _ => return None,
    })
}

/// The arguments of a macro are its variables, then for some a filter, and then the body.
fn find_macro(name: &str, arguments: usize) -> Option<(Macro, Bindings)> {
    Some(match (name, arguments) {
        ("all", 2) => (Macro::All, Bindings::Element),
        ("all", 3) => (Macro::All, Bindings::KeyAndValue),
        ("exists", 2) => (Macro::Exists, Bindings::Element),
        ("exists", 3) => (Macro::Exists, Bindings::KeyAndValue),
        ("exists_one" | "existsOne", 2) => (Macro::ExistsOne, Bindings::Element),
        ("exists_one" | "existsOne", 3) => (Macro::ExistsOne, Bindings::KeyAndValue),
        ("filter", 2) => (Macro::Filter, Bindings::Element),
        ("map", 2 | 3) => (Macro::TransformList, Bindings::Element),
        ("transformList", 3 | 4) => (Macro::TransformList, Bindings::KeyAndValue),
        ("transformMap", 3 | 4) => (Macro::TransformMap, Bindings::KeyAndValue),
        ("transformMapEntry", 3 | 4) => (Macro::TransformMapEntry, Bindings::KeyAndValue),
        ("sortBy", 2) => (Macro::SortBy, Bindings::Element),
        ("optMap", 2) => (Macro::OptMap, Bindings::Element),
        ("optFlatMap", 2) => (Macro::OptFlatMap, Bindings::Element),
        _ => return None,
    })
}
