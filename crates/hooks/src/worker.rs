//! One warm Ansible process, and the messages that it exchanges with us. `python/worker.py` is the other end.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

use crate::hook::Settings;

/// How long after a run's limit the worker may take to clean up and answer.
const GRACE: Duration = Duration::from_secs(2);

/// Asks a worker to run a hook's playbook or role, with the fields of `input` as variables.
pub fn job(settings: &Settings, input: Value) -> Vec<u8> {
    let mut job = describe(settings);
    if let (Value::Object(variables), Value::Object(fields)) = (&mut job["variables"], input) {
        variables.extend(fields);
    }
    job.to_string().into()
}

/// Asks it only to read that, with the roles and modules that it names.
pub fn syntax_job(settings: &Settings) -> Vec<u8> {
    let mut job = describe(settings);
    job["only_read"] = true.into();
    job.to_string().into()
}

fn describe(settings: &Settings) -> Value {
    json!({
        "project": settings.project,
        "playbook": settings.playbook,
        "role": settings.role,
        "templates": settings.entry_vars,
        "variables": settings.vars,
    })
}

/// What a run left behind.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// Ansible's exit code, or `None` after a timeout.
    pub code: Option<i32>,
    pub output: String,
    /// The message of the last task that failed. Empty if it could not even run.
    pub failure: String,
    /// Not empty if a play matched no host.
    pub hostless: String,
    /// The arguments of each `podusher_result`, one to a line.
    pub results: String,
}

/// Dropping it kills its whole process group and removes its files.
pub struct Worker {
    child: Child,
    group: Option<Pid>,
    jobs: ChildStdin,
    answers: BufReader<ChildStdout>,
    _scratch: TempDir,
}

impl Worker {
    /// Returns once the worker has loaded Ansible.
    pub async fn spawn(mut command: Command, scratch: TempDir) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut child = command.spawn()?;
        let jobs = child.stdin.take().context("no pipes")?;
        let answers = child.stdout.take().context("no pipes")?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let mut worker = Self {
            child,
            group,
            jobs,
            answers: BufReader::new(answers),
            _scratch: scratch,
        };
        // Its first answer is empty, and says that it is ready.
        worker.answer().await?;
        Ok(worker)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// The worker keeps the time limit itself. After an error it must be dropped.
    pub async fn run(&mut self, job: &[u8], limit: Duration) -> Result<Answer> {
        timeout(limit + GRACE, self.exchange(job, limit))
            .await
            .context("the worker did not answer")?
    }

    async fn exchange(&mut self, job: &[u8], limit: Duration) -> Result<Answer> {
        let header = format!("{} {}\n", job.len(), limit.as_secs_f64());
        self.jobs.write_all(header.as_bytes()).await?;
        self.jobs.write_all(job).await?;
        self.answer().await
    }

    async fn answer(&mut self) -> Result<Answer> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line).await? > 0, "the worker has ended");
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            // It fails only if the group has ended already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
