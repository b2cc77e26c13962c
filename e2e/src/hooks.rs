//! The hook server, run beside a control plane, and its example.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::{Value, json};

use crate::{Api, ControlPlane, Replica, binary, free_port, repository, run, says, wait};

/// The folder of the pinned Ansible's programs, which is installed if need be. `TEST_ANSIBLE` can name another that
/// `python.sh` provides.
pub static ANSIBLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut script = Command::new(repository("e2e/python.sh"));
    run(script.args(std::env::var_os("TEST_ANSIBLE")), "")
        .assert_ok()
        .trim()
        .into()
});

/// Finds an older Ansible, which evaluates the templates in an object.
pub static OLD_ANSIBLE: LazyLock<PathBuf> = LazyLock::new(|| {
    run(Command::new(repository("e2e/python.sh")).arg("old-ansible"), "")
        .assert_ok()
        .trim()
        .into()
});

impl ControlPlane {
    pub fn hooks(&self, watches: &Path, flags: &[&str]) -> Replica {
        self.spawn_hooks(&ANSIBLE.join("python3"), watches, flags).ready()
    }

    /// Starts the hook server on any Python, without waiting for it.
    pub fn spawn_hooks(&self, python: &Path, watches: &Path, flags: &[&str]) -> Replica {
        let (mut command, port) = (self.hooks_command(python, watches), free_port());
        command.args(flags);
        self.spawn(command, port, port)
    }

    pub fn hooks_command(&self, python: &Path, watches: &Path) -> Command {
        let mut command = Command::new(binary("podusher-hooks"));
        command
            .arg("--watches")
            .arg(watches)
            .arg("--python")
            .arg(python)
            .env("TMPDIR", self.file(""));
        command
    }
}

impl Api {
    pub fn assert_hooks_example_works(&self) {
        let create = |version: &str, name: &str, spec: Value, query: &str| {
            let cache = json!({"apiVersion": format!("example.com/{version}"), "kind": "Cache", "metadata": {"name": name}, "spec": spec});
            self.post(
                &format!("/apis/example.com/{version}/namespaces/default/caches{query}"),
                &cache,
            )
        };
        let too_large = || create("v2", "large", json!({"replicas": 10}), "?dryRun=All");
        wait("all three hooks", || {
            too_large().is_denied() && create("v1", "a", json!({}), "?dryRun=All").is_ok()
        });
        says(&too_large().denial(), &["at most 9 members"]);
        create("v1", "a", json!({}), "").assert_ok();
        create("v2", "b", json!({"replicas": 5}), "").assert_ok();
        for (version, field) in [("v1", "size"), ("v2", "replicas")] {
            assert_eq!(
                self.kubectl(&format!(
                    "get caches.{version}.example.com -o jsonpath={{.items[*].spec.{field}}}"
                ))
                .assert_ok(),
                "3 5"
            );
        }
    }
}
