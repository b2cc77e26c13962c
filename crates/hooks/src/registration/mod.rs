//! Registers an entry for each hook whose kind is installed, and keeps each CRD's conversion pointing here.

mod conversion;
mod entries;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use kube::Client;
use podusher_webhook::{DesiredEntries, Health, Installation};

use self::entries::{Plurals, Site};
use crate::{
    discovery::Discovery,
    hook::{Hook, Purpose},
};

const MAX_INTERVAL: Duration = Duration::from_secs(2);
/// A conversion must get a new CA well before the old one expires, however short their lifetime is.
const PASSES_PER_CA_LIFETIME: u32 = 60;

pub struct Registration {
    pub client: Client,
    pub installation: Arc<Installation>,
    pub hooks: Arc<Vec<Hook>>,
    pub health: Health,
    pub entries: DesiredEntries,
}

#[derive(PartialEq)]
enum State {
    Registered,
    WaitingForKind,
    Failing { cause: String },
}

impl State {
    fn describe(&self) -> &str {
        match self {
            Self::Registered => "registered",
            Self::WaitingForKind => "waiting for its kind to be installed",
            Self::Failing { cause } => cause,
        }
    }
}

impl Registration {
    pub async fn run(self) {
        let installation = &*self.installation;
        let interval = (installation.options.ca_lifetime / PASSES_PER_CA_LIFETIME).min(MAX_INTERVAL);
        let site = Site {
            server_name: &installation.name,
            own_namespace: &installation.namespace,
            is_openshift: self.is_openshift(interval).await,
        };
        let mut plurals = Plurals::new();
        let mut states = BTreeMap::new();
        // Plurals are only ever added, so their number shows whether the entries have changed.
        let mut registered_count = None;
        loop {
            let mut is_complete = true;
            for hook in self.hooks.iter() {
                let state = match self.reconcile(hook, &mut plurals).await {
                    Ok(state) => state,
                    Err(error) => {
                        // One broken API must not keep the other hooks unregistered.
                        if self.recover_plural(hook, &mut plurals).await.is_err() {
                            is_complete = false;
                        }
                        State::Failing {
                            cause: podusher_client::describe(&error),
                        }
                    }
                };
                log_if_changed(hook, state, &mut states);
            }
            // An error must not pass for a missing kind, or a restart would drop an entry.
            if is_complete && registered_count != Some(plurals.len()) {
                registered_count = Some(plurals.len());
                self.entries.set(Some(entries::build(&site, &self.hooks, &plurals)));
            }
            tokio::time::sleep(interval).await;
        }
    }

    async fn is_openshift(&self, retry_interval: Duration) -> bool {
        loop {
            match self.client.list_api_groups().await {
                Ok(list) => return list.groups.iter().any(|group| group.name == "security.openshift.io"),
                Err(error) => tracing::debug!(
                    cause = podusher_client::describe(&error),
                    "cannot list API groups; retrying"
                ),
            }
            tokio::time::sleep(retry_interval).await;
        }
    }

    async fn reconcile<'a>(&self, hook: &'a Hook, plurals: &mut Plurals<'a>) -> kube::Result<State> {
        let path = hook.settings.path.as_str();
        if !plurals.contains_key(path) {
            let discovery = Discovery::fetch(&self.client, hook).await?;
            if let Some(plural) = discovery.plural_of(&hook.kind) {
                plurals.insert(path, plural.to_owned());
            } else if let Some(cause) = discovery.mistake_in(hook) {
                return Ok(State::Failing { cause });
            }
        }
        let Some(plural) = plurals.get(path) else {
            return Ok(State::WaitingForKind);
        };
        if hook.purpose == Purpose::Conversion
            && self.health.leads()
            && let Some(bundle) = self.health.ca_bundle()
            && let Some(path) = self.health.conversion_path(path)
        {
            let crd = format!("{plural}.{}", hook.group);
            return conversion::reconcile(&self.client, &crd, self.installation.client_config(&path), bundle).await;
        }
        Ok(State::Registered)
    }

    /// While discovery fails, takes the plural from the entry that an earlier run wrote, if it wrote one.
    async fn recover_plural<'a>(&self, hook: &'a Hook, plurals: &mut Plurals<'a>) -> kube::Result<()> {
        let path = hook.settings.path.as_str();
        if plurals.contains_key(path) {
            return Ok(());
        }
        let kind = if hook.purpose == Purpose::Mutating {
            "mutating"
        } else {
            "validating"
        };
        let url = format!(
            "/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{}",
            self.installation.name
        );
        let stored = podusher_client::get(&self.client, &url).await?.unwrap_or_default();
        if let Some(plural) = entries::plural_in(&stored, hook) {
            plurals.insert(path, plural.to_owned());
        }
        Ok(())
    }
}

/// A hook that is registered from the start is not worth a line.
fn log_if_changed<'a>(hook: &'a Hook, state: State, states: &mut BTreeMap<&'a str, State>) {
    let path = hook.settings.path.as_str();
    let last = states.entry(path).or_insert(State::Registered);
    if *last != state {
        tracing::warn!(
            path,
            kind = hook.kind,
            state = state.describe(),
            "a hook's state has changed"
        );
        *last = state;
    }
}
