//! kubectl runs a program of this name to complete `kubectl podusher`.

use std::{os::unix::process::CommandExt, process::Command};

fn main() -> std::io::Result<()> {
    let plugin = std::env::current_exe()?.with_file_name("kubectl-podusher");
    let mut command = Command::new(plugin);
    command.arg("__complete").args(std::env::args_os().skip(1));
    // `exec` returns only if it fails.
    Err(command.exec())
}
