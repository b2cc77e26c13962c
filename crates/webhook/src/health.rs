//! Whether this replica may answer, and whether it may write. The tasks report, and this only reads.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch::Receiver;
use tokio_util::sync::CancellationToken;

use crate::{
    callers::{Gate, with_token},
    certificates::serving::Serving,
    reply::Refusal,
    trust::Needs,
};

/// How long a replica serves without contact with the API server, before what it knows is too old.
pub(crate) const MAX_SILENCE: Duration = Duration::from_mins(1);

/// What this replica's last renewal of the Lease came to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Renewal {
    /// When it last reached the Lease as a replica that serves.
    pub(crate) last_contact: Option<Instant>,
    pub(crate) leads_until: Option<Instant>,
    /// Whether the Lease can be read but not written, so that perhaps nobody leads.
    pub(crate) is_read_only: bool,
}

/// Whether this installation's ClusterRole has been seen to own the webhook configurations.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Ownership {
    #[default]
    Unconfirmed,
    Confirmed,
}

/// Whether this replica is the one that writes.
#[derive(Clone)]
pub(crate) struct Leadership {
    /// Without an election, every replica leads.
    pub(crate) is_elected: bool,
    pub(crate) renewal: Receiver<Renewal>,
    pub(crate) leaving: CancellationToken,
}

impl Leadership {
    pub(crate) fn leads(&self) -> bool {
        if self.leaving.is_cancelled() {
            return false;
        }
        if !self.is_elected {
            return true;
        }
        let until = self.renewal.borrow().leads_until;
        until.is_some_and(|until| Instant::now() < until)
    }
}

/// A view of this replica's own state. It can change nothing.
#[derive(Clone)]
pub struct Health {
    pub(crate) leadership: Leadership,
    pub(crate) loaded: Receiver<Option<u64>>,
    pub(crate) ownership: Receiver<Ownership>,
    pub(crate) serving: Serving,
    /// What the live replicas need of the leader.
    pub(crate) needs: Receiver<Needs>,
    pub(crate) is_trusted: Receiver<bool>,
    pub(crate) gate: Gate,
    pub(crate) configuration_uid: Receiver<Option<String>>,
}

impl Health {
    /// Whether this replica may write.
    pub fn leads(&self) -> bool {
        self.leadership.leads()
    }

    /// When the served certificate expires, once there is one.
    pub fn certificate_expiry(&self) -> Option<Timestamp> {
        Some(self.serving.current()?.expires)
    }

    /// The CAs that clients should trust for any replica, once there are any.
    pub fn ca_bundle(&self) -> Option<String> {
        let served = self.serving.current()?;
        Some(self.needs.borrow().bundle_with(&served.bundle))
    }

    /// The path under which to register a conversion. `None` until that is known.
    pub fn conversion_path(&self, path: &str) -> Option<String> {
        let members = self.gate.members.borrow().clone();
        let token = self.gate.to_register(|tokens| &tokens.lasting);
        let is_known = members.lowest_level.is_some() && (token.is_some() || members.tokens.registers_bare);
        is_known.then(|| with_token(path, token.as_ref()))
    }

    /// The UID of the validating configuration. Only someone who may read that knows it.
    pub fn configuration_uid(&self) -> Option<String> {
        self.configuration_uid.borrow().clone()
    }

    /// Refuses while this replica's answers could rest on missing or stale configuration.
    pub fn freshness(&self) -> Result<(), Refusal> {
        if self.loaded.borrow().is_none() {
            return Err(Refusal::unavailable("the configuration is not loaded"));
        }
        let Some(last_contact) = self.leadership.renewal.borrow().last_contact else {
            return Err(Refusal::unavailable("this replica has not yet joined the others"));
        };
        if last_contact.elapsed() > MAX_SILENCE {
            return Err(Refusal::unavailable("no contact with the API server for a minute"));
        }
        Ok(())
    }

    /// Refuses while this replica should get no traffic.
    pub fn readiness(&self) -> Result<(), Refusal> {
        if self.leadership.leaving.is_cancelled() {
            return Err(Refusal::unavailable("shutting down"));
        }
        if self.certificate_expiry().is_none_or(|expiry| expiry < Timestamp::now()) {
            return Err(Refusal::unavailable("no valid certificate"));
        }
        if *self.ownership.borrow() == Ownership::Unconfirmed {
            return Err(Refusal::unavailable(
                "our ClusterRole does not own the webhook configurations yet",
            ));
        }
        if !*self.is_trusted.borrow() {
            return Err(Refusal::unavailable(
                "the webhook configurations do not trust this replica's CA yet",
            ));
        }
        if self.gate.known.borrow().version.is_none() {
            return Err(Refusal::unavailable("the Secret with the tokens has not been read yet"));
        }
        self.freshness()
    }
}
