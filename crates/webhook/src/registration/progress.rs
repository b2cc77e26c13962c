//! What the leader has written so far, and which of it the API server has had time to load.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Error,
    configuration::Access,
    entry::{EntrySet, Registered, Version},
};
use crate::callers::Token;

/// How long the API server is given to load a written entry. It offers no way to ask.
const SETTLING: Duration = Duration::from_secs(1);
/// A failure shorter than this is not worth a change of status.
const FAILURE_GRACE: Duration = Duration::from_secs(3);

/// Something in the webhook configurations, and since when it has been there.
struct Published<T> {
    value: T,
    since: Instant,
}

impl<T: PartialEq> Published<T> {
    fn note(known: &mut Option<Self>, value: T, now: Instant) {
        if known.as_ref().is_none_or(|known| known.value != value) {
            *known = Some(Self { value, since: now });
        }
    }
}

struct Settling {
    version: Version,
    until: Instant,
}

struct Failure {
    cause: Error,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Progress {
    entries: Option<Arc<EntrySet>>,
    bundle: Option<Published<String>>,
    token: Option<Published<Option<Token>>>,
    last_write: Option<Instant>,
    /// When the Service can be trusted to lead to a replica.
    routed: Option<Instant>,
    settling: VecDeque<Settling>,
    settled: Option<Version>,
    failure: Option<Failure>,
}

impl Progress {
    pub(super) fn is_just_beginning(&self) -> bool {
        self.entries.is_none() && self.failure.is_none()
    }

    /// The CA bundle in the configurations, and how long it has been there.
    pub(super) fn published_bundle(&self) -> Option<(&str, Duration)> {
        let bundle = self.bundle.as_ref()?;
        Some((&bundle.value, bundle.since.elapsed()))
    }

    pub(super) fn token_published_since(&self, token: &Token) -> Option<Instant> {
        let published = self.token.as_ref()?;
        (published.value.as_ref() == Some(token)).then_some(published.since)
    }

    pub(super) fn has_published(&self, entries: &Arc<EntrySet>, access: &Access) -> bool {
        self.has_entries(entries)
            && self.bundle.as_ref().is_some_and(|known| known.value == access.bundle)
            && self.token.as_ref().is_some_and(|known| known.value == access.token)
    }

    fn has_entries(&self, entries: &Arc<EntrySet>) -> bool {
        self.entries.as_ref().is_some_and(|known| Arc::ptr_eq(known, entries))
    }

    /// Entries of a lower version, such as the emergency stop's, undo what later ones registered.
    pub(super) fn take_back_versions_above(&mut self, version: Version) {
        if self.settled > Some(version) {
            self.settled = None;
        }
        self.settling.retain(|settling| settling.version <= version);
    }

    pub(super) fn note_write(&mut self, now: Instant) {
        self.last_write = Some(now);
    }

    /// Notes that the configurations hold these. `routing` delays only a leader's first entries.
    pub(super) fn note_published(&mut self, entries: Arc<EntrySet>, access: Access, routing: Duration, now: Instant) {
        Published::note(&mut self.bundle, access.bundle, now);
        Published::note(&mut self.token, access.token, now);
        if self.has_entries(&entries) {
            return;
        }
        let routed = *self.routed.get_or_insert(now + routing);
        // If we have written nothing, our predecessor may just have.
        let loaded = *self.last_write.get_or_insert(now) + SETTLING;
        self.settling.push_back(Settling {
            version: entries.version,
            until: routed.max(loaded),
        });
        self.entries = Some(entries);
    }

    pub(super) fn note_outcome(&mut self, outcome: Result<(), Error>, now: Instant) {
        let since = self.failure.take().map_or(now, |failure| failure.since);
        if let Err(cause) = outcome {
            self.failure = Some(Failure { cause, since });
        }
    }

    pub(super) fn next_to_settle(&self) -> Option<Instant> {
        Some(self.settling.front()?.until)
    }

    pub(super) fn registered(&mut self, now: Instant) -> Registered {
        let mut failure = None;
        match &self.failure {
            Some(Failure { cause, since }) if now - *since >= FAILURE_GRACE => failure = Some(cause.to_string()),
            Some(_) => {}
            None => {
                while let Some(settling) = self.settling.pop_front_if(|settling| settling.until <= now) {
                    self.settled = Some(settling.version);
                }
            }
        }
        Registered {
            version: self.settled,
            failure,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(revision: u64) -> Version {
        Version { revision, level: 0 }
    }

    fn publish(progress: &mut Progress, revision: u64, now: Instant) {
        let version = version(revision);
        progress.take_back_versions_above(version);
        progress.note_write(now);
        let entries = Arc::new(EntrySet {
            version,
            ..EntrySet::default()
        });
        progress.note_published(entries, Access::default(), Duration::from_secs(4), now);
    }

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |second| start + Duration::from_secs(second)
    }

    #[test]
    fn the_first_entries_wait_for_routing_and_later_ones_only_for_the_api_server() {
        let at = clock();
        let mut progress = Progress::default();
        publish(&mut progress, 5, at(0));
        assert_eq!(
            [3, 4].map(|second| progress.registered(at(second)).version),
            [None, Some(version(5))]
        );
        publish(&mut progress, 6, at(10));
        assert_eq!(
            [10, 11].map(|second| progress.registered(at(second)).version),
            [Some(version(5)), Some(version(6))]
        );
        publish(&mut progress, 0, at(20));
        assert_eq!(
            [20, 21].map(|second| progress.registered(at(second)).version),
            [None, Some(version(0))]
        );
    }

    #[test]
    fn a_failure_holds_back_settling_and_is_told_only_once_it_lasts() {
        let at = clock();
        let mut progress = Progress::default();
        publish(&mut progress, 5, at(0));
        for second in [4, 6] {
            progress.note_outcome(Err(Error::Contested("it".into())), at(second));
        }
        assert_eq!(progress.registered(at(6)), Registered::default());
        assert!(
            progress
                .registered(at(7))
                .failure
                .unwrap()
                .contains("keeps changing it")
        );
        progress.note_outcome(Ok(()), at(8));
        assert_eq!(
            progress.registered(at(8)),
            Registered {
                version: Some(version(5)),
                failure: None
            }
        );
    }
}
