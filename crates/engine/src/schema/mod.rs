//! The one model of a Pod's shape: its fields, their types, the keys of its lists and its defaults.
//!
//! `pod.json` is generated from the OpenAPI of a real API server by `make pod-schema`, and a test holds it to that.
//! A [`Schema`] stands for one place in a Pod, and is reached by the path to it: `ports` means something only under a
//! container. A cluster may be newer than the file, so a field that is not in it is no error. Its type is [`Type::Any`].
//!
//! `request.json`, in the same form, describes what rules are given of the request and of the namespace.

mod lint;
mod types;
mod unpublished;

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;

pub use self::lint::Flaws;
pub(crate) use self::types::{TypeError, check_types};
use crate::model::text::nearest;

pub(crate) const INIT_CONTAINERS: &str = "initContainers";
pub(crate) const CONTAINERS: &str = "containers";
pub(crate) const EPHEMERAL_CONTAINERS: &str = "ephemeralContainers";

/// The lists of containers that a Pod's author writes. Only `kubectl debug` adds to the third, the ephemeral one.
pub const AUTHORED_CONTAINERS: [&str; 2] = [INIT_CONTAINERS, CONTAINERS];
pub(crate) const ALL_CONTAINERS: [&str; 3] = [INIT_CONTAINERS, CONTAINERS, EPHEMERAL_CONTAINERS];

#[derive(Deserialize)]
struct Field {
    /// As Go writes it: `[]T` is a list, and `map[string]T` a map.
    #[serde(rename = "type")]
    type_name: &'static str,
    /// The fields that identify an item of a list. Empty for a set, and absent for an atomic list.
    keys: Option<Vec<&'static str>>,
    default: Option<Value>,
    /// For a string, the only values that it can have.
    values: Option<Vec<&'static str>>,
    /// Whether the API server leaves out `false`, `0` or an empty string.
    #[serde(skip)]
    omits_zero: bool,
}

type Fields = BTreeMap<&'static str, Field>;

/// The fields of each type of object, by the type's name.
static OBJECTS: LazyLock<BTreeMap<&str, Fields>> = LazyLock::new(|| {
    let mut objects: BTreeMap<&str, Fields> = BTreeMap::new();
    for file in [include_str!("pod.json"), include_str!("request.json")] {
        // Tests show that they parse.
        objects.append(&mut serde_json::from_str(file).unwrap_or_default());
    }
    for (object, fields) in &mut objects {
        for (name, field) in fields {
            field.omits_zero = unpublished::omits_zero(object, name, field.type_name);
        }
    }
    for (object, field, default) in unpublished::defaults() {
        if let Some(field) = objects.get_mut(object).and_then(|fields| fields.get_mut(field)) {
            field.default = Some(default);
        }
    }
    objects
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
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

/// What one place in a Pod holds.
#[derive(Clone, Copy)]
pub(crate) struct Schema {
    type_name: &'static str,
    field: Option<&'static Field>,
}

impl Schema {
    pub(crate) const POD: Self = Self::of_type("Pod");
    pub(crate) const REQUEST: Self = Self::of_type("Request");
    pub(crate) const NAMESPACE: Self = Self::of_type("Namespace");
    const UNKNOWN: Self = Self::of_type("");

    /// By [its name](Self::type_name).
    pub(crate) const fn of_type(type_name: &'static str) -> Self {
        Self { type_name, field: None }
    }

    pub(crate) fn kind(self) -> Type {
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
            name if OBJECTS.contains_key(name) => Type::Object,
            _ => Type::Any,
        }
    }

    /// Kubernetes' name for its type, such as `Container`.
    pub(crate) fn type_name(self) -> &'static str {
        self.type_name
    }

    /// Whether this is a field that its parent is known to have.
    pub(crate) fn is_known_field(self) -> bool {
        self.field.is_some()
    }

    /// Whether the API server leaves this field out when it is `false`, `0` or an empty string.
    pub(crate) fn omits_zero(self) -> bool {
        self.field.is_some_and(|field| field.omits_zero)
    }

    /// The field that the author of an unknown one most likely meant.
    pub(crate) fn nearest_field(self, unknown: &str) -> Option<&'static str> {
        nearest(unknown, self.fields().map(|(name, _)| name))
    }

    /// A field of an object, or a value of a map.
    pub(crate) fn field(self, name: &str) -> Self {
        if let Some(values) = self.type_name.strip_prefix("map[string]") {
            return Self::of_type(values);
        }
        match OBJECTS.get(self.type_name).and_then(|fields| fields.get(name)) {
            Some(field) => Self {
                type_name: field.type_name,
                field: Some(field),
            },
            None => Self::UNKNOWN,
        }
    }

    pub(crate) fn fields(self) -> impl Iterator<Item = (&'static str, Self)> {
        let fields = OBJECTS.get(self.type_name).into_iter().flatten();
        fields.map(|(name, field)| {
            (
                *name,
                Self {
                    type_name: field.type_name,
                    field: Some(field),
                },
            )
        })
    }

    /// An item of a list.
    pub(crate) fn item(self) -> Self {
        self.type_name.strip_prefix("[]").map_or(Self::UNKNOWN, Self::of_type)
    }

    /// The fields that identify an item of this list. With none, the item is its own identity. `None` for a list that
    /// is atomic, or unknown.
    pub(crate) fn list_keys(self) -> Option<&'static [&'static str]> {
        self.field?.keys.as_deref()
    }

    /// The values that this string can have, if they are few.
    pub(crate) fn choices(self) -> Option<&'static [&'static str]> {
        self.field?.values.as_deref()
    }

    /// What the API server puts here if the author leaves it out, where that is a constant.
    pub(crate) fn default_value(self) -> Option<&'static Value> {
        self.field?.default.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_means_what_its_path_makes_it() {
        let spec = Schema::POD.field("spec");
        let ports = spec.field(CONTAINERS).item().field("ports");
        assert_eq!(ports.list_keys(), Some(&["containerPort", "protocol"][..]));
        assert_eq!(ports.item().field("protocol").default_value(), Some(&json!("TCP")));
        assert_eq!(
            (spec.field("ports").kind(), spec.field("ports").list_keys()),
            (Type::Any, None)
        );
        assert_eq!(spec.field("overhead").field("cpu").kind(), Type::Quantity);
    }

    #[test]
    fn what_the_code_names_is_in_the_file() {
        let fields = Schema::POD.field("spec").fields();
        let lists: Vec<_> = fields
            .filter(|(_, list)| list.item().type_name.ends_with("Container"))
            .map(|(name, _)| name)
            .collect();
        assert_eq!(lists, [CONTAINERS, EPHEMERAL_CONTAINERS, INIT_CONTAINERS]);
        for (object, field, default) in unpublished::defaults() {
            assert_eq!(Schema::of_type(object).field(field).default_value(), Some(&default));
        }
    }
}
