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
mod verdict;
mod version;
mod watches;
mod worker;

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Parser;
use podusher_webhook::{Entries, Host};
use prometheus_client::registry::Registry;
use serde_json::Value;

use crate::{
    ansible::Ansible,
    options::Flags,
    pool::Pool,
    proxy::OwnSecret,
    registration::{Registration, Replica},
    reviews::Reviews,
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
    let (host, listeners) = Host::start(&flags.name, flags.serving).await?;
    gaps::warn_from_file(&hooks);
    tokio::spawn(gaps::warn_from_discovery(host.client.clone(), hooks.clone()));

    let own_secret = OwnSecret {
        namespace: host.namespace.clone(),
        name: host.secret(),
    };
    let proxy_url = proxy::start(host.client.clone(), own_secret).await?;
    let ansible = Ansible::prepare(flags.python, &proxy_url)?;
    let pool = Pool::start(ansible, flags.workers.into(), flags.queue.into()).await?;
    let mut registry = Registry::with_prefix("podusher_hooks");
    let reviews = Reviews::new(hooks.clone(), pool, host.options.webhook_timeout, &mut registry);

    let registration = Registration {
        client: host.client.clone(),
        name: &host.name,
        namespace: &host.namespace,
        ca_lifetime: host.options.ca_lifetime,
        hooks: &hooks,
        replica: host.as_ref(),
    };
    let register = async { match registration.run().await {} };
    // The hooks are read once, so there is only one revision.
    host.set_loaded(Some(0));
    host.clone().run(listeners, reviews, registry, register).await?;
    Ok(())
}

impl Replica for Host {
    fn is_leader(&self) -> bool {
        self.leads()
    }

    fn ca_bundle(&self) -> Option<String> {
        Host::ca_bundle(self)
    }

    fn client_config(&self, path: &str) -> Value {
        Host::client_config(self, path)
    }

    fn register(&self, entries: Entries) {
        self.set_entries(Some(entries));
    }
}
