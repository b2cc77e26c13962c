//! Watches that outlast a busy or restarting API server.
//!
//! A watch lists, and then follows changes from the list's version. When it breaks it resumes from where it was,
//! without a word. Only if that keeps failing, or the API server refuses, does it report a [`Failure`] and list again.
//! So a finished list always marks the recovery from a failure.
//!
//! kube's own watcher holds a whole page of a list in memory, and does not say when it has resumed.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    ops::Range,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::{Stream, StreamExt, stream, stream::BoxStream};
use kube::{
    Api, Resource,
    api::{ListParams, WatchEvent, WatchParams},
    runtime::watcher::{self, Config, Event},
};
use podusher_client::{List, describe};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, time::sleep};

use crate::tasks::Tasks;

/// How long a broken watch tries to resume. After a longer outage, etcd may have been restored to an earlier version.
const RESUME_WITHIN: Duration = Duration::from_secs(15);
/// A short request bounds how long a silently dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 30;
/// How long a sound watch lasts. One that ends at once, or has to be timed out, is no sign of health.
const HEALTHY_SPAN: Range<Duration> = Duration::from_secs(1)..Duration::from_secs(WATCH_SECONDS as u64 + 10);
const LOG_INTERVAL: Duration = Duration::from_mins(5);

/// What can be watched.
pub trait Watchable: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static {}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Watchable for K {}

/// Why a watch broke.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The API server's status code, if it answered.
    pub code: Option<u16>,
    /// The cause.
    pub message: String,
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self {
            code: status_code(&error),
            message: describe(&error),
        }
    }
}

impl From<watcher::Error> for Failure {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => kube::Error::Api(status).into(),
            NoResourceVersion => Self {
                code: None,
                message: error.to_string(),
            },
        }
    }
}

fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// An endless watch of what the selectors of `config` select.
pub fn events<K: Watchable>(
    api: Api<K>,
    config: Config,
) -> impl Stream<Item = Result<Event<K>, Failure>> + Send + Unpin {
    let watcher = Watcher {
        api,
        config,
        state: State::Unlisted,
        pause: None,
        outage: None,
        logged: None,
    };
    let events = stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await, watcher)) });
    events.boxed()
}

enum State<K> {
    Unlisted,
    Listing(Box<List>),
    Interrupted {
        version: String,
    },
    Watching {
        version: String,
        changes: BoxStream<'static, kube::Result<WatchEvent<K>>>,
        since: Instant,
    },
}

/// A run of errors, with no sign of health between them.
struct Outage {
    since: Instant,
    pauses: ExponentialBackoff,
}

impl Outage {
    fn new() -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(4))
            .without_max_times()
            .with_jitter();
        Self {
            since: Instant::now(),
            pauses: pauses.build(),
        }
    }

    fn pause_after(&mut self, error: &kube::Error) -> Duration {
        let asked = match error {
            kube::Error::Api(status) if status.code == 429 => status
                .details
                .as_ref()
                .map_or(1, |details| details.retry_after_seconds.clamp(1, 60)),
            _ => 0,
        };
        Duration::from_secs(asked.into()) + self.pauses.next().unwrap_or_default()
    }
}

struct Watcher<K> {
    api: Api<K>,
    config: Config,
    state: State<K>,
    /// What to wait before the next request.
    pause: Option<Duration>,
    outage: Option<Outage>,
    logged: Option<Instant>,
}

impl<K: Watchable> Watcher<K> {
    async fn next(&mut self) -> Result<Event<K>, Failure> {
        loop {
            if let Some(pause) = self.pause.take() {
                sleep(pause).await;
            }
            match self.step().await {
                Ok(Some(event)) => return Ok(event),
                Ok(None) => {}
                Err(error) => self.recover(error)?,
            }
        }
    }

