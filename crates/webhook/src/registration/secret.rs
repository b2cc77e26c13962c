//! The server's Secret: replicas follow its certificate and its tokens, and the leader renews both.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch::Sender;

use super::{
    Error,
    owned::{MANAGED_BY, Owned, Round, Shape, Trigger},
    progress::Progress,
};
use crate::{
    callers::{self, Known, Renewal, Tokens},
    certificates::{
        material::{Data, Material},
        rotation::Wanted,
        serving::{Issuers, Served, Serving},
    },
    installation::Installation,
    members::Members,
    tasks::Tasks,
    watch::send_if_changed,
};

pub(super) struct SecretKeeper {
    secret: Owned<Secret>,
    wanted: Wanted,
    /// `None` if this replica serves the user's own certificate.
    serving: Option<Serving>,
    /// The last sound certificates. A deleted or damaged Secret is restored from them, and from the `known` tokens.
    remembered: Option<Material>,
    known: Sender<Known>,
    pub(super) renewal: Renewal,
}

/// What the Secret should hold at one moment.
struct Contents<'a> {
    /// `None` while every replica's certificate comes from files.
    certificates: Option<Certificates<'a>>,
    /// The tokens that this replica last read.
    read_tokens: Option<Tokens>,
    wanted_tokens: Tokens,
    app: &'a str,
}

struct Certificates<'a> {
    wanted: &'a Wanted,
    remembered: Option<&'a Material>,
    /// The bundle in the webhook configurations, and how long it has been there.
    published: Option<(&'a str, Duration)>,
    now: Timestamp,
}

impl Certificates<'_> {
    /// For how long the API server has trusted the coming CA of `material`.
    fn time_trusted(&self, material: Option<&Material>) -> Duration {
        let next_ca = material.and_then(|material| material.next_ca.as_ref());
        match (self.published, next_ca) {
            (Some((bundle, age)), Some(next_ca)) if bundle.contains(&next_ca.certificate.pem) => age,
            _ => Duration::ZERO,
        }
    }

    fn mend(&self, data: &Data) -> Result<Data, Error> {
        // Parsing checks signatures, which is too slow to repeat in every round.
        let is_remembered = self.remembered.is_some_and(|material| material.data() == *data);
        let parsed = if is_remembered {
            None
        } else {
            Material::parse(data, &self.wanted.names)
        };
        let stored = parsed.as_ref().or(self.remembered);
        Ok(
            match self.wanted.next_step(stored, self.time_trusted(stored), self.now) {
                Some(step) => self.wanted.take(step, stored, self.now)?.data(),
                None => stored.map(Material::data).unwrap_or_default(),
            },
        )
    }
}

impl Shape<Secret> for Contents<'_> {
    fn mend(&self, secret: &mut Secret) -> Result<(), Error> {
        let mut data = secret.data.take().unwrap_or_default();
        // Tokens that another replica has written meanwhile are the newer ones.
        let newer = Tokens::parse(&data).filter(|stored| Some(stored) != self.read_tokens.as_ref());
        data.retain(|key, _| !Tokens::is_key(key));
        if let Some(certificates) = &self.certificates {
            data = certificates.mend(&data)?;
        }
        data.extend(newer.as_ref().unwrap_or(&self.wanted_tokens).data());
        secret.data = Some(data);
        Ok(())
    }

    /// A user may keep their own certificate under our name, and an uninstall must not take it.
    fn is_foreign(&self, secret: &Secret) -> bool {
        let has_certificate = secret.data.as_ref().is_some_and(|data| data.contains_key("tls.crt"));
        self.certificates.is_none()
            && has_certificate
            && secret
                .labels()
                .get(MANAGED_BY)
                .is_none_or(|manager| manager != self.app)
    }

    fn is_beyond_repair(&self, secret: &Secret) -> bool {
        secret.immutable == Some(true) && !self.is_foreign(secret)
    }
}

impl SecretKeeper {
    pub(super) fn new(
        client: &Client,
        installation: &Installation,
        serving: &Serving,
        known: Sender<Known>,
        tasks: &mut Tasks,
    ) -> Self {
        let api = Api::namespaced(client.clone(), &installation.namespace);
        Self {
            secret: Owned::new(api, installation.secret(), tasks),
            wanted: Wanted {
                names: installation.server_names(),
                leaf_lifetime: installation.options.cert_lifetime,
                ca_lifetime: installation.options.ca_lifetime,
            },
            serving: (!installation.options.disable_cert_rotation).then(|| serving.clone()),
            remembered: None,
            known,
            renewal: Renewal::default(),
        }
    }

