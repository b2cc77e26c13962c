//! Which ansible-core may run hooks.
//!
//! Before 2.19, Ansible evaluates the templates in an object, so whoever can create one can run code here. From
//! 2.21 it changes how a failed task is reported, and that is what tells a denial from an error.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// The series that the tests run. `requirements.txt` pins a release of the first, which needs the older Python.
const TESTED: [&str; 2] = ["2.19", "2.20"];

/// Those series, as a message names them.
pub fn supported() -> String {
    TESTED.map(|series| format!("{series}.x")).join(" or ")
}

/// Runs `script`, which prints the version that `python` would import, and refuses any that is not tested.
pub async fn check(python: &Path, script: &Path) -> Result<()> {
    let mut command = Command::new(python);
    command.arg(script).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "cannot read the version of ansible-core: {}",
        complaint.lines().last().unwrap_or("Python failed without a message")
    );

    let printed = String::from_utf8_lossy(&output.stdout);
    let found = printed
        .lines()
        .last()
        .context("Python printed no version of ansible-core")?;
    ensure!(
        is_tested(found),
        "found ansible-core {found}, but only {} is known to run hooks safely",
        supported()
    );
    Ok(())
}

/// A pre-release, such as `2.19.0b1`, does not count.
fn is_tested(version: &str) -> bool {
    match version.rsplit_once('.') {
        Some((series, patch)) => TESTED.contains(&series) && patch.parse::<u32>().is_ok(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_releases_of_the_tested_series_pass() {
        let pinned = include_str!("../requirements.txt")
            .trim()
            .strip_prefix("ansible-core==")
            .unwrap();
        for version in [pinned, "2.19.0", "2.20.1"] {
            assert!(is_tested(version), "{version}");
        }
        for version in [
            "2.16.14",
            "2.18.19",
            "2.21.0",
            "2.190.1",
            "2.1.9",
            "2.19.0b1",
            "2.19.1.dev0",
            "2.19",
            "",
        ] {
            assert!(!is_tested(version), "{version}");
        }
    }
}
