//! Reads `watches.yaml`. What an Ansible operator keeps there is passed over; a stray key under `webhooks` is not.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Deserialize;
use serde_json::{Map, Value};

const MAX_BYTES: u64 = 1 << 20;
const MAX_HOOKS: usize = 128;
const MAX_SUBRESOURCES: usize = 16;
const MAX_SUBRESOURCE_BYTES: usize = 63;

#[derive(Deserialize)]
struct Watch {
    #[serde(default)]
    group: String,
    version: String,
    kind: String,
    webhooks: Option<Webhooks>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Webhooks {
    validating: Option<Vec<Settings>>,
    mutating: Option<Vec<Settings>>,
    conversion: Option<Vec<Settings>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub path: String,
    pub playbook: Option<PathBuf>,
    pub role: Option<PathBuf>,
    pub operations: Option<Vec<String>>,
    pub subresources: Option<Vec<String>>,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub failure_policy: FailurePolicy,
    pub timeout_seconds: Option<u64>,
    pub vars: Map<String, Value>,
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
    match_labels: std::collections::BTreeMap<String, String>,
    match_expressions: Vec<LabelSelectorRequirement>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// In the form that the API server stores, with one more term if given.
    pub fn with(&self, term: Option<LabelSelectorRequirement>) -> LabelSelector {
        let stored = |term: LabelSelectorRequirement| LabelSelectorRequirement {
            values: term.values.filter(|values| !values.is_empty()),
            ..term
        };
        let terms: Vec<_> = self.match_expressions.iter().cloned().chain(term).map(stored).collect();
        LabelSelector {
            match_labels: Some(self.match_labels.clone()).filter(|labels| !labels.is_empty()),
            match_expressions: Some(terms).filter(|terms| !terms.is_empty()),
        }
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
    /// Its playbook or role is an absolute path that exists.
    pub settings: Settings,
}

pub fn load(file: &Path) -> Result<Vec<Hook>> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "larger than the limit of 1 MiB");
        parse(
            &podusher_yaml::decode(&bytes)?,
            std::path::absolute(file)?.parent().unwrap_or(file),
        )
    };
    read().with_context(|| file.display().to_string())
}

fn parse(text: &str, folder: &Path) -> Result<Vec<Hook>> {
    let mut hooks = Vec::<Hook>::new();
    for document in podusher_yaml::parse(text)? {
        let watches: Option<Vec<Watch>> = serde_path_to_error::deserialize(document)
            .map_err(|error| anyhow!("{}: {}", error.path(), error.inner()))?;
        for Watch {
            group,
            version,
            kind,
            webhooks,
        } in watches.into_iter().flatten()
        {
            let Webhooks {
                validating,
                mutating,
                conversion,
            } = webhooks.unwrap_or_default();
            let lists = [
                (Purpose::Validating, validating),
                (Purpose::Mutating, mutating),
                (Purpose::Conversion, conversion),
            ];
            for (purpose, settings) in lists
                .into_iter()
                .flat_map(|(purpose, list)| list.into_iter().flatten().map(move |settings| (purpose, settings)))
            {
                let mut hook = Hook {
                    group: group.clone(),
                    version: version.clone(),
                    kind: kind.clone(),
                    purpose,
                    settings,
                };
                hook.check(&hooks, folder)
                    .with_context(|| format!("the hook {:?} of {kind}", hook.settings.path))?;
                hooks.push(hook);
            }
        }
    }
    Ok(hooks)
}

impl Hook {
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
            .trim_start_matches('/')
            .to_owned()
    }

    fn check(&mut self, earlier: &[Self], folder: &Path) -> Result<()> {
        let valid_path = |path: &str| podusher_webhook::parse_path(path).map_err(|expected| anyhow!(expected));
        ensure!(earlier.len() < MAX_HOOKS, "there are more than {MAX_HOOKS} hooks");
        ensure!(
            !self.version.contains('/')
                && !self.group.contains('/')
                && valid_path(&format!("/{}", self.api_version())).is_ok(),
            "its group or version is not valid"
        );
        valid_path(&self.settings.path)?;
        ensure!(
            earlier.iter().all(|other| other.settings.path != self.settings.path),
            "another hook has the same path"
        );
        let converts =
            |hook: &Self| hook.purpose == Purpose::Conversion && hook.group == self.group && hook.kind == self.kind;
        ensure!(
            !(converts(self) && earlier.iter().any(converts)),
            "a kind can have only one conversion hook"
        );

        if let Some(subresources) = &self.settings.subresources {
            ensure!(
                self.purpose != Purpose::Conversion,
                "a conversion hook cannot have subresources"
            );
            check_subresources(subresources)?;
        }

        let Settings {
            playbook,
            role,
            operations,
            timeout_seconds,
            ..
        } = &mut self.settings;
        ensure!(
            timeout_seconds.is_none_or(|seconds| (1..=30).contains(&seconds)),
            "timeoutSeconds must be between 1 and 30"
        );
        let is_known = |operation: &String| ["CREATE", "UPDATE", "DELETE", "CONNECT"].contains(&operation.as_str());
        let valid_operations = |all: &Vec<String>| *all == ["*"] || (!all.is_empty() && all.iter().all(is_known));
        ensure!(
            operations.as_ref().is_none_or(valid_operations),
            "operations must list some of CREATE, UPDATE, DELETE and CONNECT, or only *"
        );
        match (playbook, role) {
            (Some(playbook), None) => {
                *playbook = folder.join(&playbook);
                ensure!(playbook.is_file(), "the playbook {} does not exist", playbook.display());
            }
            (None, Some(role)) => {
                let found = [folder.join("roles").join(&role), folder.join(&role)]
                    .into_iter()
                    .find(|path| path.is_dir());
                *role = found.with_context(|| format!("the role {} does not exist", role.display()))?;
            }
            _ => bail!("needs either a playbook or a role"),
        }
        Ok(())
    }
}

