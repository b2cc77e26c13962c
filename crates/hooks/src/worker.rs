//! One warm Ansible process, and the folder that it works in.

use std::{path::PathBuf, process::Stdio, time::Duration};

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

use crate::{proof, version, watches::Settings};

const START_LIMIT: Duration = Duration::from_mins(2);

const FILES: [(&str, &str); 4] = [
    ("version.py", include_str!("../python/version.py")),
    ("worker.py", include_str!("../python/worker.py")),
    (
        "action/podusher_result.py",
        include_str!("../python/action/podusher_result.py"),
    ),
    (
        "callback/podusher_outcome.py",
        include_str!("../python/callback/podusher_outcome.py"),
    ),
];

/// How workers are started.
pub struct Ansible {
    python: PathBuf,
    /// Readable only by us, since its kubeconfig holds the proxy's secret.
    home: TempDir,
}

impl Ansible {
    pub fn prepare(python: PathBuf, proxy: &str) -> Result<Self> {
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": proxy}}], "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
        });
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let home = tempfile::Builder::new()
            .prefix("podusher-hooks")
            .permissions(private)
            .tempdir()
            .context("cannot make a temporary folder")?;
        for (name, text) in FILES
            .into_iter()
            .chain(proof::PLAYBOOKS)
            .chain([("kubeconfig", kubeconfig.to_string().as_str())])
        {
            let path = home.path().join(name);
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, text)?;
        }
        Ok(Self { python, home })
    }

    /// Checks every worker, not only the first: what is installed can change while the server runs.
    pub async fn start(&self) -> Result<Worker> {
        self.start_checked().await.with_context(|| {
            format!(
                "cannot start Ansible with {}; install ansible-core {} for it, or set --python",
                self.python.display(),
                version::TESTED
            )
        })
    }

    async fn start_checked(&self) -> Result<Worker> {
        let home = self.home.path();
        timeout(START_LIMIT, version::check(&self.python, &home.join("version.py"))).await??;
        let mut worker = self.spawn().await?;
        proof::check(&mut worker, home).await?;
        Ok(worker)
    }

    /// Returns once the worker has loaded Ansible.
    async fn spawn(&self) -> Result<Worker> {
        let (scratch, ours) = (tempfile::tempdir_in(&self.home)?, |name: &str| {
            self.home.path().join(name)
        });
        let plugins = |kind: &str| {
            let variable = format!("ANSIBLE_{}_PLUGINS", kind.to_uppercase());
            let theirs = std::env::var(&variable)
                .map(|folders| format!(":{folders}"))
                .unwrap_or_default();
            (variable, format!("{}{theirs}", ours(kind).display()))
        };
        let mut command = Command::new(&self.python);
        command
            .arg("-Wignore")
            .arg(ours("worker.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0);
        command
            .envs(["action", "callback"].map(plugins))
            .envs(["KUBECONFIG", "K8S_AUTH_KUBECONFIG"].map(|name| (name, ours("kubeconfig"))));
        command.envs(["TMPDIR", "ANSIBLE_LOCAL_TEMP"].map(|name| (name, scratch.path())));
        command.envs([
            ("ANSIBLE_GATHERING", "explicit"),
            ("ANSIBLE_PIPELINING", "1"),
            ("ANSIBLE_NOCOLOR", "1"),
            ("LC_ALL", "C.UTF-8"),
        ]);
        // With these, a client would go straight to the API server.
        command
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("KUBERNETES_SERVICE_PORT");

        let mut child = command.spawn()?;
        let (jobs, answers) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let mut worker = Worker {
            child,
            group,
            jobs,
            answers: BufReader::new(answers),
            _scratch: scratch,
        };
        timeout(START_LIMIT, worker.answer()).await??;
        Ok(worker)
    }
}

/// Asks a worker to run a hook's playbook or role, with the fields of `input` as variables.
pub fn job(settings: &Settings, input: Value) -> Vec<u8> {
    let mut variables = settings.vars.clone();
    if let Value::Object(fields) = input {
        variables.extend(fields);
    }
    let job = match &settings.role {
        Some(role) => json!({"role": role, "variables": variables}),
        None => json!({"playbook": settings.playbook, "variables": variables}),
    };
    job.to_string().into()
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
    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// The worker keeps the time limit itself. After an error it must be dropped.
    pub async fn run(&mut self, job: &[u8], limit: Duration) -> Result<Answer> {
        let exchange = async {
            self.jobs
                .write_all(format!("{} {}\n", job.len(), limit.as_secs_f64()).as_bytes())
                .await?;
            self.jobs.write_all(job).await?;
            self.answer().await
        };
        timeout(limit + Duration::from_secs(2), exchange)
            .await
            .context("the worker did not answer")?
    }

    async fn answer(&mut self) -> Result<Answer> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line).await? > 0, "the worker has ended");
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.group.map(|group| kill_process_group(group, Signal::KILL));
    }
}
