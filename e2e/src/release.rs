//! What release 0.1.0 offered and stored, and how today's programs are held to it.
//!
//! An interface is reduced to promises, one line of text each, such as `--port defaults to 443`. Today's must include
//! all of the release's. So an addition passes, and a removal or a change fails with the line that it broke.

use std::{collections::BTreeSet, path::PathBuf};

use serde_json::Value;

use crate::{documents, repository, yaml};

pub type Promises = BTreeSet<String>;

/// A path among the frozen files.
pub fn path(name: &str) -> PathBuf {
    repository("e2e/released/0.1.0").join(name)
}

pub fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
}

/// A frozen YAML or JSON file that holds one value.
pub fn value(name: &str) -> Value {
    yaml(&read(name))
}

/// The names of the files in a frozen folder.
pub fn files(folder: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in path(folder).read_dir().unwrap() {
        names.push(entry.unwrap().file_name().into_string().unwrap());
    }
    assert!(!names.is_empty(), "{folder} is empty");
    names.sort();
    names
}

/// The samples, and the policy with every field.
pub fn policies() -> Vec<Value> {
    let mut policies = Vec::new();
    for file in files("policies") {
        policies.extend(documents(&read(&format!("policies/{file}"))));
    }
    policies
}

#[track_caller]
pub fn assert_kept(what: &str, released: &Promises, today: &Promises) {
    assert!(!released.is_empty(), "{what}: no promise was found in the frozen file");
    let broken: Vec<_> = released.difference(today).collect();
    assert!(
        broken.is_empty(),
        "{what}: these held in 0.1.0, and no longer do: {broken:#?}"
    );
}

/// Asserts that `today` has every field of a frozen file, with its type and its value.
/// Under the keys in `free`, such as those of times and prose, the values may differ.
#[track_caller]
pub fn assert_fields_kept(file: &str, today: &Value, free: &[&str]) {
    let (mut released_fields, mut todays_fields) = (Promises::new(), Promises::new());
    add_fields("", &value(file), free, &mut released_fields);
    add_fields("", today, free, &mut todays_fields);
    assert_kept(file, &released_fields, &todays_fields);
}

fn add_fields(path: &str, value: &Value, free: &[&str], promises: &mut Promises) {
    promises.insert(format!("{path} is present"));
    let kind = match value {
        // A null says nothing of the field's type.
        Value::Null => return,
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    promises.insert(format!("{path} is {kind}"));
    match value {
        Value::Array(items) => {
            for item in items {
                add_fields(&format!("{path}.[]"), item, free, promises);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                add_fields(&format!("{path}.{key}"), field, free, promises);
            }
        }
        scalar => {
            if !path.split('.').any(|key| free.contains(&key)) {
                promises.insert(format!("{path} = {scalar}"));
            }
        }
    }
}
