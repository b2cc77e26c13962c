//! What a watch has shown of each object of one kind. Whatever is not here is looked up when it is needed.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::{Duration, Instant},
};

use kube::runtime::watcher::Event;
use podusher_webhook::watch::Failure;

/// How long a watch may have failed before what it showed is too old. With its attempts to resume, that is a minute.
pub const MAX_OUTAGE: Duration = Duration::from_secs(45);

/// The memory of one cache. Tenants may be able to create these objects, and each can be large.
const MAX_BYTES: usize = 16 << 20;
/// Once half of the room is taken, only objects of ordinary size are kept.
const ORDINARY_BYTES: usize = 8 << 10;

/// Every clone is the same cache.
pub struct Cache<K, T>(Arc<RwLock<Contents<K, T>>>);

pub struct Contents<K, T> {
    current: Objects<K, T>,
    /// A list under way. It takes the place of `current` only once it is whole.
    listing: Objects<K, T>,
    is_listed: bool,
    broken_since: Option<Instant>,
    /// How often `current` has changed.
    pub changes: u64,
}

#[derive(PartialEq)]
struct Objects<K, T> {
    /// Each object with its size, or `None` for one that did not fit.
    by_key: BTreeMap<K, Option<(Arc<T>, usize)>>,
    bytes: usize,
}

impl<K, T> Default for Objects<K, T> {
    fn default() -> Self {
        Self {
            by_key: BTreeMap::new(),
            bytes: 0,
        }
    }
}

impl<K: Ord, T> Objects<K, T> {
    fn get(&self, key: &K) -> Option<&Arc<T>> {
        self.by_key.get(key)?.as_ref().map(|(object, _)| object)
    }

    fn insert(&mut self, key: K, object: Arc<T>, bytes: usize) {
        self.remove(&key);
        let room = if bytes <= ORDINARY_BYTES {
            MAX_BYTES
        } else {
            MAX_BYTES / 2
        };
        let fits = self.bytes + bytes <= room;
        if fits {
            self.bytes += bytes;
        }
        self.by_key.insert(key, fits.then_some((object, bytes)));
    }

    fn remove(&mut self, key: &K) {
        if let Some(Some((_, bytes))) = self.by_key.remove(key) {
            self.bytes -= bytes;
        }
    }
}

impl<K, T> Default for Contents<K, T> {
    fn default() -> Self {
        Self {
            current: Objects::default(),
            listing: Objects::default(),
            is_listed: false,
            broken_since: None,
            changes: 0,
        }
    }
}

impl<K, T> Default for Cache<K, T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K, T> Clone for Cache<K, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Ord, T> Contents<K, T> {
    pub fn get(&self, key: &K, now: Instant) -> Option<Arc<T>> {
        let is_too_old = self.broken_since.is_some_and(|since| now - since > MAX_OUTAGE);
        if is_too_old {
            None
        } else {
            self.current.get(key).cloned()
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = (&K, &Arc<T>)> {
        self.current
            .by_key
            .iter()
            .filter_map(|(key, kept)| Some((key, &kept.as_ref()?.0)))
    }

    /// Whether every object is there.
    pub fn is_complete(&self) -> bool {
        self.is_listed && self.broken_since.is_none() && self.current.by_key.values().all(Option::is_some)
    }
}

/// What is kept of an object.
pub struct Kept<K, T> {
    pub key: K,
    pub object: T,
    pub bytes: usize,
}

impl<K: Ord, T: PartialEq> Cache<K, T> {
    pub fn read(&self) -> RwLockReadGuard<'_, Contents<K, T>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Contents<K, T>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        let mut contents = self.write();
        *contents = Contents {
            changes: contents.changes + 1,
            ..Contents::default()
        };
    }

    pub fn apply<O>(&self, event: Result<Event<O>, Failure>, now: Instant, keep: impl Fn(&O) -> Kept<K, T>) {
        match event {
            Err(_) => {
                self.write().broken_since.get_or_insert(now);
            }
            Ok(Event::Init) => self.write().listing = Objects::default(),
            Ok(Event::InitApply(object)) => {
                let Kept { key, object, bytes } = keep(&object);
                let mut contents = self.write();
                let known = contents.current.get(&key).filter(|known| ***known == object).cloned();
                contents
                    .listing
                    .insert(key, known.unwrap_or_else(|| object.into()), bytes);
            }
            Ok(Event::InitDone) => {
                let mut contents = self.write();
                let listed = std::mem::take(&mut contents.listing);
                if listed != contents.current {
                    contents.current = listed;
                    contents.changes += 1;
                }
                contents.is_listed = true;
                contents.broken_since = None;
            }
            Ok(Event::Apply(object)) => {
                let Kept { key, object, bytes } = keep(&object);
                let mut contents = self.write();
                if contents.current.get(&key).is_none_or(|known| **known != object) {
                    contents.current.insert(key, object.into(), bytes);
                    contents.changes += 1;
                }
            }
            Ok(Event::Delete(object)) => {
                let key = keep(&object).key;
                let mut contents = self.write();
                contents.current.remove(&key);
                contents.changes += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each object is its key and its size.
    type Object = (u32, usize);

    fn apply(
        cache: &Cache<u32, usize>,
        now: Instant,
        events: impl IntoIterator<Item = Result<Event<Object>, Failure>>,
    ) {
        for event in events {
            cache.apply(event, now, |&(key, bytes)| Kept {
                key,
                object: bytes,
                bytes,
            });
        }
    }

    #[test]
    fn a_failure_keeps_the_objects_for_a_while_and_the_same_list_is_no_change() {
        let (cache, now) = (Cache::default(), Instant::now());
        let list = || [Event::Init, Event::InitApply((1, 10)), Event::InitDone].map(Ok);
        apply(&cache, now, list());
        apply(
            &cache,
            now,
            [
                Err(Failure {
                    code: Some(429),
                    message: String::new(),
                }),
                Ok(Event::Init),
            ],
        );
        let later = now + 2 * MAX_OUTAGE;
        assert_eq!(
            [now, later].map(|time| cache.read().get(&1, time)),
            [Some(10.into()), None]
        );
        apply(&cache, later, list());
        assert_eq!(
            (cache.read().get(&1, later), cache.read().changes),
            (Some(10.into()), 1)
        );
    }

    #[test]
    fn large_objects_cannot_fill_it_and_one_that_outgrows_it_is_not_served_as_it_was() {
        let (cache, now) = (Cache::default(), Instant::now());
        apply(&cache, now, [Ok(Event::InitDone)]);
        apply(&cache, now, (0..100).map(|key| Ok(Event::Apply((key, 1 << 20)))));
        apply(&cache, now, [Ok(Event::Apply((100, 10)))]);
        assert_eq!((cache.read().objects().count(), cache.read().is_complete()), (9, false));
        apply(&cache, now, [Ok(Event::Apply((100, 1 << 20)))]);
        assert_eq!(cache.read().get(&100, now), None);
    }
}
