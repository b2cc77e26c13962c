//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

/// Leaves room for the suffixes of the Service's name, which may have 63 characters.
const MAX_NAME_LENGTH: usize = 50;

/// Serves validating, mutating and conversion webhooks from Ansible playbooks and roles
#[derive(Parser)]
#[command(version, max_term_width = 120)]
pub struct Flags {
    /// The file that lists the hooks
    #[arg(long, env = "PODUSHER_WATCHES", value_name = "FILE", default_value = "watches.yaml")]
    pub watches: PathBuf,

    /// Names the webhook configurations, the Service, the Secret and the Lease
    #[arg(long, env = "PODUSHER_NAME", default_value = "podusher-hooks", value_parser = parse_name)]
    pub name: String,

    /// A Python that has ansible-core
    #[arg(long, env = "PODUSHER_PYTHON", value_name = "PROGRAM", default_value = "python3")]
    pub python: PathBuf,

    /// How many playbooks run at once
    #[arg(long, env = "PODUSHER_WORKERS", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=64))]
    pub workers: u8,

    /// How many requests may wait for a worker
    #[arg(long, env = "PODUSHER_QUEUE", default_value_t = 16)]
    pub queue: u8,

    #[command(flatten)]
    pub serving: podusher_webhook::Options,
}

fn parse_name(text: &str) -> Result<String> {
    let is_one_word = !text.contains(['/', '.']) && podusher_webhook::parse_path(&format!("/{text}")).is_ok();
    ensure!(
        is_one_word && text.len() <= MAX_NAME_LENGTH && text != "podusher",
        "expected at most {MAX_NAME_LENGTH} lower-case letters, digits and -, and not the operator's name"
    );
    Ok(text.to_owned())
}
