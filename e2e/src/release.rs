//! What each release offered and stored, and how today's programs are held to it.
//!
//! An interface is reduced to promises, one line of text each, such as `--port defaults to 443`. Today's must include
//! all of each release's. So an addition passes, and a removal or a change fails with the line that it broke.

use std::{collections::BTreeSet, fmt, path::PathBuf};

use serde_json::Value;

use crate::{documents, repository, yaml};

pub type Promises = BTreeSet<String>;

/// A release whose files are frozen in `e2e/released`. A later one is greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    major: u32,
    minor: u32,
}

pub const V0_1: Release = Release { major: 0, minor: 1 };
pub const V0_2: Release = Release { major: 0, minor: 2 };
pub const ALL: [Release; 2] = [V0_1, V0_2];

/// The releases that have what came with `first`.
pub fn since(first: Release) -> impl Iterator<Item = Release> {
    ALL.into_iter().filter(move |release| *release >= first)
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.0", self.major, self.minor)
    }
}

impl Release {
    /// A path among the frozen files.
    pub fn path(self, name: &str) -> PathBuf {
        repository(&format!("e2e/released/{self}")).join(name)
    }

    pub fn read(self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name} of {self}: {error}"))
    }

    /// A frozen YAML or JSON file that holds one value.
    pub fn value(self, name: &str) -> Value {
        yaml(&self.read(name))
    }

    /// The names of the files in a frozen folder, without its subfolders.
    pub fn files(self, folder: &str) -> Vec<String> {
        let mut names = Vec::new();
        for entry in self.path(folder).read_dir().unwrap() {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                names.push(entry.file_name().into_string().unwrap());
            }
        }
        assert!(!names.is_empty(), "{folder} of {self} is empty");
        names.sort();
        names
    }

    /// The samples, and the policy with every field.
    pub fn policies(self) -> Vec<Value> {
        let mut policies = Vec::new();
        for file in self.files("policies") {
            policies.extend(documents(&self.read(&format!("policies/{file}"))));
        }
        // A sample can bring objects of Kubernetes' own.
        policies.retain(|object| object["kind"] == "AdmissionPolicy");
        policies
    }

    #[track_caller]
    pub fn assert_kept(self, what: &str, released: &Promises, today: &Promises) {
        assert!(
            !released.is_empty(),
            "{what}: no promise was found in the file of {self}"
        );
        let broken: Vec<_> = released.difference(today).collect();
        assert!(
            broken.is_empty(),
            "{what}: these held in {self}, and no longer do: {broken:#?}"
        );
    }

    /// Asserts that `today` has every field of a frozen file, with its type and its value.
    /// Under the keys in `free`, such as those of times and prose, the values may differ.
    #[track_caller]
    pub fn assert_fields_kept(self, file: &str, today: &Value, free: &[&str]) {
        let (mut released_fields, mut todays_fields) = (Promises::new(), Promises::new());
        add_fields("", &self.value(file), free, &mut released_fields);
        add_fields("", today, free, &mut todays_fields);
        self.assert_kept(file, &released_fields, &todays_fields);
    }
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
