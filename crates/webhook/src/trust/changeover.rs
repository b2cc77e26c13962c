//! Holds a certificate back until the API server trusts its CA, so that a change of CA loses no call.
//!
//! A new replica does so by staying unready. One that runs goes on serving the certificate that it has.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::{
    sync::watch::{Receiver, Sender},
    time::sleep,
};

use super::needs::{Needs, Published};
use crate::certificates::{
    Error,
    serving::{Issuers, Served, Serving},
};

/// How long a CA is in the webhook entries before it is relied on. Each API server must load it, and a CRD's
/// conversion gets it up to two seconds later than the entries.
const NOTICE: Duration = Duration::from_secs(4);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Times how long some CAs have been trusted without a break.
#[derive(Default)]
struct Notice {
    issuers: Issuers,
    trusted_since: Option<Instant>,
}

impl Notice {
    fn has_passed(&mut self, issuers: &Issuers, published: &Published, now: Instant) -> bool {
        if self.issuers != *issuers {
            self.issuers.clone_from(issuers);
            self.trusted_since = None;
        }
        if !published.trusts(issuers) {
            self.trusted_since = None;
            return false;
        }
        let since = *self.trusted_since.get_or_insert(now);
        now - since >= NOTICE
    }
}

/// Ends once the API server trusts what a new replica serves.
pub(crate) async fn until_trusted(
    mut served: Receiver<Option<Arc<Served>>>,
    mut published: Receiver<Option<Published>>,
    mut needs: Receiver<Needs>,
) {
    let mut notice = Notice::default();
    let mut was_untrusted = false;
    loop {
        let known = served.borrow_and_update().clone();
        if let Some((served, published)) = known.zip(published.borrow_and_update().clone()) {
            if !was_untrusted && !published.trusts(&served.issuers) {
                tracing::info!("waiting for the leader to publish this replica's CA");
                was_untrusted = true;
            }
            // Most replicas start with the CA that all have had all along. Any other may have been published just now.
            let is_established = !was_untrusted && needs.borrow_and_update().are_just(&served.issuers);
            if is_established || notice.has_passed(&served.issuers, &published, Instant::now()) {
                return;
            }
        }
        tokio::select! {
            Ok(()) = served.changed() => {}
            Ok(()) = published.changed() => {}
            Ok(()) = needs.changed() => {}
            () = sleep(POLL_INTERVAL) => {}
        }
    }
}

/// Serves the user's own certificate as its files change.
pub(crate) struct FileFollower {
    pub(crate) folder: PathBuf,
    pub(crate) serving: Serving,
    pub(crate) published: Receiver<Option<Published>>,
    /// The CAs of a certificate that is being held back. The Lease passes them on to the leader.
    pub(crate) upcoming: Sender<Issuers>,
}

impl FileFollower {
    /// Polls, because a kubelet swaps a mounted Secret by a symbolic link, which file watches miss.
    pub(crate) async fn run(self) {
        let mut notice = Notice::default();
        let mut was_failing = false;
        loop {
            sleep(POLL_INTERVAL).await;
            let reloaded = self.reload(&mut notice);
            if let Err(error) = &reloaded
                && !was_failing
            {
                tracing::warn!(%error, "keeping the certificate that was loaded before");
            }
            was_failing = reloaded.is_err();
        }
    }

