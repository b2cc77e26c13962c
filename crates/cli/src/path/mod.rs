//! The path language, and its translation to GraphQL.
//!
//! A path is steps such as `/policy:tenants/violation@all/pod/name`. Field names are checked against the schema,
//! and the names after `:` travel as variables, so nothing that a user types becomes query text.

mod schema;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use podusher_engine::quoted;
use serde::Serialize;
use serde_json::{Map, Value};

use self::schema::Fields;

const MAX_LENGTH: usize = 2048;
const MAX_STEPS: usize = 9;

pub struct Path {
    steps: Vec<Step>,
    /// The type that it ends at.
    pub kind: &'static str,
}

struct Step {
    field: &'static str,
    /// What follows the `:`.
    name: Option<String>,
}

/// A path in GraphQL.
#[derive(Serialize)]
pub struct Request {
    pub query: String,
    pub variables: Map<String, Value>,
}

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_LENGTH, "a path has at most {MAX_LENGTH} bytes");
        let mut path = Self {
            steps: Vec::new(),
            kind: "Query",
        };
        for step in text.split('/') {
            if !step.is_empty() {
                path.push(step)?;
            }
        }
        Ok(path)
    }

    fn push(&mut self, step: &str) -> Result<()> {
        let (word, name) = match step.split_once(':') {
            Some((word, name)) => (word, Some(name)),
            None => (step.strip_suffix("@all").unwrap_or(step), None),
        };
        let Some(fields) = self.fields() else {
            bail!("nothing follows a plain value, but {} does", quoted(step));
        };
        let Some((word, field)) = fields.get_key_value(word) else {
            let known: Vec<_> = fields.keys().map(String::as_str).collect();
            bail!("{} has no {}; it has {}", self.kind, quoted(word), known.join(", "));
        };
        ensure!(
            field.takes_name || step == word,
            "{word} is not a list of objects, so it takes neither :NAME nor @all"
        );
        ensure!(name != Some(""), "a name must follow {word}:");
        ensure!(self.steps.len() < MAX_STEPS, "a path has at most {MAX_STEPS} steps");
        self.steps.push(Step {
            field: word,
            name: name.map(str::to_owned),
        });
        self.kind = &field.kind;
        Ok(())
    }

    /// What may follow. `None` if the path ends at a plain value.
    pub fn fields(&self) -> Option<&'static Fields> {
        schema::fields_of(self.kind)
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn has(&self, field: &str) -> bool {
        self.steps.iter().any(|step| step.field == field)
    }

    /// The one policy whose violations it goes through, as in `/policy:tenants/denied/pod`.
    pub fn violated_policy(&self) -> Option<&str> {
        for pair in self.steps.windows(2) {
            if pair[0].field == "policy" && matches!(pair[1].field, "violation" | "denied") {
                return pair[0].name.as_deref();
            }
        }
        None
    }

    /// Nests the steps from the last one outwards. Each object is asked for its `id`, by which duplicates are found.
    pub fn request(&self) -> Request {
        let mut selection = self.plain_fields().join(" ");
        let mut variables = Map::new();
        for (index, step) in self.steps.iter().enumerate().rev() {
            let field = match &step.name {
                Some(name) => {
                    variables.insert(format!("n{index}"), name.as_str().into());
                    format!("{}(name: $n{index})", step.field)
                }
                None => step.field.to_owned(),
            };
            selection = if selection.is_empty() {
                field
            } else {
                format!("{field} {{ id {selection} }}")
            };
        }
        let declarations: Vec<_> = variables.keys().map(|name| format!("${name}: String")).collect();
        let query = if declarations.is_empty() {
            format!("query {{ {selection} }}")
        } else {
            format!("query({}) {{ {selection} }}", declarations.join(", "))
        };
        Request { query, variables }
    }

    /// What is shown of the objects that the path ends at.
    fn plain_fields(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for (name, field) in self.fields().into_iter().flatten() {
            if !field.is_object() {
                names.push(name.as_str());
            }
        }
        names
    }

    /// Adds what the path names in an answer to `found`. An object that is reached twice, or from two replicas,
    /// counts once.
    pub fn collect(&self, data: &Value, found: &mut BTreeMap<String, Value>) {
        let mut reached = vec![(String::new(), data)];
        for step in &self.steps {
            let mut next = Vec::new();
            for (parent_id, parent) in reached {
                next.extend(identified(&parent_id, &parent[step.field]));
            }
            reached = next;
        }
        for (id, value) in reached {
            // A Pod that any policy would deny is shown so.
            if found.get(&id).is_none_or(|known| known["verdict"] != "Denied") {
                found.insert(id, value.clone());
            }
        }
    }
}

/// The value of a field, or each of its items, with an id.
fn identified<'a>(parent_id: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    let children = match value {
        Value::Array(items) => items.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut all = Vec::new();
    for (index, child) in children.iter().enumerate() {
        if child.is_null() {
            continue;
        }
        let id = match child["id"].as_str() {
            Some(id) => id.to_owned(),
            // A plain value has none. The zeros keep a list in its order.
            None => format!("{parent_id} {index:04}"),
        };
        all.push((id, child));
    }
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn names_travel_as_variables() {
        let request = Path::parse("/policy:a\") { x/violation@all/pod/name")
            .unwrap()
            .request();
        let request = json!(request);
        assert_eq!(
            request["query"],
            "query($n0: String) { policy(name: $n0) { id violation { id pod { id name } } } }"
        );
        assert_eq!(request["variables"], json!({"n0": "a\") { x"}));
    }

    #[test]
    fn a_wrong_step_says_what_would_be_right() {
        let error = |text| Path::parse(text).err().unwrap().to_string();
        assert!(error("/policies").contains("it has certificate, decision, denied, entry"));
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
                prop_assert!(async_graphql_parser::parse_query(path.request().query).is_ok());
            }
        }
    }
}
