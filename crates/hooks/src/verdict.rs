//! Reads what a run left behind as a denial, a result or an error.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::worker::Answer;

const MAX_WARNINGS: usize = 32;
/// Ansible's exit code when a task has failed.
const TASK_FAILED: i32 = 2;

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
            TASK_FAILED if !answer.failure.is_empty() => Some(answer.failure.clone()),
            TASK_FAILED => bail!("a task could not run; the hook server's log has the cause"),
            code => bail!("Ansible stopped with the code {code}; the hook server's log has its output"),
        };
        let mut verdict = Self {
            denial,
            ..Self::default()
        };
        for line in answer.results.lines() {
            verdict.add_result(line)?;
        }
        verdict.warnings.truncate(MAX_WARNINGS);
        Ok(verdict)
    }

    /// Takes in the arguments of one `podusher_result`. The last object counts, and warnings add up.
    fn add_result(&mut self, line: &str) -> Result<()> {
        let mut result: Map<_, _> =
            serde_json::from_str(line).context("podusher_result was given over 8 MiB, or what JSON cannot hold")?;
        if let Some(object) = result.remove("object") {
            ensure!(object.is_object(), "podusher_result needs a mapping as its object");
            self.object = Some(object);
        }
        match result.remove("warnings") {
            Some(Value::Array(warnings)) => self.warnings.extend(warnings.into_iter().map(warning_text)),
            Some(warning) => self.warnings.push(warning_text(warning)),
            None => {}
        }
        Ok(())
    }
}

fn warning_text(warning: Value) -> String {
    let text = match warning {
        Value::String(text) => text,
        other => other.to_string(),
    };
    // The API server drops a warning that holds a control character.
    text.replace(char::is_control, " ")
}
