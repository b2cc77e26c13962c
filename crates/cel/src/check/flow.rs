//! Checks what evaluates only some of its operands: logic, choices, defaults and comprehensions.

use super::{Checked, Checker, Purpose, comparisons::advice, shape::Shape};
use crate::{
    ast::{Bindings, Comprehension, Expr, FallbackMethod, Global, Kind, LogicalOperator, Macro, Span},
    types::RuntimeType,
    value::Val,
};

impl<'a> Checker<'a> {
    pub(super) fn logical(&mut self, operator: LogicalOperator, left: &'a Expr, right: &'a Expr) -> Shape {
        let decisive = Some(operator == LogicalOperator::Or);
        let before = self.notes.len();
        if self.condition(left).truth() == decisive {
            return Shape::BOOL;
        }
        let between = self.notes.len();
        let left_inputs = std::mem::take(&mut self.inputs);
        if self.condition(right).truth() == decisive {
            // It decides even if the left side fails.
            self.notes.drain(before..between);
        } else {
            self.inputs.extend(left_inputs);
        }
        Shape::BOOL
    }

    fn condition(&mut self, expr: &'a Expr) -> Checked<'a> {
        let checked = self.expr(expr);
        if !checked.shape.may_be(RuntimeType::Bool) {
            let advice = advice_for_result(expr, &checked.shape, Purpose::Condition);
            self.give_up(
                expr.span,
                format_args!("expected a bool, not {}{advice}", checked.shape),
            );
        }
        checked
    }

    pub(super) fn conditional(
        &mut self,
        condition: &'a Expr,
        if_true: &'a Expr,
        if_false: &'a Expr,
        span: Span,
    ) -> Shape {
        let foregone = tests_for_workload(condition);
        self.inputs.varies |= foregone.is_some();
        match foregone.or_else(|| self.condition(condition).truth()) {
            Some(true) => return self.expr(if_true).shape,
            Some(false) => return self.expr(if_false).shape,
            None => {}
        }
        let one = self.expr(if_true);
        let other = self.expr(if_false);
        if !are_interchangeable(&one, &other) && !are_interchangeable(&other, &one) {
            self.warn(
                span,
                format_args!("one branch gives {}, and the other {}", one.shape, other.shape),
            );
        }
        one.shape.join(&other.shape)
    }

    pub(super) fn fallback(
        &mut self,
        method: FallbackMethod,
        optional: &'a Expr,
        fallback: &'a Expr,
        span: Span,
    ) -> Shape {
        let receiver = self.expr(optional).shape;
        let default = self.expr(fallback);
        let present = match (&receiver, method) {
            (Shape::Optional(inner), FallbackMethod::OrValue) => inner,
            (Shape::Optional(_), FallbackMethod::Or) => &receiver,
            (Shape::Dyn | Shape::Nothing, _) => return Shape::Dyn,
            _ => {
                let message = "this is no optional, so an absent field is still an error; write .? before the field";
                self.warn(span, message);
                return receiver;
            }
        };
        let value = Checked {
            shape: present.clone(),
            value: None,
        };
        if !are_interchangeable(&value, &default) {
            let given = &default.shape;
            self.warn(
                fallback.span,
                format_args!("the default is {given}, and the value {present}"),
            );
        }
        match (present, default.text()) {
            (Shape::QuantityText, Some(_)) => Shape::QuantityText,
            (Shape::Choice(choices), Some(text)) if text.is_empty() || choices.contains(&text) => present.clone(),
            _ => present.join(&default.shape),
        }
    }

    pub(super) fn comprehension(&mut self, comprehension: &'a Comprehension, span: Span) -> Shape {
        let range = self.expr(&comprehension.range);
        let Some((key, value)) = bound_by(comprehension, &range.shape) else {
            let advice = advice(&[&range.shape]);
            return self.give_up(span, format_args!("cannot loop over {}{advice}", range.shape));
        };
        let is_empty = matches!(&range.value, Some(Val::List(list)) if list.len() == 0);
        let body = if is_empty {
            Shape::Nothing
        } else {
            self.body(comprehension, &key, &value)
        };
        match (comprehension.kind, body) {
            (Macro::All | Macro::Exists | Macro::ExistsOne, _) => Shape::BOOL,
            (Macro::Filter | Macro::SortBy, _) => Shape::list(value),
            (Macro::TransformList, body) => Shape::list(body),
            (Macro::TransformMap, body) => Shape::map(key, body),
            (Macro::TransformMapEntry, _) => Shape::map(Shape::Dyn, Shape::Dyn),
            (Macro::OptMap, body) => Shape::optional(body),
            (Macro::OptFlatMap, body @ Shape::Optional(_)) => body,
            (Macro::OptFlatMap, _) => Shape::Dyn,
        }
    }

    fn body(&mut self, comprehension: &'a Comprehension, key: &Shape, value: &Shape) -> Shape {
        let outer = self.locals.len();
        if comprehension.bindings == Bindings::KeyAndValue {
            self.locals.push(key.clone());
        }
        self.locals.push(value.clone());
        if let Some(filter) = &comprehension.filter {
            self.condition(filter);
        }
        let body = match comprehension.kind {
            Macro::All | Macro::Exists | Macro::ExistsOne | Macro::Filter => self.condition(&comprehension.body),
            _ => self.expr(&comprehension.body),
        };
        self.locals.truncate(outer);
        body.shape
    }
}

/// What `has(object.spec.template)` and the like give. A policy for several kinds chooses its branch so.
fn tests_for_workload(condition: &Expr) -> Option<bool> {
    let Kind::Has { operand, field } = &condition.kind else {
        return None;
    };
    let Kind::Select {
        operand: root,
        field: parent,
        ..
    } = &operand.kind
    else {
        return None;
    };
    match (&root.kind, &**parent, &**field) {
        (Kind::Global(Global::Object), "spec", "template" | "jobTemplate") => Some(false),
        (Kind::Global(Global::Object), "spec", "containers") => Some(true),
        _ => None,
    }
}

/// Whether `other` can stand in for `value`. It may be a placeholder for no value, such as `null` or `''`.
fn are_interchangeable(value: &Checked<'_>, other: &Checked<'_>) -> bool {
    // Maps stand for objects, and lists of them for patches, whose fields have any types.
    let holds_maps = |shape: &Shape| match shape {
        Shape::List(item) => item.is(RuntimeType::Map),
        _ => shape.is(RuntimeType::Map),
    };
    let is_same_kind = value.shape.runtime_type() == other.shape.runtime_type();
    let are_objects = is_same_kind && holds_maps(&value.shape) && holds_maps(&other.shape);
    let is_placeholder = match &other.value {
        Some(Val::Null) => true,
        Some(Val::String(text)) => text.is_empty(),
        Some(Val::List(list)) => list.len() == 0 && value.shape.is(RuntimeType::Map),
        Some(Val::Bool(_)) => matches!(value.shape, Shape::Object(_)),
        _ => false,
    };
    value.shape.is_like(&other.shape) || are_objects || is_placeholder
}

/// The key and the value of one turn. `None` if the macro cannot go through such a range.
fn bound_by(comprehension: &Comprehension, range: &Shape) -> Option<(Shape, Shape)> {
    let takes_optional = matches!(comprehension.kind, Macro::OptMap | Macro::OptFlatMap);
    let (key, value) = match (range, takes_optional) {
        (Shape::Dyn | Shape::Nothing, _) => return Some((Shape::Dyn, Shape::Dyn)),
        (Shape::Optional(inner), true) | (Shape::List(inner), false) => return Some((Shape::INT, (**inner).clone())),
        (Shape::Map(key, value), false) => ((**key).clone(), (**value).clone()),
        (Shape::Object(_), false) => (Shape::STRING, Shape::Dyn),
        _ => return None,
    };
    match comprehension.bindings {
        Bindings::Element => Some((Shape::Dyn, key)),
        Bindings::KeyAndValue => Some((key, value)),
    }
}

/// What most often mends an expression that gives the wrong type.
pub(super) fn advice_for_result(expr: &Expr, shape: &Shape, purpose: Purpose) -> &'static str {
    match (&expr.kind, purpose) {
        (Kind::Comprehension(_), Purpose::Condition | Purpose::Validation) if shape.is(RuntimeType::List) => {
            "; use all() or exists()"
        }
        (Kind::Patch(_), Purpose::JsonPatch) => "; put it in [ and ]",
        _ if shape.is(RuntimeType::Optional) => advice(&[shape]),
        _ => "",
    }
}
