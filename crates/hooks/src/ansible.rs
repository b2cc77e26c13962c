//! Starts workers: the files and the environment that they get, and the checks that they must pass.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;
use tokio::{process::Command, time::timeout};

use crate::{proof, version, worker::Worker};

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
    pub fn prepare(python: PathBuf, proxy_url: &str) -> Result<Self> {
        let home = tempfile::Builder::new()
            .prefix("podusher-hooks")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        for (name, text) in FILES.into_iter().chain(proof::PLAYBOOKS) {
            let path = home.path().join(name);
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            fs::write(path, text)?;
        }
        fs::write(home.path().join("kubeconfig"), kubeconfig(proxy_url))?;
        Ok(Self { python, home })
    }

    /// Checks every worker, not only the first: what is installed can change while the server runs.
    pub async fn start(&self) -> Result<Worker> {
        self.start_checked().await.with_context(|| {
            format!(
                "cannot start Ansible with {}; install ansible-core {} for it, or set --python",
                self.python.display(),
                version::supported()
            )
        })
    }

    async fn start_checked(&self) -> Result<Worker> {
        let home = self.home.path();
        timeout(START_LIMIT, version::check(&self.python, &home.join("version.py"))).await??;
        let scratch = tempfile::tempdir_in(home)?;
        let command = self.command(scratch.path());
        let mut worker = timeout(START_LIMIT, Worker::spawn(command, scratch)).await??;
        proof::check(&mut worker, home).await?;
        Ok(worker)
    }

    fn command(&self, scratch: &Path) -> Command {
        let home = self.home.path();
        let mut command = Command::new(&self.python);
        command.arg("-Wignore").arg(home.join("worker.py"));
        for (variable, folder) in [
            ("ANSIBLE_ACTION_PLUGINS", "action"),
            ("ANSIBLE_CALLBACK_PLUGINS", "callback"),
        ] {
            command.env(variable, prepend_to_search_path(variable, &home.join(folder)));
        }
        command
            .env("KUBECONFIG", home.join("kubeconfig"))
            .env("K8S_AUTH_KUBECONFIG", home.join("kubeconfig"))
            .env("TMPDIR", scratch)
            .env("ANSIBLE_LOCAL_TEMP", scratch)
            .env("ANSIBLE_GATHERING", "explicit")
            .env("ANSIBLE_PIPELINING", "1")
            .env("ANSIBLE_NOCOLOR", "1")
            .env("LC_ALL", "C.UTF-8");
        // With these, a client would go straight to the API server.
        command
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("KUBERNETES_SERVICE_PORT");
        command
    }
}

/// The image may have plugins of its own.
fn prepend_to_search_path(variable: &str, folder: &Path) -> String {
    match std::env::var(variable) {
        Ok(others) => format!("{}:{others}", folder.display()),
        Err(_) => folder.display().to_string(),
    }
}

fn kubeconfig(proxy_url: &str) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "proxy",
        "clusters": [{"name": "proxy", "cluster": {"server": proxy_url}}],
        "users": [{"name": "proxy", "user": {}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
    });
    config.to_string()
}
