//! Reads what a run left behind as a denial, a result or an error.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::worker::Answer;

const MAX_WARNINGS: usize = 32;

/// What a playbook that ran to its end has said.
#[derive(Default)]
pub struct Verdict {
    pub denial: Option<String>,
    pub object: Option<Value>,
    pub warnings: Vec<String>,
}

impl Verdict {
    pub fn read(answer: &Answer) -> Result<Self> {
        let denial = match answer.code.context("the hook timed out")? {
            0 if answer.hostless.is_empty() => None,
            0 => bail!("a play matched no host; write hosts: localhost"),
            2 if !answer.failure.is_empty() => Some(answer.failure.clone()),
            2 => bail!("a task could not run; the hook server's log has the cause"),
            code => bail!("Ansible stopped with the code {code}; the hook server's log has its output"),
        };
        let mut verdict = Self {
            denial,
            ..Self::default()
        };
        for line in answer.results.lines() {
            let mut result: Map<_, _> =
                serde_json::from_str(line).context("podusher_result was given over 8 MiB, or what JSON cannot hold")?;
            ensure!(
                result.get("object").is_none_or(Value::is_object),
                "podusher_result needs a mapping as its object"
            );
            verdict.object = result.remove("object").or(verdict.object);
            let warnings = result.remove("warnings").map(|given| {
                if let Value::Array(all) = given {
                    all
                } else {
                    vec![given]
                }
            });
            let text = |warning: Value| warning.as_str().map_or_else(|| warning.to_string(), str::to_owned);
            // The API server drops a warning that holds a control character.
            verdict.warnings.extend(
                warnings
                    .into_iter()
                    .flatten()
                    .map(|warning| text(warning).replace(char::is_control, " ")),
            );
        }
        verdict.warnings.truncate(MAX_WARNINGS);
        Ok(verdict)
    }
}
