//! The format of a `PolicyTest`. It is strict, since a misspelt expectation would be a test that cannot fail.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{offline::Verdict, options::Change};

const MAX_CASES: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyTest {
    api_version: String,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata", default)]
    _metadata: IgnoredAny,
    pub policies: Vec<PathBuf>,
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Case {
    pub name: String,
    pub file: Option<PathBuf>,
    pub object: Option<Value>,
    /// The object as it is stored, or the name of a file that holds it.
    pub old: Option<Value>,
    pub operation: Option<Change>,
    pub namespace_labels: Option<BTreeMap<String, String>>,
    #[serde(rename = "as")]
    pub user: Option<String>,
    #[serde(default, rename = "asGroups")]
    pub groups: Vec<String>,
    pub expect: Expectation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub verdict: Option<Verdict>,
    /// Each is `policy` or `policy/part`.
    #[serde(default)]
    pub by: Vec<String>,
    /// Those that must fail to be evaluated, named in the same way.
    #[serde(default)]
    pub errors: Vec<String>,
    pub cel: Option<String>,
}

impl PolicyTest {
    pub fn read(json: &Value) -> Result<Self> {
        let test: Self = serde_path_to_error::deserialize(json)?;
        ensure!(
            test.api_version == "podusher.dev/v1alpha1",
            "apiVersion: must be podusher.dev/v1alpha1"
        );
        ensure!(!test.policies.is_empty(), "policies: must not be empty");
        ensure!(
            (1..=MAX_CASES).contains(&test.cases.len()),
            "cases: must have from 1 to {MAX_CASES} items"
        );
        Ok(test)
    }
}

impl Case {
    pub fn check(&self) -> Result<()> {
        let Expectation {
            verdict,
            by,
            errors,
            cel,
        } = &self.expect;
        ensure!(
            verdict.is_some() || cel.is_some() || !by.is_empty() || !errors.is_empty(),
            "expect: needs verdict, by, errors or cel"
        );
        ensure!(
            *verdict != Some(Verdict::Admitted) || by.is_empty(),
            "expect.by: nothing acts on a Pod that is Admitted"
        );
        ensure!(
            *verdict != Some(Verdict::Denied) || cel.is_none(),
            "expect.cel: there is no Pod to test once it is Denied"
        );
        ensure!(self.old.is_some() || self.operation.is_none(), "operation: needs old");
        ensure!(self.user.is_some() || self.groups.is_empty(), "asGroups: needs as");
        Ok(())
    }
}
