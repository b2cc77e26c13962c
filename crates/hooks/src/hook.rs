//! A hook: the requests that it asks for, and the playbook or role that answers them.

use std::{collections::BTreeMap, path::PathBuf};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub path: String,
    pub playbook: Option<PathBuf>,
    pub role: Option<PathBuf>,
    pub operations: Option<Vec<String>>,
    pub subresources: Option<Vec<String>>,
    /// Without one, the hook leaves out the protected namespaces.
    pub namespace_selector: Option<Selector>,
    pub object_selector: Selector,
    pub failure_policy: FailurePolicy,
    pub timeout_seconds: Option<u64>,
    pub vars: Map<String, Value>,
    /// Those of its entry in `watches.yaml`. An Ansible operator evaluates the templates in them, and so do we.
    #[serde(skip)]
    pub entry_vars: Map<String, Value>,
    /// The folder of that file.
    #[serde(skip)]
    pub project: Option<PathBuf>,
}

impl Settings {
    /// As they are registered: some operations, or only `*`.
    pub fn operations(&self) -> Vec<&str> {
        match &self.operations {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => vec!["CREATE", "UPDATE"],
        }
    }

    pub fn asks_for(&self, operation: &str) -> bool {
        let operations = self.operations();
        operations == ["*"] || operations.contains(&operation)
    }

    /// All that the hook covers. The empty name is the resource itself.
    pub fn subresources(&self) -> Vec<&str> {
        match &self.subresources {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => vec![""],
        }
    }
}

#[derive(Default, Deserialize, PartialEq)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

/// Kubernetes' own type would take a misspelt selector for one that selects everything.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<LabelSelectorRequirement>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// In the form that the API server stores, with one more term if given.
    pub fn with(&self, term: Option<LabelSelectorRequirement>) -> LabelSelector {
        let mut stored = LabelSelector::default();
        if !self.match_labels.is_empty() {
            stored.match_labels = Some(self.match_labels.clone());
        }
        for mut term in self.match_expressions.iter().cloned().chain(term) {
            term.values.take_if(|values| values.is_empty());
            stored.match_expressions.get_or_insert_default().push(term);
        }
        stored
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Validating,
    Mutating,
    Conversion,
}

pub struct Hook {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub purpose: Purpose,
    /// Its playbook or role exists. It is an absolute path, or the full name of a collection's role.
    pub settings: Settings,
}

impl Hook {
    /// What a message calls it.
    pub fn description(&self) -> String {
        format!("the hook {:?} of {}", self.settings.path, self.kind)
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
            .trim_start_matches('/')
            .to_owned()
    }
}
