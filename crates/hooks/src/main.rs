//! `podusher-hooks`: validating, mutating and conversion webhooks for any kind, each an Ansible playbook or role.

mod ansible;
mod discovery;
mod gaps;
mod hook;
mod options;
mod pool;
mod proof;
mod proxy;
mod registration;
mod reviews;
mod roles;
mod syntax;
mod verdict;
mod version;
mod watches;
mod worker;

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Parser;
use podusher_webhook::{Installation, Replica, Tasks};
use prometheus_client::registry::Registry;

use crate::{
    ansible::Ansible, options::Flags, pool::Pool, proxy::OwnSecret, registration::Registration, reviews::Reviews,
};

fn main() -> ExitCode {
    match run(Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("podusher-hooks: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(flags: Flags) -> Result<()> {
    podusher_webhook::runtime()?.block_on(serve(flags))
}

async fn serve(flags: Flags) -> Result<()> {
    let hooks = Arc::new(watches::load(&flags.watches)?);
    flags.serving.start_logging();
    let (replica, listeners) = Replica::start(&flags.name, flags.serving).await?;
    let installation: &Installation = &replica.installation;
    discovery::check_kinds(&replica.client, &hooks).await?;
    gaps::warn_from_file(&hooks);
    let mut tasks = Tasks::default();
    tasks.spawn_once("gaps", gaps::warn_from_discovery(replica.client.clone(), hooks.clone()));

    let own_secret = OwnSecret {
        namespace: installation.namespace.clone(),
        name: installation.secret(),
    };
    let proxy_url = proxy::start(replica.client.clone(), own_secret, &mut tasks).await?;
    let ansible = Ansible::prepare(flags.python, &proxy_url)?;
    // One worker first, so that a missing Ansible is reported once.
    let mut first = ansible.start().await?;
    syntax::check(&mut first, &hooks).await?;
    let pool = Pool::start(ansible, first, flags.workers.into(), flags.queue.into(), &mut tasks).await?;
    let mut registry = Registry::with_prefix("podusher_hooks");
    let reviews = Reviews::new(hooks.clone(), pool, installation.options.webhook_timeout, &mut registry);

    let registration = Registration {
        client: replica.client.clone(),
        installation: replica.installation.clone(),
        hooks,
        health: replica.health.clone(),
        entries: replica.entries.clone(),
    };
    tasks.spawn("hooks", registration.run());
    // The hooks are read once, so there is only one revision.
    replica.loaded.send_replace(Some(0));
    replica.run(listeners, reviews, registry, tasks.first_to_end()).await?;
    Ok(())
}