    /// Every CA in the Secret, with one that is staged.
    pub(super) fn authorities(&self) -> Issuers {
        self.remembered.iter().map(Material::bundle).collect()
    }

    /// Waits for the Secret to change, and follows what it then holds.
    pub(super) async fn follow_next_change(&mut self) -> Option<()> {
        self.secret.changed().await?;
        match self.secret.cached() {
            Some(secret) => self.follow(&secret),
            None if self.secret.is_known() => self.known.send_modify(|known| known.version = Some(0)),
            None => {}
        }
        Some(())
    }

    fn follow(&mut self, secret: &Secret) {
        let version = secret.resource_version().and_then(|version| version.parse().ok());
        let mut known = self.known.borrow().clone();
        let empty = Data::new();
        let data = secret.data.as_ref().unwrap_or(&empty);
        known.tokens = Tokens::parse(data).or(known.tokens);
        known.version = version;
        send_if_changed(&self.known, known);

        let Some(material) = Material::parse(data, &self.wanted.names) else {
            return;
        };
        let Some(leaf) = &material.leaf else { return };
        let served = match Served::new(&leaf.certificate.pem, &leaf.key, material.bundle()) {
            Ok(served) => served,
            Err(error) => return tracing::warn!(%error, "cannot serve the stored certificate"),
        };
        if let Some(serving) = &self.serving {
            serving.set(served);
        }
        self.remembered = Some(material);
    }

    /// Renews and repairs the Secret. It holds certificates only while some replica `serves_from_it`.
    pub(super) async fn keep(
        &mut self,
        round: &Round,
        serves_from_it: bool,
        progress: &Progress,
        members: &Members,
    ) -> Result<(), Error> {
        let known = self.known.borrow().clone();
        let (tokens, is_new_token) = self.wanted_tokens(&known, progress, members)?;
        let certificates = serves_from_it.then(|| Certificates {
            wanted: &self.wanted,
            remembered: self.remembered.as_ref(),
            published: progress.published_bundle(),
            now: Timestamp::now(),
        });
        let step = certificates.as_ref().and_then(|certificates| {
            let trusted = certificates.time_trusted(certificates.remembered);
            self.wanted
                .next_step(certificates.remembered, trusted, certificates.now)
        });
        let trigger = Trigger::change_if(step.is_some() || known.tokens.as_ref() != Some(&tokens));
        let contents = Contents {
            certificates,
            read_tokens: known.tokens,
            wanted_tokens: tokens,
            app: &round.app,
        };
        let kept = self.secret.keep(round, &contents, trigger).await?;
        if let Some(step) = step
            && kept.was_written
        {
            tracing::info!(?step, "rotated the certificates");
        }
        // The Secret may have held tokens that had yet to be read. Those stay, and an outage may have shown them.
        let stored_tokens = || Tokens::parse(kept.object.data.as_ref()?);
        if is_new_token && stored_tokens().as_ref() == Some(&contents.wanted_tokens) {
            tracing::debug!("renewed the token");
            self.renewal.note_new_token();
        }
        if kept.was_written || trigger == Trigger::Change {
            self.follow(&kept.object);
        }
        Ok(())
    }

    /// The tokens, and whether the current one is new.
    fn wanted_tokens(
        &mut self,
        known: &Known,
        progress: &Progress,
        members: &Members,
    ) -> Result<(Tokens, bool), Error> {
        let Some(mut tokens) = known.tokens.clone() else {
            return Ok((Tokens::new()?, true));
        };
        let published = progress.token_published_since(&tokens.current);
        let step = self
            .renewal
            .step(members, published, known.version.unwrap_or_default(), Instant::now());
        if step != callers::Step::Wait {
            tokens.forget_old(Timestamp::now());
        }
        if step == callers::Step::Renew {
            tokens.renew(Timestamp::now())?;
        }
        Ok((tokens, step == callers::Step::Renew))
    }
}
