//! The certificate Secret: every replica serves from it, and the leader rotates it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::{
    Error,
    owned::{Owned, Round, Shape},
};
use crate::{
    Host,
    certificates::{material::Material, rotation::Wanted},
};

pub(super) struct Certificates {
    pub(super) secret: Owned<Secret>,
    wanted: Wanted,
    /// The last sound contents, from which a deleted or damaged Secret is restored.
    remembered: Option<Material>,
}

struct Plan<'a> {
    wanted: &'a Wanted,
    remembered: Option<&'a Material>,
    published: Option<(&'a str, Duration)>,
    now: Timestamp,
}

impl Shape<Secret> for Plan<'_> {
    fn mend(&self, secret: &mut Secret) -> Result<(), Error> {
        let data = secret.data.take().unwrap_or_default();
        let is_remembered = self.remembered.is_some_and(|material| material.data() == data);
        let parsed = if is_remembered {
            None
        } else {
            Material::parse(&data, &self.wanted.names)
        };
        let stored = parsed.as_ref().or(self.remembered);
        let published = self
            .published
            .filter(|(bundle, _)| stored.is_some_and(|stored| stored.bundle() == *bundle));
        let step = self
            .wanted
            .next_step(stored, published.map_or(Duration::ZERO, |(_, time)| time), self.now);
        secret.data = match step {
            Some(step) => Some(self.wanted.take(step, stored, self.now)?.data()),
            None => stored.map(Material::data),
        };
        Ok(())
    }

    fn is_beyond_repair(&self, secret: &Secret) -> bool {
        secret.immutable == Some(true)
    }
}

impl Certificates {
    pub(super) fn new(host: &Host) -> Self {
        let service = format!("{}.{}.svc", host.service(), host.namespace);
        let url = host.options.webhook_url.as_ref().and_then(http::Uri::host);
        let outside = url.map(|name| name.trim_matches(['[', ']']).to_owned());
        let wanted = Wanted {
            names: [service].into_iter().chain(outside).collect(),
            leaf_lifetime: host.options.cert_lifetime,
            ca_lifetime: host.options.ca_lifetime,
        };
        let api = Api::namespaced(host.client.clone(), &host.namespace);
        Self {
            secret: Owned::new(api, host.secret()),
            wanted,
            remembered: None,
        }
    }

    /// Serves what the watch shows, if that is sound.
    pub(super) fn load(&mut self, host: &Host) {
        if let Some(secret) = self.secret.cached() {
            self.adopt(&secret, host);
        }
    }

    fn adopt(&mut self, secret: &Secret, host: &Host) {
        let Some(material) = secret
            .data
            .as_ref()
            .and_then(|data| Material::parse(data, &self.wanted.names))
        else {
            return;
        };
        let Some(leaf) = &material.leaf else { return };
        match host.serving.set(&leaf.certificate.pem, &leaf.key, material.bundle()) {
            Ok(()) => self.remembered = Some(material),
            Err(error) => tracing::warn!(%error, "cannot serve the stored certificate"),
        }
        // The Lease says that a replica serves only once it has a certificate.
        host.loaded.send_modify(|_| {});
    }

    /// Rotates and repairs the Secret. `published` is the bundle in the webhook configurations, and its age there.
    pub(super) async fn keep(
        &mut self,
        host: &Host,
        round: &Round<'_>,
        published: Option<(&str, Duration)>,
    ) -> Result<(), Error> {
        let (wanted, remembered, now) = (&self.wanted, self.remembered.as_ref(), Timestamp::now());
        let age = published.map_or(Duration::ZERO, |(_, age)| age);
        let step = wanted.next_step(remembered, age, now);
        let (secret, written) = self
            .secret
            .keep(
                round,
                &Plan {
                    wanted,
                    remembered,
                    published,
                    now,
                },
                step.is_some(),
            )
            .await?;
        if let Some(step) = step.filter(|_| written) {
            tracing::info!(?step, "rotated the certificates");
        }
        if remembered.map(Material::data) != secret.data {
            self.adopt(&secret, host);
        }
        Ok(())
    }
}
