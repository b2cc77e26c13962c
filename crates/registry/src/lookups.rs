//! The cache of answers, and one look-up for each burst of the same question.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use podusher_engine::{Fact, ImageAnswer, ImageQuestion, KnownImages, Topic};
use quick_cache::{Weighter, sync::Cache};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    error::Error,
    http::{Host, Network},
    options::Options,
    platforms,
    repository::{Repository, Tokens},
    signatures,
};

/// A look-up goes on past the review that began it, so that the retry finds its answer.
const LOOKUP_TIME: Duration = Duration::from_secs(30);
/// A tag can move.
const TAG_LIFE: Duration = Duration::from_secs(10);
/// A signature can be deleted.
const SIGNATURE_LIFE: Duration = Duration::from_mins(10);
/// What has a digest cannot change.
const CONTENT_LIFE: Duration = Duration::from_hours(24);
/// What is lacking may be pushed at any moment.
const REFUSAL_LIFE: Duration = Duration::from_secs(2);

const CACHE_BYTES: u64 = 4 << 20;
const MAX_TOKENS: usize = 128;
const MAX_RUNNING_PER_REGISTRY: usize = 6;
const MAX_WAITING_PER_REGISTRY: usize = 512;
const MAX_RUNNING: usize = 32;
/// What no answer waits for leaves most of a registry's turns to admission.
const MAX_IN_BACKGROUND: usize = 2;

/// Whether the answer to a request waits for a look-up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A review waits for it.
    Admission,
    /// It is for the audit, or for a policy that is not enforced.
    Background,
}

/// How questions have been answered.
#[derive(Debug, Default)]
pub struct Counts {
    /// How many the cache answered.
    pub cached: AtomicU64,
    /// How many a registry answered.
    pub fetched: AtomicU64,
    /// How many got no answer.
    pub failed: AtomicU64,
}

/// All registries, behind one cache.
pub struct Registries {
    network: Network,
    tokens: Tokens,
    answers: Cache<ImageQuestion, Kept, BySize>,
    under_way: Mutex<HashMap<ImageQuestion, Shared<BoxFuture<'static, Fact>>>>,
    /// By host. Only those that a policy allows are ever asked.
    queues: Mutex<HashMap<String, Arc<Queue>>>,
    running: Semaphore,
    /// For metrics.
    pub counts: Counts,
}