    async fn step(&mut self) -> kube::Result<Option<Event<K>>> {
        let label_selector = self.config.label_selector.clone();
        let field_selector = self.config.field_selector.clone();
        match &mut self.state {
            State::Unlisted => {
                let params = ListParams {
                    label_selector,
                    field_selector,
                    ..ListParams::default()
                };
                let list = List::new(&self.api.clone().into_client(), self.api.resource_url(), params);
                self.state = State::Listing(Box::new(if K::metadata_api() { list.only_metadata() } else { list }));
                Ok(Some(Event::Init))
            }
            State::Listing(list) => {
                if let Some(object) = list.next().await? {
                    return Ok(Some(Event::InitApply(object)));
                }
                self.state = State::Interrupted {
                    version: list.resource_version().unwrap_or_default().to_owned(),
                };
                if let Some(outage) = &mut self.outage {
                    // The pauses go on growing: it may be only watches that fail.
                    outage.since = Instant::now();
                }
                Ok(Some(Event::InitDone))
            }
            State::Interrupted { version } => {
                let params = WatchParams {
                    label_selector,
                    field_selector,
                    timeout: Some(WATCH_SECONDS),
                    ..WatchParams::default()
                };
                let changes = self.api.watch(&params, version).await?.boxed();
                self.state = State::Watching {
                    version: std::mem::take(version),
                    changes,
                    since: Instant::now(),
                };
                Ok(None)
            }
            State::Watching {
                version,
                changes,
                since,
            } => {
                let change = changes.next().await;
                let is_healthy = HEALTHY_SPAN.contains(&since.elapsed());
                if is_healthy {
                    self.outage = None;
                }
                let Some(change) = change else {
                    if !is_healthy {
                        return Err(kube::Error::Service(
                            "the watch did not last as long as was asked".into(),
                        ));
                    }
                    self.state = State::Interrupted {
                        version: std::mem::take(version),
                    };
                    return Ok(None);
                };
                let (event, object): (fn(K) -> Event<K>, K) = match change? {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => (Event::Apply, object),
                    WatchEvent::Deleted(object) => (Event::Delete, object),
                    WatchEvent::Bookmark(bookmark) => {
                        *version = bookmark.metadata.resource_version;
                        return Ok(None);
                    }
                    WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
                };
                *version = object.meta().resource_version.clone().unwrap_or_default();
                Ok(Some(event(object)))
            }
        }
    }

    /// Decides how to go on after an error. It is a failure unless the watch can still catch up by itself.
    fn recover(&mut self, error: kube::Error) -> Result<(), Failure> {
        let outage = self.outage.get_or_insert_with(Outage::new);
        self.pause = Some(outage.pause_after(&error));
        let code = status_code(&error);
        let may_pass = matches!(code, None | Some(429 | 500..)) && outage.since.elapsed() < RESUME_WITHIN;
        match std::mem::replace(&mut self.state, State::Unlisted) {
            State::Interrupted { version } | State::Watching { version, .. } if may_pass => {
                self.state = State::Interrupted { version };
                return Ok(());
            }
            // An expired version is routine.
            State::Interrupted { .. } | State::Watching { .. } if code == Some(410) => return Ok(()),
            _ => {}
        }
        let failure = Failure::from(error);
        if self.logged.is_none_or(|at| at.elapsed() > LOG_INTERVAL) {
            tracing::warn!(
                path = self.api.resource_url(),
                cause = failure.message,
                "a watch failed; retrying"
            );
            self.logged = Some(Instant::now());
        }
        Err(failure)
    }
}

/// Keeps the latest state of a few objects. `None` until it is known.
pub(crate) fn mirror<K: Watchable>(tasks: &mut Tasks, api: Api<K>, config: Config) -> watch::Receiver<Option<Vec<K>>> {
    let (sender, receiver) = watch::channel(None);
    tasks.spawn("watch", async move { keep_mirror(api, config, &sender).await });
    receiver
}

async fn keep_mirror<K: Watchable>(api: Api<K>, config: Config, sender: &watch::Sender<Option<Vec<K>>>) {
    let mut events = events(api, config);
    let mut objects = BTreeMap::new();
    while let Some(event) = events.next().await {
        let is_whole = matches!(event, Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_)));
        match event {
            Ok(Event::Init) => objects.clear(),
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                objects.insert(object.meta().name.clone(), object);
            }
            Ok(Event::Delete(object)) => {
                objects.remove(&object.meta().name);
            }
            Ok(Event::InitDone) | Err(_) => {}
        }
        if is_whole {
            sender.send_replace(Some(objects.values().cloned().collect()));
        }
    }
}

/// The object of a mirror that selects one by name, if it exists.
pub(crate) fn only<K: Clone>(mirror: &watch::Receiver<Option<Vec<K>>>) -> Option<K> {
    mirror.borrow().as_ref()?.first().cloned()
}

/// Wakes the receivers only if the value is new.
pub fn send_if_changed<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|known| {
        let is_new = *known != value;
        *known = value;
        is_new
    });
}

/// Selects one object, in the way that passes an RBAC rule limited by `resourceNames`.
pub fn named(name: &str) -> Config {
    Config::default().fields(&format!("metadata.name={name}"))
}
