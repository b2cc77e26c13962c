//! What is known of a value before there is a Pod.

use std::{fmt, rc::Rc};

use crate::{
    schema::{self, Schema},
    types::RuntimeType,
    value::Val,
};

/// Below this many levels of lists, maps and optionals, nothing is known. That bounds the work on one shape.
const MAX_DEPTH: usize = 6;

/// A static type.
#[derive(Clone)]
pub(super) enum Shape {
    /// It could be anything.
    Dyn,
    /// An item of an empty list or map.
    Nothing,
    /// Any type that holds no other values.
    Plain(RuntimeType),
    /// A string such as `2Gi`.
    QuantityText,
    /// A string that is one of these.
    Choice(&'static [&'static str]),
    List(Rc<Self>),
    Map(Rc<Self>, Rc<Self>),
    Optional(Rc<Self>),
    /// At run time it is a map.
    Object(Schema),
}

impl Shape {
    pub(super) const BOOL: Self = Self::Plain(RuntimeType::Bool);
    pub(super) const INT: Self = Self::Plain(RuntimeType::Int);
    pub(super) const STRING: Self = Self::Plain(RuntimeType::String);

    pub(super) fn list(item: Self) -> Self {
        Self::List(item.nested())
    }

    pub(super) fn map(key: Self, value: Self) -> Self {
        Self::Map(key.nested(), value.nested())
    }

    pub(super) fn optional(inner: Self) -> Self {
        Self::Optional(inner.nested())
    }

    fn nested(self) -> Rc<Self> {
        Rc::new(if self.depth() < MAX_DEPTH { self } else { Self::Dyn })
    }

    fn depth(&self) -> usize {
        match self {
            Self::List(inner) | Self::Optional(inner) => 1 + inner.depth(),
            Self::Map(key, value) => 1 + key.depth().max(value.depth()),
            _ => 0,
        }
    }

    pub(super) fn of_field(field: Schema) -> Self {
        match field.kind() {
            schema::Type::Any | schema::Type::IntOrString => Self::Dyn,
            schema::Type::Bool => Self::BOOL,
            schema::Type::Int32 | schema::Type::Int64 => Self::INT,
            schema::Type::String | schema::Type::Time => field.choices().map_or(Self::STRING, Self::Choice),
            schema::Type::Quantity => Self::QuantityText,
            schema::Type::List => Self::list(Self::of_field(field.item())),
            schema::Type::Map => Self::map(Self::STRING, Self::of_field(field.field(""))),
            schema::Type::Object => Self::Object(field),
        }
    }

    /// It reads the items of a list, and nothing deeper.
    pub(super) fn of_value(value: &Val<'_>) -> Self {
        match value {
            Val::List(list) => {
                let items = list.iter().map(|item| Self::of_type(item.runtime_type()));
                Self::list(items.fold(Self::Nothing, |all, item| all.join(&item)))
            }
            Val::Optional(Some(inner)) => Self::optional(Self::of_value(inner)),
            _ => Self::of_type(value.runtime_type()),
        }
    }

    fn of_type(kind: RuntimeType) -> Self {
        match kind {
            RuntimeType::List => Self::list(Self::Dyn),
            RuntimeType::Map => Self::map(Self::Dyn, Self::Dyn),
            RuntimeType::Optional => Self::optional(Self::Dyn),
            // A parameter that is null today is one that its rule expects to be set some day.
            RuntimeType::Null => Self::Dyn,
            plain => Self::Plain(plain),
        }
    }

    /// `None` if it could be any.
    pub(super) fn runtime_type(&self) -> Option<RuntimeType> {
        match self {
            Self::Dyn | Self::Nothing => None,
            Self::Plain(kind) => Some(*kind),
            Self::QuantityText | Self::Choice(_) => Some(RuntimeType::String),
            Self::List(_) => Some(RuntimeType::List),
            Self::Map(..) | Self::Object(_) => Some(RuntimeType::Map),
            Self::Optional(_) => Some(RuntimeType::Optional),
        }
    }

    pub(super) fn is(&self, kind: RuntimeType) -> bool {
        self.runtime_type() == Some(kind)
    }

    pub(super) fn may_be(&self, kind: RuntimeType) -> bool {
        self.runtime_type().is_none_or(|own| own == kind)
    }

    pub(super) fn is_number(&self) -> bool {
        self.is(RuntimeType::Int) || self.is(RuntimeType::Uint) || self.is(RuntimeType::Double)
    }

    /// Whether it makes sense to compare the two, or to put one where the other goes.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(own), Self::List(other)) | (Self::Optional(own), Self::Optional(other)) => own.is_like(other),
            (Self::Map(own_key, own), Self::Map(other_key, other)) => own_key.is_like(other_key) && own.is_like(other),
            // A Pod's security context is like a container's, and a volume is not like a container.
            (Self::Object(own), Self::Object(other)) => {
                2 * shared_fields(*own, *other) >= own.fields().count().min(other.fields().count())
            }
            _ if self.is_number() && other.is_number() => true,
            _ => other.runtime_type().is_none_or(|kind| self.may_be(kind)),
        }
    }

    /// What is known of a value that is one of the two.
    pub(super) fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Nothing, known) | (known, Self::Nothing) => known.clone(),
            (Self::List(own), Self::List(other)) => Self::list(own.join(other)),
            (Self::Optional(own), Self::Optional(other)) => Self::optional(own.join(other)),
            (Self::Map(own_key, own), Self::Map(other_key, other)) => {
                Self::map(own_key.join(other_key), own.join(other))
            }
            (Self::Object(own), Self::Object(other)) => wider(*own, *other).map_or(Self::Dyn, Self::Object),
            (object @ Self::Object(_), Self::Map(key, _)) | (Self::Map(key, _), object @ Self::Object(_))
                if matches!(**key, Self::Nothing) =>
            {
                object.clone()
            }
            (Self::QuantityText, Self::QuantityText) => Self::QuantityText,
            (Self::Choice(own), Self::Choice(other)) if own == other => Self::Choice(own),
            _ => match (self.runtime_type(), other.runtime_type()) {
                (Some(own), Some(other)) if own == other => Self::of_type(own),
                _ => Self::Dyn,
            },
        }
    }
}

fn shared_fields(one: Schema, other: Schema) -> usize {
    if one.type_name() == other.type_name() {
        return one.fields().count();
    }
    one.fields()
        .filter(|(name, _)| other.field(name).is_known_field())
        .count()
}

/// The one that has every field of the other, as an ephemeral container has those of a container.
fn wider(one: Schema, other: Schema) -> Option<Schema> {
    let shared = shared_fields(one, other);
    if shared == other.fields().count() {
        return Some(one);
    }
    (shared == one.fields().count()).then_some(other)
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Nothing => out.write_str("dyn"),
            Self::Plain(RuntimeType::Null) => out.write_str("null"),
            Self::Plain(kind) => kind.fmt(out),
            Self::QuantityText | Self::Choice(_) => out.write_str("string"),
            Self::List(item) => write!(out, "list({item})"),
            Self::Map(key, value) => write!(out, "map({key}, {value})"),
            Self::Optional(inner) => write!(out, "optional({inner})"),
            Self::Object(schema) => out.write_str(schema.type_name()),
        }
    }
}