    fn reload(&self, notice: &mut Notice) -> Result<(), Error> {
        let next = Served::from_files(&self.folder)?;
        if let Some(current) = self.serving.current()
            && !current.issuers.is_empty()
            && current.issuers != next.issuers
        {
            // Perhaps only one of the files has been written so far.
            if next.issuers.is_empty() {
                return Err(Error::NoIssuer);
            }
            if *self.upcoming.borrow() != next.issuers {
                tracing::info!("the CA has changed; waiting for the leader to publish it");
                self.upcoming.send_replace(next.issuers.clone());
            }
            let published = self.published.borrow().clone().unwrap_or_default();
            let has_had_notice = notice.has_passed(&next.issuers, &published, Instant::now());
            let current_still_works = current.expires > Timestamp::now() && published.trusts(&current.issuers);
            if current_still_works && !has_had_notice {
                return Ok(());
            }
        }
        self.serving.set(next);
        if !self.upcoming.borrow().is_empty() {
            self.upcoming.send_replace(Issuers::new());
        }
        *notice = Notice::default();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificates::material::Pair;

    /// A CA, and a certificate that it issued at `issued` for an hour.
    fn identity(issued: Timestamp) -> (String, Pair) {
        let lifetime = Duration::from_hours(1);
        let ca = Pair::new_ca(issued, lifetime).unwrap();
        let leaf = ca.issue(&["localhost".into()], issued, lifetime).unwrap();
        (ca.certificate.pem, leaf)
    }

    struct Replica {
        follower: FileFollower,
        published: Sender<Option<Published>>,
        _folder: tempfile::TempDir,
    }

    impl Replica {
        /// One that serves `leaf`, while the entries trust `ca`.
        fn serving(ca: &str, leaf: &Pair) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let published = Sender::default();
            let follower = FileFollower {
                folder: folder.path().to_owned(),
                serving: Serving::default(),
                published: published.subscribe(),
                upcoming: Sender::default(),
            };
            let replica = Self {
                follower,
                published,
                _folder: folder,
            };
            replica.publish(ca);
            replica.reload_with(ca, leaf).unwrap();
            replica
        }

        fn publish(&self, bundle: &str) {
            self.published.send_replace(Some(Published([bundle.to_owned()].into())));
        }

        /// Writes the files, and returns the bundle that is then served.
        fn reload_with(&self, ca: &str, leaf: &Pair) -> Result<String, Error> {
            let files = [
                ("ca.crt", ca),
                ("tls.crt", &leaf.certificate.pem),
                ("tls.key", &leaf.key),
            ];
            for (name, text) in files {
                std::fs::write(self.follower.folder.join(name), text).unwrap();
            }
            self.follower.reload(&mut Notice::default())?;
            Ok(self.follower.serving.current().unwrap().bundle.clone())
        }
    }

    #[test]
    fn the_notice_starts_again_when_trust_breaks_or_the_ca_changes() {
        let [first, second] = [(); 2].map(|()| identity(Timestamp::now()).0);
        let both = Published([format!("{first}{second}")].into());
        let only_second = Published([second.clone()].into());
        let start = Instant::now();
        let mut notice = Notice::default();
        let mut has_passed = |ca: &String, published: &Published, seconds| {
            notice.has_passed(&[ca.clone()].into(), published, start + Duration::from_secs(seconds))
        };
        assert!(!has_passed(&first, &both, 0));
        assert!(!has_passed(&first, &only_second, 3));
        assert!(!has_passed(&first, &both, 4));
        assert!(has_passed(&first, &both, 8));
        assert!(!has_passed(&second, &both, 9));
    }

    #[tokio::test]
    async fn a_published_ca_is_relied_on_at_once_only_if_no_replica_has_another() {
        let ((ca, leaf), (other, _)) = (identity(Timestamp::now()), identity(Timestamp::now()));
        let replica = Replica::serving(&ca, &leaf);
        let mut needs = Needs::default();
        for (issuer, is_at_once) in [(ca, true), (other, false)] {
            needs.add_issuers(&[issuer].into());
            let served = replica.follower.serving.subscribe();
            let trusted = until_trusted(
                served,
                replica.published.subscribe(),
                Sender::new(needs.clone()).subscribe(),
            );
            assert_eq!(futures::FutureExt::now_or_never(trusted).is_some(), is_at_once);
        }
    }

    #[test]
    fn a_new_ca_is_announced_and_held_back_while_the_old_one_works() {
        let now = Timestamp::now();
        // They have one name, as when a CA gets a new key.
        let ((old, old_leaf), (new, new_leaf)) = (identity(now), identity(now));
        let replica = Replica::serving(&old, &old_leaf);
        assert_eq!(replica.reload_with(&new, &new_leaf).unwrap(), old);
        assert_eq!(*replica.follower.upcoming.borrow(), [new.clone()].into());

        // Once the old CA is no longer published, there is nothing to wait for.
        replica.publish(&new);
        assert_eq!(replica.reload_with(&new, &new_leaf).unwrap(), new);
        assert!(replica.follower.upcoming.borrow().is_empty());
    }

    #[test]
    fn an_expired_certificate_is_replaced_at_once() {
        let (old, old_leaf) = identity(Timestamp::now() - Duration::from_hours(2));
        let (new, new_leaf) = identity(Timestamp::now());
        let replica = Replica::serving(&old, &old_leaf);
        assert_eq!(replica.reload_with(&new, &new_leaf).unwrap(), new);
    }

    #[test]
    fn a_bundle_must_still_hold_the_issuer_and_may_grow() {
        let now = Timestamp::now();
        let ((old, leaf), (new, _)) = (identity(now), identity(now));
        let replica = Replica::serving(&old, &leaf);
        assert!(matches!(replica.reload_with(&new, &leaf), Err(Error::NoIssuer)));
        let both = format!("{new}{old}");
        assert_eq!(replica.reload_with(&both, &leaf).unwrap(), both);
    }
}
