//! `podusher-hooks`: validating, mutating and conversion webhooks for any kind, each an Ansible playbook or role.

mod discovery;
mod gaps;
mod pool;
mod proof;
mod proxy;
mod registration;
mod reviews;
mod verdict;
mod version;
mod watches;
mod worker;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Parser;
use podusher_webhook::Host;
use prometheus_client::registry::Registry;

use crate::{pool::Pool, reviews::Reviews, worker::Ansible};

/// Serves validating, mutating and conversion webhooks from Ansible playbooks and roles
#[derive(Parser)]
#[command(version, max_term_width = 120)]
struct Flags {
    /// The file that lists the hooks
    #[arg(long, env = "PODUSHER_WATCHES", value_name = "FILE", default_value = "watches.yaml")]
    watches: PathBuf,

    /// Names the webhook configurations, the Service, the Secret and the Lease
    #[arg(long, env = "PODUSHER_NAME", default_value = "podusher-hooks", value_parser = parse_name)]
    name: String,

    /// A Python that has ansible-core
    #[arg(long, env = "PODUSHER_PYTHON", value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,

    /// How many playbooks run at once
    #[arg(long, env = "PODUSHER_WORKERS", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=64))]
    workers: u8,

    /// How many requests may wait for a worker
    #[arg(long, env = "PODUSHER_QUEUE", default_value_t = 16)]
    queue: u8,

    #[command(flatten)]
    serving: podusher_webhook::Options,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let valid =
        text.len() <= 50 && !text.contains(['/', '.']) && podusher_webhook::parse_path(&format!("/{text}")).is_ok();
    (valid && text != "podusher")
        .then(|| text.to_owned())
        .ok_or("expected at most 50 lower-case letters, digits and -, and not the operator's name")
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let outcome = podusher_webhook::runtime()
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(run(flags)));
    outcome
        .inspect_err(|error| eprintln!("podusher-hooks: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn run(flags: Flags) -> Result<()> {
    let hooks = Arc::new(watches::load(&flags.watches)?);
    let (host, listeners) = Host::start(&flags.name, flags.serving).await?;
    gaps::warn_from_file(&hooks);
    tokio::spawn(gaps::warn_from_discovery(host.client.clone(), hooks.clone()));
    let ansible = Ansible::prepare(flags.python, &proxy::start(host.clone()).await?)?;
    let pool = Pool::start(ansible, flags.workers.into(), flags.queue.into()).await?;
    let mut registry = Registry::with_prefix("podusher_hooks");
    let reviews = Reviews::new(hooks.clone(), pool, host.options.webhook_timeout, &mut registry);
    host.set_loaded(Some(0));
    Ok(host
        .clone()
        .run(listeners, reviews, registry, registration::keep(&host, &hooks))
        .await?)
}
