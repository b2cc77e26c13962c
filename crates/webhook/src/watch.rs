//! Watches that start over after any error, so that a finished list always marks their recovery.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use kube::{
    Api, Resource,
    runtime::watcher::{self, Config, Event},
};
use podusher_client::describe;
use serde::de::DeserializeOwned;
use tokio::{sync::watch, time::sleep};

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

impl From<watcher::Error> for Failure {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchError(status) => Self { code: Some(status.code), message: status.message.trim().to_owned() },
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                Self { code: None, message: describe(&error) }
            }
            NoResourceVersion => Self { code: None, message: error.to_string() },
        }
    }
}

/// An endless watch. After a failure it pauses, for under two seconds, and lists again.
pub fn events<K: Watchable>(
    api: Api<K>,
    config: Config,
) -> impl Stream<Item = Result<Event<K>, Failure>> + Send + Unpin {
    // A short timeout bounds how long a silently dead connection goes unnoticed.
    let config = config.timeout(30).page_size(200);
    let mut last_failure: Option<Instant> = None;
    let mut last_logged: Option<Instant> = None;
    let recent = |moment: Option<Instant>, seconds| moment.is_some_and(|at| at.elapsed().as_secs() < seconds);
    let path = api.resource_url().to_owned();

    let attempts = stream::repeat_with(move || until_error(watcher::watcher(api.clone(), config.clone()).boxed()));
    let paced = attempts.flatten().map_err(Failure::from).flat_map(move |event| {
        let mut pause = Duration::ZERO;
        if let Err(failure) = &event {
            // An expired resource version is routine.
            if failure.code != Some(410) && !recent(last_logged, 300) {
                tracing::warn!(path, cause = failure.message, "a watch failed; retrying");
                last_logged = Some(Instant::now());
            }
            pause = Duration::from_millis(if recent(last_failure, 10) { 1500 } else { 100 });
            last_failure = Some(Instant::now());
        }
        let pause = stream::iter((!pause.is_zero()).then_some(pause)).then(sleep).filter_map(async |()| None);
        stream::iter([event]).chain(pause)
    });
    paced.boxed()
}

/// A stream up to and including its first error.
fn until_error<T, E>(items: impl Stream<Item = Result<T, E>> + Unpin) -> impl Stream<Item = Result<T, E>> {
    stream::unfold(Some(items), |items| async {
        let mut items = items?;
        let item = items.next().await?;
        let rest = item.is_ok().then_some(items);
        Some((item, rest))
    })
}

/// Keeps the latest state of a few objects, for as long as anyone holds the receiver. `None` until it is known.
pub fn mirror<K: Watchable>(api: Api<K>, config: Config) -> watch::Receiver<Option<Vec<K>>> {
    let (sender, receiver) = watch::channel(None);
    tokio::spawn(async move {
        let (mut events, mut objects) = (events(api, config), Vec::<K>::new());
        while let Some(Some(event)) =
            tokio::select! { event = events.next() => Some(event), () = sender.closed() => None }
        {
            let listing = matches!(event, Ok(Event::Init | Event::InitApply(_)) | Err(_));
            match event {
                Ok(Event::Init) => objects.clear(),
                Ok(Event::InitApply(object) | Event::Apply(object)) => {
                    objects.retain(|known| known.meta().name != object.meta().name);
                    objects.push(object);
                }
                Ok(Event::Delete(object)) => objects.retain(|known| known.meta().name != object.meta().name),
                Ok(Event::InitDone) | Err(_) => {}
            }
            if !listing {
                sender.send_replace(Some(objects.clone()));
            }
        }
    });
    receiver
}

/// Selects one object, in the way that passes an RBAC rule limited by `resourceNames`.
pub fn named(name: &str) -> Config {
    Config::default().fields(&format!("metadata.name={name}"))
}
