//! Checks fields and indexes.

use super::{ANY_POD, ANY_REQUEST, Checked, Checker, shape::Shape};
use crate::{
    ast::{Expr, Global, Kind, Presence, Span},
    schema::Schema,
    text::{nearest, quoted, suggestion},
    types::RuntimeType,
    value::{Map, Val},
};

/// The resources whose names have no domain, besides `hugepages-*`.
const BUILT_IN_RESOURCES: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "storage"];

impl<'a> Checker<'a> {
    pub(super) fn select(&mut self, operand: &'a Expr, field: &'a str, presence: Presence, span: Span) -> Shape {
        let container = self.expr(operand);
        if self.is_same_for_every_pod(operand, field) {
            self.inputs.varies = false;
        }
        let key = Checked {
            shape: Shape::STRING,
            value: Some(Val::from(field)),
        };
        self.access(&container, &key, presence, span)
    }

    pub(super) fn index(&mut self, operand: &'a Expr, key: &'a Expr, presence: Presence) -> Shape {
        let container = self.expr(operand);
        let checked_key = self.expr(key);
        self.access(&container, &checked_key, presence, key.span)
    }

    fn is_same_for_every_pod(&self, operand: &Expr, field: &str) -> bool {
        let named = match operand.kind {
            Kind::Variable(index) => &self.variables[index].program.root,
            _ => operand,
        };
        match named.kind {
            Kind::Global(Global::Object) => ANY_POD.get(field).is_some(),
            Kind::Global(Global::Request) => ANY_REQUEST.get(field).is_some(),
            _ => false,
        }
    }

    fn access(&mut self, container: &Checked<'a>, key: &Checked<'a>, presence: Presence, span: Span) -> Shape {
        if let (Some(Val::Map(Map::Json(constant))), Some(name)) = (&container.value, key.text())
            && !constant.contains_key(name)
        {
            let meant = nearest(name, constant.keys().map(String::as_str));
            // An optional parameter may well be absent, unless another differs from it by a slip of the finger.
            let is_slip = meant.is_some_and(|meant| strsim::osa_distance(name, meant) == 1);
            if presence == Presence::Required || is_slip {
                return self.give_up(span, format_args!("no such key: {}{}", quoted(name), suggestion(meant)));
            }
        }
        let found = match &container.shape {
            // Once a chain is optional, the rest of it is.
            Shape::Optional(inner) => return Shape::optional(self.member(inner, key, span)),
            plain => self.member(plain, key, span),
        };
        match presence {
            Presence::Required => found,
            Presence::Optional => Shape::optional(found),
        }
    }

    pub(super) fn member(&mut self, container: &Shape, key: &Checked<'a>, span: Span) -> Shape {
        match (container, key.text()) {
            (Shape::Dyn | Shape::Nothing, _) => Shape::Dyn,
            (Shape::Object(schema), Some(name)) => match self.field(*schema, name, span) {
                Some(field) => Shape::of_field(field),
                None => Shape::Dyn,
            },
            (Shape::Object(_), None) if key.shape.may_be(RuntimeType::String) => Shape::Dyn,
            (Shape::Map(keys, values), name) if keys.is_like(&key.shape) => {
                if let (Shape::QuantityText, Some(name)) = (&**values, name) {
                    self.check_resource_name(name, span);
                }
                (**values).clone()
            }
            (Shape::List(item), _) if key.shape.is_like(&Shape::INT) => (**item).clone(),
            (Shape::List(_), Some(name)) => self.give_up(
                span,
                format_args!(
                    "{container} has no field {}; go through it with all(), exists() or map()",
                    quoted(name)
                ),
            ),
            (_, Some(name)) => self.give_up(span, format_args!("{container} has no field {}", quoted(name))),
            (_, None) => self.give_up(span, format_args!("{container} has no key of type {}", key.shape)),
        }
    }

    /// Warns if the object has no such field.
    pub(super) fn field(&mut self, object: Schema, name: &str, span: Span) -> Option<Schema> {
        let field = object.field(name);
        if field.is_known_field() {
            return Some(field);
        }
        let meant = match object.nearest_field(name) {
            Some(sibling) => suggestion(Some(sibling)),
            None => suggestion(one_level_down(object, name).as_deref()),
        };
        self.give_up(
            span,
            format_args!("{} has no field {}{meant}", object.type_name(), quoted(name)),
        );
        None
    }

    fn check_resource_name(&mut self, name: &str, span: Span) {
        if !name.contains('/') && !name.starts_with("hugepages-") && !BUILT_IN_RESOURCES.contains(&name) {
            let advice = match nearest(name, BUILT_IN_RESOURCES.into_iter()) {
                None => "; a device's name has a domain, as nvidia.com/gpu does".to_owned(),
                meant => suggestion(meant),
            };
            self.warn(span, format_args!("there is no resource {}{advice}", quoted(name)));
        }
    }
}

/// As `securityContext.privileged`, for a container's `privileged`.
fn one_level_down(object: Schema, name: &str) -> Option<String> {
    let (parent, _) = object.fields().find(|(_, field)| field.field(name).is_known_field())?;
    Some(format!("{parent}.{name}"))
}
