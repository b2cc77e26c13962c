//! The shape of the objects that expressions read: their fields, the types of those, the keys of lists, and defaults.
//!
//! A [`Schema`] stands for one place in an object, and is reached by the path to it: `ports` means something only under
//! a container. A cluster may be newer than the table, so a field that is not in it is no error. Its type is [`Type::Any`].

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;

use crate::text::nearest;

/// One field of one type of object.
#[derive(Deserialize)]
pub struct Field {
    /// As Go writes it: `[]T` is a list, and `map[string]T` a map.
    #[serde(rename = "type")]
    pub type_name: &'static str,
    /// The fields that identify an item of a list. Empty for a set, and absent for an atomic list.
    keys: Option<Vec<&'static str>>,
    /// What the API server puts here if the author leaves it out.
    pub default: Option<Value>,
    /// For a string, the only values that it can have.
    values: Option<Vec<&'static str>>,
    /// Whether the API server leaves out `false`, `0` or an empty string.
    #[serde(skip)]
    pub omits_zero: bool,
}

/// The fields of each type of object, by the type's name.
pub type Objects = BTreeMap<&'static str, BTreeMap<&'static str, Field>>;

/// What kind of value a place holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are OpenAPI's and Kubernetes' own")]
pub enum Type {
    Any,
    Bool,
    Int32,
    Int64,
    IntOrString,
    String,
    Quantity,
    Time,
    List,
    Map,
    Object,
}

/// What one place in an object holds.
#[derive(Clone, Copy)]
pub struct Schema {
    objects: &'static LazyLock<Objects>,
    type_name: &'static str,
    field: Option<&'static Field>,
}

impl Schema {
    /// A whole object of one of the table's types.
    pub const fn new(objects: &'static LazyLock<Objects>, type_name: &'static str) -> Self {
        Self {
            objects,
            type_name,
            field: None,
        }
    }

    /// Another type of the same table, by [its name](Self::type_name).
    #[must_use]
    pub const fn of_type(self, type_name: &'static str) -> Self {
        Self::new(self.objects, type_name)
    }

    fn of_field(self, field: &'static Field) -> Self {
        Self {
            type_name: field.type_name,
            field: Some(field),
            ..self
        }
    }

    /// What kind of value it holds.
    pub fn kind(self) -> Type {
        match self.type_name {
            "bool" => Type::Bool,
            "int32" => Type::Int32,
            "int64" => Type::Int64,
            "IntOrString" => Type::IntOrString,
            "string" => Type::String,
            "Quantity" => Type::Quantity,
            "Time" => Type::Time,
            name if name.starts_with("[]") => Type::List,
            name if name.starts_with("map[") => Type::Map,
            name if self.objects.contains_key(name) => Type::Object,
            _ => Type::Any,
        }
    }

    /// Kubernetes' name for its type, such as `Container`.
    pub fn type_name(self) -> &'static str {
        self.type_name
    }

    /// Whether this is a field that its parent is known to have.
    pub fn is_known_field(self) -> bool {
        self.field.is_some()
    }

    /// Whether the API server leaves this field out when it is `false`, `0` or an empty string.
    pub fn omits_zero(self) -> bool {
        self.field.is_some_and(|field| field.omits_zero)
    }

    /// The field that the author of an unknown one most likely meant.
    pub fn nearest_field(self, unknown: &str) -> Option<&'static str> {
        nearest(unknown, self.fields().map(|(name, _)| name))
    }

    /// A field of an object, or a value of a map.
    #[must_use]
    pub fn field(self, name: &str) -> Self {
        if let Some(values) = self.type_name.strip_prefix("map[string]") {
            return self.of_type(values);
        }
        match self.objects.get(self.type_name).and_then(|fields| fields.get(name)) {
            Some(field) => self.of_field(field),
            None => self.of_type(""),
        }
    }

    /// The fields of an object, by name.
    pub fn fields(self) -> impl Iterator<Item = (&'static str, Self)> {
        let fields = self.objects.get(self.type_name).into_iter().flatten();
        fields.map(move |(name, field)| (*name, self.of_field(field)))
    }

    /// An item of a list.
    #[must_use]
    pub fn item(self) -> Self {
        self.of_type(self.type_name.strip_prefix("[]").unwrap_or_default())
    }

    /// The fields that identify an item of this list. With none, the item is its own identity. `None` for a list that
    /// is atomic, or unknown.
    pub fn list_keys(self) -> Option<&'static [&'static str]> {
        self.field?.keys.as_deref()
    }

    /// The values that this string can have, if they are few.
    pub fn choices(self) -> Option<&'static [&'static str]> {
        self.field?.values.as_deref()
    }

    /// What the API server puts here if the author leaves it out, where that is a constant.
    pub fn default_value(self) -> Option<&'static Value> {
        self.field?.default.as_ref()
    }
}

#[cfg(test)]
pub(crate) mod example {
    use super::*;

    /// A little of a Pod.
    pub(crate) static OBJECTS: LazyLock<Objects> = LazyLock::new(|| {
        let table = r#"{
            "Request": {"namespace": {"type": "string"}},
            "Pod": {"kind": {"type": "string"}, "metadata": {"type": "Meta"}, "spec": {"type": "Spec"}},
            "Meta": {"labels": {"type": "map[string]string"}},
            "Spec": {"containers": {"type": "[]Container"}, "priority": {"type": "int32"}},
            "Container": {"name": {"type": "string"}, "image": {"type": "string"}, "resources": {"type": "Resources"}},
            "Resources": {"limits": {"type": "map[string]Quantity"}}
        }"#;
        serde_json::from_str(table).unwrap()
    });
}
