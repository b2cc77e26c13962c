//! The object types of the inspection API, read from its schema.

use std::{collections::BTreeMap, sync::LazyLock};

use async_graphql_parser::types::{BaseType, ObjectType, Type, TypeKind, TypeSystemDefinition};

pub struct Field {
    /// The type of its value or of its items.
    pub kind: String,
    pub takes_name: bool,
}

impl Field {
    pub fn is_object(&self) -> bool {
        fields_of(&self.kind).is_some()
    }
}

pub type Fields = BTreeMap<String, Field>;

/// `None` for a scalar type.
pub fn fields_of(kind: &str) -> Option<&'static Fields> {
    static TYPES: LazyLock<BTreeMap<String, Fields>> = LazyLock::new(object_types);
    TYPES.get(kind)
}

fn object_types() -> BTreeMap<String, Fields> {
    let mut types = BTreeMap::new();
    // The schema is generated, and every test of a path fails if it does not parse.
    let Ok(schema) = async_graphql_parser::parse_schema(include_str!("../../schema.graphql")) else {
        return types;
    };
    for definition in schema.definitions {
        if let TypeSystemDefinition::Type(definition) = definition
            && let TypeKind::Object(object) = &definition.node.kind
        {
            types.insert(definition.node.name.to_string(), read_fields(object));
        }
    }
    types
}

fn read_fields(object: &ObjectType) -> Fields {
    let mut fields = Fields::new();
    for definition in &object.fields {
        let definition = &definition.node;
        let field = Field {
            kind: item_type(&definition.ty.node),
            takes_name: !definition.arguments.is_empty(),
        };
        fields.insert(definition.name.to_string(), field);
    }
    fields
}

fn item_type(kind: &Type) -> String {
    match &kind.base {
        BaseType::Named(name) => name.to_string(),
        BaseType::List(item) => item_type(item),
    }
}
