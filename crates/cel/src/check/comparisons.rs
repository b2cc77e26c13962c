//! Finds comparisons whose result does not depend on the Pod, or that compare the wrong thing.

use super::{Checked, Checker, shape::Shape};
use crate::{
    ast::{Operator, Span},
    text::quoted,
    types::RuntimeType,
    value::Val,
};

const USE_QUANTITY: &str = "; an amount is a string such as 2Gi, so write quantity(a).isGreaterThan(quantity(b))";

impl<'a> Checker<'a> {
    pub(super) fn check_equality(&mut self, operator: Operator, left: &Checked<'a>, right: &Checked<'a>, span: Span) {
        for (one, other) in [(left, right), (right, left)] {
            if other.shape.is(RuntimeType::Null) {
                return self.check_against_null(one, span);
            }
            self.check_choice(&one.shape, other.text(), span);
        }
        if !left.shape.is_like(&right.shape) {
            let outcome = operator == Operator::NotEqual;
            let advice = advice(&[&left.shape, &right.shape]);
            let (left, symbol, right) = (&left.shape, operator.symbol(), &right.shape);
            self.warn(
                span,
                format_args!("{left} {symbol} {right} is always {outcome}{advice}"),
            );
        }
    }

    fn check_against_null(&mut self, operand: &Checked<'a>, span: Span) {
        // `oldObject` can be null, and so can a parameter.
        let may_be_null = operand.shape.may_be(RuntimeType::Null) || matches!(operand.shape, Shape::Object(_));
        // Beside `has()` it is needless, and harmless.
        if !may_be_null && operand.value.is_none() && !self.tests_presence {
            let shape = &operand.shape;
            self.warn(
                span,
                format_args!("{shape} is never null; test for an absent field with has()"),
            );
        }
    }

    pub(super) fn check_membership(&mut self, wanted: &Checked<'a>, collection: &Checked<'a>, span: Span) {
        let member = match &collection.shape {
            Shape::List(item) => item,
            Shape::Map(key, _) => key,
            object @ Shape::Object(_) => {
                self.member(object, wanted, span);
                return;
            }
            _ => return,
        };
        if !wanted.shape.is_like(member) {
            let advice = match **member {
                Shape::Object(_) => "; compare one of its fields inside exists()",
                _ => advice(&[&wanted.shape, member]),
            };
            let (wanted, collection) = (&wanted.shape, &collection.shape);
            self.warn(span, format_args!("{wanted} in {collection} is always false{advice}"));
        }
        if let (Shape::Choice(_), Some(Val::List(items))) = (&wanted.shape, &collection.value) {
            for item in items.iter() {
                self.check_choice(&wanted.shape, item.as_str(), span);
            }
        }
    }

    pub(super) fn check_order(&mut self, left: &Shape, right: &Shape, span: Span) {
        if matches!(left, Shape::QuantityText) || matches!(right, Shape::QuantityText) {
            self.warn(span, format_args!("this compares by the alphabet{USE_QUANTITY}"));
        }
    }

    /// The empty string commonly stands for a field that is absent.
    pub(super) fn check_choice(&mut self, field: &Shape, constant: Option<&str>, span: Span) {
        if let (Shape::Choice(choices), Some(constant)) = (field, constant)
            && !constant.is_empty()
            && !choices.contains(&constant)
        {
            self.warn(
                span,
                format_args!("{} is not one of {}", quoted(constant), choices.join(", ")),
            );
        }
    }
}

/// What most often mends operands that do not fit.
pub(super) fn advice(operands: &[&Shape]) -> &'static str {
    if operands.iter().any(|shape| shape.is(RuntimeType::Optional)) {
        return "; give the optional a default with orValue()";
    }
    if operands.iter().any(|shape| matches!(shape, Shape::QuantityText)) {
        return USE_QUANTITY;
    }
    if operands.iter().any(|shape| shape.is(RuntimeType::Quantity)) {
        return "; quantities have isLessThan(), isGreaterThan(), add() and asInteger()";
    }
    ""
}
