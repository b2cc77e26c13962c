//! A place in a Pod, as CEL reaches it and as the schema types it.

use podusher_engine::{POD, Schema, Type};
use serde_json::json;

use super::logic::{Quantifier, Test};

#[derive(Clone)]
pub struct Place {
    /// It errs if the place is absent.
    pub path: String,
    /// The same as an optional, unless the place is always there.
    optional: Option<String>,
    pub schema: Schema,
    /// The last field on the way.
    field: String,
}

impl Place {
    pub fn pod() -> Self {
        Self::variable("object", POD)
    }

    pub fn variable(name: &str, schema: Schema) -> Self {
        Self {
            path: name.to_owned(),
            optional: None,
            schema,
            field: String::new(),
        }
    }

    /// `None` if no Pod has such a field.
    pub fn member(&self, key: &str) -> Option<Self> {
        let parent = self.optional.as_ref().unwrap_or(&self.path);
        let (path, optional) = match self.schema.kind() {
            Type::Map => (
                format!("{}[{}]", self.path, json!(key)),
                format!("{parent}[?{}]", json!(key)),
            ),
            Type::Object if self.schema.field(key).is_known_field() => {
                (format!("{}.{key}", self.path), format!("{parent}.?{key}"))
            }
            _ => return None,
        };
        let is_certain = self.optional.is_none() && self.always_has(key);
        Some(Self {
            path,
            optional: (!is_certain).then_some(optional),
            schema: self.schema.field(key),
            field: key.to_owned(),
        })
    }

    fn always_has(&self, key: &str) -> bool {
        matches!(
            (self.schema.type_name(), key),
            ("Pod", "metadata" | "spec") | ("PodSpec", "containers") | ("Container" | "EphemeralContainer", "name")
        )
    }

    /// The same place, in a test that has made sure of it.
    pub fn assumed(&self) -> Self {
        Self {
            optional: None,
            ..self.clone()
        }
    }

    pub fn is_present(&self) -> Test {
        let Some(optional) = &self.optional else {
            return Test::TRUE;
        };
        if optional.replacen(&format!(".?{}", self.field), &format!(".{}", self.field), 1) == self.path
            && self.path.ends_with(&self.field)
        {
            return Test::call(format!("has({})", self.path));
        }
        Test::call(format!("{optional}.hasValue()"))
    }

    /// `test` holds, or the place is absent.
    pub fn if_present(&self, test: Test) -> Test {
        match test {
            Test::Each {
                quantifier: Quantifier::All,
                list,
                variable,
                test,
            } if list == self.path && self.is_list() => Quantifier::All.over(&self.or("[]"), &variable, *test),
            other => self.is_present().implies(other),
        }
    }

    /// Its value, or else `default`.
    pub fn or(&self, default: &str) -> String {
        match &self.optional {
            Some(optional) => format!("{optional}.orValue({default})"),
            None => self.path.clone(),
        }
    }

    pub fn is_list(&self) -> bool {
        self.schema.kind() == Type::List
    }

    /// A variable for an item of this list.
    pub fn item(&self) -> Self {
        let name = match self.field.strip_suffix('s') {
            Some(_) if self.field.ends_with("ontainers") => "container",
            Some(singular) => singular,
            None => "item",
        };
        Self::variable(name, self.schema.item())
    }

    /// Its value as a string.
    pub fn text(&self) -> String {
        match self.schema.kind() {
            Type::String | Type::Quantity => self.path.clone(),
            _ => format!("string({})", self.path),
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.schema.kind(), Type::Int32 | Type::Int64)
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self.schema.kind(), Type::List | Type::Map | Type::Object)
    }
}