fn check_subresources(names: &[String]) -> Result<()> {
    ensure!(
        !names.is_empty(),
        "subresources is empty; leave it out to cover only the resource itself"
    );
    ensure!(
        names.len() <= MAX_SUBRESOURCES,
        "subresources has more than the limit of {MAX_SUBRESOURCES} names"
    );
    for (index, name) in names.iter().enumerate() {
        ensure!(
            name.len() <= MAX_SUBRESOURCE_BYTES,
            "a name in subresources is longer than the limit of {MAX_SUBRESOURCE_BYTES} bytes"
        );
        ensure!(
            name.bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')),
            "subresources has {name:?}; write a name such as exec or status, of lower-case letters, digits and -"
        );
        ensure!(!names[..index].contains(name), "subresources has {name:?} twice");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const WATCHES: &str = "- {group: example.com, version: v1, kind: App, role: ignored, reconcilePeriod: 5s, finalizer: {name: a}}
- {version: v1, kind: Pod, webhooks: {validating: [{path: /a, playbook: Cargo.toml}], mutating: [{path: /b, role: src}]}}";

    fn read(text: &str) -> Result<Vec<Hook>> {
        parse(text, Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    #[test]
    fn an_operators_own_keys_are_passed_over() {
        let hooks = read(WATCHES).unwrap();
        assert_eq!(
            hooks
                .iter()
                .map(|hook| (hook.api_version(), hook.purpose))
                .collect::<Vec<_>>(),
            [("v1".into(), Purpose::Validating), ("v1".into(), Purpose::Mutating)]
        );
    }

    #[test]
    fn a_mistake_is_named() {
        let mistakes = [
            ("/b", "/a", "the hook \"/a\" of Pod: another hook has the same path"),
            ("Cargo.toml", "absent.yml", "absent.yml does not exist"),
            ("role: src", "role: absent", "the role absent does not exist"),
            (", role: src", "", "either a playbook or a role"),
            ("role: src", "role: src, timeoutSeconds: 31", "between 1 and 30"),
            ("role: src", "role: src, operations: [create]", "operations must"),
            (
                "role: src",
                "role: src, objectSelector: {a: b}",
                "[1].webhooks.mutating[0].objectSelector.a: unknown field",
            ),
            ("role: src", "role: src, subresources: []", "subresources is empty"),
            (
                "role: src",
                "role: src, subresources: exec",
                "subresources: invalid type",
            ),
            (
                "role: src",
                "role: src, subresources: [pods/exec]",
                "write a name such as exec",
            ),
            (
                "role: src",
                "role: src, subresources: [Exec]",
                "write a name such as exec",
            ),
            (
                "role: src",
                "role: src, subresources: ['*']",
                "write a name such as exec",
            ),
            ("role: src", "role: src, subresources: [exec, exec]", "\"exec\" twice"),
            (
                "mutating: [{",
                "conversion: [{subresources: [status], ",
                "a conversion hook cannot have subresources",
            ),
            ("mutating", "mutation", "unknown field `mutation`"),
            ("/b", "b", "expected a path"),
        ];
        for (from, to, expected) in mistakes {
            let error = format!("{:#}", read(&WATCHES.replace(from, to)).err().unwrap());
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn subresources_are_limited_in_number_and_length() {
        let names: Vec<_> = (0..17).map(|number| format!("name-{number}")).collect();
        check_subresources(&names[..16]).unwrap();
        assert!(
            check_subresources(&names)
                .unwrap_err()
                .to_string()
                .contains("limit of 16")
        );
        check_subresources(&["a".repeat(63)]).unwrap();
        assert!(
            check_subresources(&["a".repeat(64)])
                .unwrap_err()
                .to_string()
                .contains("limit of 63")
        );
    }

    proptest! {
        #[test]
        fn whatever_loads_has_something_to_run(start in 0..WATCHES.len(), cut in 0..9_usize, filler in "[-:{}\\[\\], &*!a\n]{0,3}") {
            let mut text = WATCHES.to_owned();
            text.replace_range(start..(start + cut).min(WATCHES.len()), &filler);
            for hook in read(&text).unwrap_or_default() {
                prop_assert!(hook.settings.playbook.xor(hook.settings.role).is_some_and(|path| path.exists()));
            }
        }
    }
}
