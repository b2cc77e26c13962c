//! The path language, and its translation to GraphQL.
//!
//! A path is steps such as `/policy:tenants/violation@all/pod/name`. Field names are checked against the schema,
//! and the names after `:` travel as variables, so nothing that a user types becomes query text.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Context, Result, bail, ensure};
use async_graphql_parser::types::{BaseType, Type, TypeKind, TypeSystemDefinition};
use podusher_engine::quoted;
use serde_json::{Map, Value, json};

const MAX_LENGTH: usize = 2048;
const MAX_STEPS: usize = 9;

pub struct Field {
    /// The type of its value or of its items.
    kind: String,
    pub takes_name: bool,
}

type Fields = BTreeMap<String, Field>;

static TYPES: LazyLock<BTreeMap<String, Fields>> = LazyLock::new(|| {
    fn named(kind: &Type) -> String {
        match &kind.base {
            BaseType::Named(name) => name.to_string(),
            BaseType::List(item) => named(item),
        }
    }
    let definitions = async_graphql_parser::parse_schema(include_str!("../schema.graphql"))
        .into_iter()
        .flat_map(|schema| schema.definitions);
    let objects = definitions.filter_map(|definition| {
        let TypeSystemDefinition::Type(definition) = definition else {
            return None;
        };
        let TypeKind::Object(object) = definition.node.kind else {
            return None;
        };
        let fields = object.fields.into_iter().map(|field| {
            (
                field.node.name.to_string(),
                Field {
                    kind: named(&field.node.ty.node),
                    takes_name: !field.node.arguments.is_empty(),
                },
            )
        });
        Some((definition.node.name.to_string(), fields.collect()))
    });
    objects.collect()
});

impl Field {
    pub fn is_object(&self) -> bool {
        TYPES.contains_key(&self.kind)
    }
}

pub struct Path {
    steps: Vec<(&'static str, Option<String>)>,
    /// The type that it ends at.
    pub kind: &'static str,
}

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_LENGTH, "a path has at most {MAX_LENGTH} bytes");
        let mut path = Self {
            steps: Vec::new(),
            kind: "Query",
        };
        for step in text.split('/').filter(|step| !step.is_empty()) {
            let (word, name) = match step.split_once(':') {
                Some((word, name)) => (word, Some(name.to_owned())),
                None => (step.strip_suffix("@all").unwrap_or(step), None),
            };
            let fields = path
                .fields()
                .with_context(|| format!("nothing follows a plain value, but {} does", quoted(step)))?;
            let Some((word, field)) = fields.get_key_value(word) else {
                bail!(
                    "{} has no {}; it has {}",
                    path.kind,
                    quoted(word),
                    fields.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
                );
            };
            ensure!(
                field.takes_name || step == word,
                "{word} is not a list of objects, so it takes neither :NAME nor @all"
            );
            ensure!(name.as_deref() != Some(""), "a name must follow {word}:");
            ensure!(path.steps.len() < MAX_STEPS, "a path has at most {MAX_STEPS} steps");
            path.steps.push((word, name));
            path.kind = &field.kind;
        }
        Ok(path)
    }

    /// What may follow.
    pub fn fields(&self) -> Option<&'static Fields> {
        TYPES.get(self.kind)
    }

    pub fn has(&self, word: &str) -> bool {
        self.steps.iter().any(|(step, _)| *step == word)
    }

    /// The body of the GraphQL request.
    pub fn request(&self) -> Value {
        let scalars = self
            .fields()
            .into_iter()
            .flatten()
            .filter(|(_, field)| !field.is_object());
        let mut selection = scalars.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ");
        let mut variables = Map::new();
        for (index, (word, name)) in self.steps.iter().enumerate().rev() {
            let argument = name.as_ref().map(|name| {
                variables.insert(format!("n{index}"), name.as_str().into());
                format!("(name: $n{index})")
            });
            let inner = if selection.is_empty() {
                String::new()
            } else {
                format!(" {{ id {selection} }}")
            };
            selection = format!("{word}{}{inner}", argument.unwrap_or_default());
        }
        let declared: Vec<_> = variables.keys().map(|name| format!("${name}: String")).collect();
        let declared = if declared.is_empty() {
            String::new()
        } else {
            format!("({})", declared.join(", "))
        };
        json!({"query": format!("query{declared} {{ {selection} }}"), "variables": variables})
    }

    /// Adds what the path names in an answer to `found`. An object that is reached twice, or from two replicas,
    /// counts once.
    pub fn collect(&self, data: &Value, found: &mut BTreeMap<String, Value>) {
        let mut reached = vec![(String::new(), data)];
        for (word, _) in &self.steps {
            let next = reached.into_iter().flat_map(|(id, parent)| {
                let children = parent[word]
                    .as_array()
                    .map_or(std::slice::from_ref(&parent[word]), Vec::as_slice);
                let present = children.iter().enumerate().filter(|(_, child)| !child.is_null());
                present.map(move |(index, child)| {
                    (
                        child["id"]
                            .as_str()
                            .map_or_else(|| format!("{id} {index:04}"), str::to_owned),
                        child,
                    )
                })
            });
            reached = next.collect();
        }
        found.extend(reached.into_iter().map(|(id, value)| (id, value.clone())));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_travel_as_variables() {
        let request = Path::parse("/policy:a\") { x/violation@all/pod/name")
            .unwrap()
            .request();
        assert_eq!(
            request["query"],
            "query($n0: String) { policy(name: $n0) { id violation { id pod { id name } } } }"
        );
        assert_eq!(request["variables"], json!({"n0": "a\") { x"}));
    }

    #[test]
    fn a_wrong_step_says_what_would_be_right() {
        let error = |text| Path::parse(text).err().unwrap().to_string();
        assert!(error("/policies").contains("it has certificate, decision, entry"));
        assert!(error("/policy/name/x").contains("nothing follows"));
        assert!(error("/violation/pod:a").contains("neither"));
        assert!(error("/policy:").contains("a name must follow"));
    }

    #[test]
    fn a_pod_that_breaks_two_policies_counts_once() {
        let pod = |namespace: &str| json!({"id": "v", "pod": {"id": format!("{namespace}/p"), "name": "p"}});
        let mut found = BTreeMap::new();
        Path::parse("/violation/pod/name")
            .unwrap()
            .collect(&json!({"violation": [pod("a"), pod("a"), pod("b")]}), &mut found);
        assert_eq!(found.len(), 2);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn whatever_parses_is_valid_graphql(text in "(/(policy|namespace|violation|pod|name)(@all|:\\PC{0,4})?){1,11}|\\PC*") {
            if let Some(path) = Path::parse(&text).ok().filter(|path| path.kind != "Query") {
                prop_assert!(async_graphql_parser::parse_query(path.request()["query"].as_str().unwrap()).is_ok());
            }
        }
    }
}
