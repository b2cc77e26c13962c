//! A query that a release answered is still valid, and its answer has the same types.

use std::process::Command;

use async_graphql_parser::types::{FieldDefinition, TypeKind, TypeSystemDefinition};
use podusher_e2e::{
    binary,
    release::{self, Promises},
    run,
};

fn add_field(owner: &str, field: &FieldDefinition, promises: &mut Promises) {
    let name = format!("{owner}.{}", field.name.node);
    promises.insert(format!("{name} gives {}", field.ty.node));
    let mut required = Vec::new();
    for argument in &field.arguments {
        let argument = &argument.node;
        promises.insert(format!("{name} takes {}: {}", argument.name.node, argument.ty.node));
        if !argument.ty.node.nullable && argument.default_value.is_none() {
            required.push(argument.name.node.as_str());
        }
    }
    promises.insert(format!("{name} requires {required:?}"));
}

fn promises(schema: &str) -> Promises {
    let mut promises = Promises::new();
    for definition in async_graphql_parser::parse_schema(schema).unwrap().definitions {
        // No release has any other kind of type.
        if let TypeSystemDefinition::Type(definition) = definition
            && let TypeKind::Object(object) = &definition.node.kind
        {
            for field in &object.fields {
                add_field(&definition.node.name.node, &field.node, &mut promises);
            }
        }
    }
    promises
}

#[test]
fn the_schema_keeps_every_field_and_argument() {
    let today = run(Command::new(binary("podusher")).arg("schema"), "").assert_ok();
    for release in release::ALL {
        release.assert_kept("GraphQL", &promises(&release.read("schema.graphql")), &promises(&today));
    }
}