struct Queue {
    host: Host,
    running: Semaphore,
    waiting: Arc<Semaphore>,
    background: Arc<Semaphore>,
    /// When a look-up last ran out of time.
    timed_out: Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Kept {
    fact: Fact,
    until: Instant,
}

#[derive(Clone)]
struct BySize;

impl Weighter<ImageQuestion, Kept> for BySize {
    fn weight(&self, _: &ImageQuestion, kept: &Kept) -> u64 {
        const ENTRY_BYTES: usize = 640;
        let mut bytes = ENTRY_BYTES;
        if let Fact::Image(answer) = &kept.fact
            && let ImageAnswer::Platforms(all) = &**answer
        {
            bytes += all.iter().map(platforms::bytes).sum::<usize>();
        }
        bytes as u64
    }
}

impl Registries {
    /// Nothing is sent until the first question.
    pub fn new(options: Options) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            network: Network::new(options)?,
            tokens: Cache::new(MAX_TOKENS),
            // With so few expected, the cache has one shard, in which the largest answer fits.
            answers: Cache::with_weighter(32, CACHE_BYTES, BySize),
            under_way: Mutex::default(),
            queues: Mutex::default(),
            running: Semaphore::new(MAX_RUNNING),
            counts: Counts::default(),
        }))
    }

    /// About how much memory the answers take.
    pub fn cached_bytes(&self) -> u64 {
        self.answers.weight()
    }

    /// Whoever waits may stop at any time. The look-up goes on.
    pub async fn ask(self: &Arc<Self>, question: &ImageQuestion, urgency: Urgency) -> Fact {
        if let Some(fact) = self.cached(question) {
            return fact;
        }
        let (host, path) = self.network.options.locate(&question.registry, &question.repository);
        let queue = self.queue_of(host);
        let turn = match urgency {
            Urgency::Admission => queue.waiting.clone().try_acquire_owned().ok(),
            // Or else an audit would wait for each of its images in turn.
            Urgency::Background if locked(&queue.timed_out).is_some_and(|then| then.elapsed() < 2 * LOOKUP_TIME) => {
                return self.fail(&Error::TimedOut);
            }
            Urgency::Background => queue.background.clone().acquire_owned().await.ok(),
        };
        let lookup = {
            let mut under_way = locked(&self.under_way);
            // One may have ended meanwhile.
            if let Some(fact) = self.cached(question) {
                return fact;
            }
            match (under_way.get(question), turn) {
                (Some(lookup), _) => lookup.clone(),
                (None, Some(turn)) => {
                    let task = tokio::spawn(self.clone().look_up(question.clone(), queue, path, turn));
                    let lookup = task.map(|ended| ended.unwrap_or_else(|error| Fact::Failed(error.to_string())));
                    under_way
                        .entry(question.clone())
                        .or_insert(lookup.boxed().shared())
                        .clone()
                }
                (None, None) => return self.fail(&Error::OverLimit("512 look-ups that wait for one registry")),
            }
        };
        lookup.await
    }

    fn cached(&self, question: &ImageQuestion) -> Option<Fact> {
        let kept = self.answers.get(question).filter(|kept| Instant::now() < kept.until)?;
        self.counts.cached.fetch_add(1, Ordering::Relaxed);
        Some(kept.fact)
    }

    fn queue_of(&self, host: String) -> Arc<Queue> {
        let mut queues = locked(&self.queues);
        let queue = queues.entry(host).or_insert_with_key(|host| {
            Arc::new(Queue {
                host: Host::new(host.clone()),
                running: Semaphore::new(MAX_RUNNING_PER_REGISTRY),
                waiting: Arc::new(Semaphore::new(MAX_WAITING_PER_REGISTRY)),
                background: Arc::new(Semaphore::new(MAX_IN_BACKGROUND)),
                timed_out: Mutex::default(),
            })
        });
        queue.clone()
    }

    async fn look_up(
        self: Arc<Self>,
        question: ImageQuestion,
        queue: Arc<Queue>,
        path: String,
        _turn: OwnedSemaphorePermit,
    ) -> Fact {
        let repository = Repository {
            network: &self.network,
            host: &queue.host,
            path,
            tokens: &self.tokens,
        };
        let in_turn = async {
            let _turns = (queue.running.acquire().await, self.running.acquire().await);
            fetch(&repository, &question).await
        };
        let outcome = timeout(LOOKUP_TIME, in_turn).await.unwrap_or(Err(Error::TimedOut));
        *locked(&queue.timed_out) = (outcome == Err(Error::TimedOut)).then(Instant::now);
        let life = match &outcome {
            Ok(Some(ImageAnswer::Digest(_))) => TAG_LIFE,
            Ok(Some(ImageAnswer::Signed)) => SIGNATURE_LIFE,
            Ok(Some(ImageAnswer::Platforms(_) | ImageAnswer::Unsound(_))) => CONTENT_LIFE,
            _ => REFUSAL_LIFE,
        };
        let fact = match outcome {
            Ok(answer) => {
                self.counts.fetched.fetch_add(1, Ordering::Relaxed);
                answer.map_or(Fact::Absent, |answer| Fact::Image(answer.into()))
            }
            Err(error) => self.fail(&error),
        };
        let kept = Kept {
            fact: fact.clone(),
            until: Instant::now() + life,
        };
        self.answers.insert(question.clone(), kept);
        locked(&self.under_way).remove(&question);
        fact
    }

    fn fail(&self, error: &Error) -> Fact {
        self.counts.failed.fetch_add(1, Ordering::Relaxed);
        Fact::Failed(error.to_string())
    }
}

/// `None` if the repository has no such image.
async fn fetch(repository: &Repository<'_>, question: &ImageQuestion) -> Result<Option<ImageAnswer>, Error> {
    let reference = &question.reference;
    match &question.topic {
        Topic::Digest => Ok(repository.resolve(reference).await?.map(ImageAnswer::Digest)),
        Topic::Platforms => match platforms::read(repository, reference).await {
            Err(Error::Unsound(cause)) => Ok(Some(ImageAnswer::Unsound(cause))),
            outcome => Ok(outcome?.map(ImageAnswer::Platforms)),
        },
        Topic::Signatures(trust) => signatures::check(repository, reference, trust).await.map(Some),
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl KnownImages for Registries {
    fn answer(&self, question: &ImageQuestion) -> Option<Arc<ImageAnswer>> {
        match self.cached(question)? {
            Fact::Image(answer) => Some(answer),
            _ => None,
        }
    }
}

impl fmt::Debug for Registries {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts.fmt(out)
    }
}
