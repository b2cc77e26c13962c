//! A bounded pool of workers behind a bounded queue.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use podusher_webhook::Tasks;
use tokio::{
    sync::{Semaphore, SemaphorePermit, mpsc, oneshot},
    time::{Instant, sleep, timeout_at},
};

use crate::{
    ansible::Ansible,
    worker::{Answer, Worker},
};

/// When every run is older than this, waiting for one to end is no use.
const STUCK: Duration = Duration::from_secs(2);
/// A job with less time left is not started.
const MIN_RUN_TIME: Duration = Duration::from_millis(50);
/// Lets a worker report its own timeout, which comes with the playbook's output.
const ANSWER_GRACE: Duration = Duration::from_millis(100);
const RESTART_DELAY: Duration = Duration::from_secs(1);

struct Job {
    text: Vec<u8>,
    deadline: Instant,
    answer: oneshot::Sender<Result<Answer>>,
}

struct Shared {
    ansible: Ansible,
    jobs: tokio::sync::Mutex<mpsc::UnboundedReceiver<Job>>,
    /// When each busy worker began.
    busy: Mutex<BTreeMap<usize, Instant>>,
}

impl Shared {
    fn busy(&self) -> MutexGuard<'_, BTreeMap<usize, Instant>> {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stuck_workers(&self) -> usize {
        self.busy().values().filter(|since| since.elapsed() > STUCK).count()
    }
}

pub struct Pool {
    pub workers: usize,
    shared: Arc<Shared>,
    jobs: mpsc::UnboundedSender<Job>,
    /// One for each worker and each place in the queue. They are what bounds `jobs`.
    places: Semaphore,
}

impl Pool {
    pub async fn start(
        ansible: Ansible,
        first: Worker,
        workers: usize,
        queue: usize,
        tasks: &mut Tasks,
    ) -> Result<Self> {
        let (jobs, receiver) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            ansible,
            jobs: receiver.into(),
            busy: Mutex::default(),
        });
        let rest = futures::future::try_join_all((1..workers).map(|_| shared.ansible.start())).await?;
        for (number, worker) in rest.into_iter().chain([first]).enumerate() {
            tasks.spawn("worker", work(shared.clone(), number, worker));
        }
        Ok(Self {
            workers,
            shared,
            jobs,
            places: Semaphore::new(workers + queue),
        })
    }

    /// Takes a place for one request, or refuses it at once.
    pub fn reserve(&self) -> Result<SemaphorePermit<'_>> {
        let stuck = self.shared.stuck_workers();
        ensure!(stuck < self.workers, "every worker is busy with a slow playbook");
        let Ok(place) = self.places.try_acquire() else {
            bail!("every worker is busy, and the queue is full");
        };
        Ok(place)
    }

    /// `_place` shows that the caller has reserved one.
    pub async fn run(&self, _place: &SemaphorePermit<'_>, text: Vec<u8>, deadline: Instant) -> Result<Answer> {
        let (answer, answered) = oneshot::channel();
        if self.jobs.send(Job { text, deadline, answer }).is_err() {
            bail!("the workers have stopped");
        }
        match timeout_at(deadline + ANSWER_GRACE, answered).await {
            Ok(Ok(answer)) => answer,
            // A worker drops a job that has waited too long.
            Ok(Err(_)) | Err(_) => bail!("the hook timed out"),
        }
    }
}

async fn work(shared: Arc<Shared>, number: usize, mut worker: Worker) {
    loop {
        let Some(job) = shared.jobs.lock().await.recv().await else {
            return;
        };
        if !worker.is_alive() {
            worker = replace(&shared.ansible, worker).await;
        }
        let limit = job.deadline.saturating_duration_since(Instant::now());
        if limit < MIN_RUN_TIME || job.answer.is_closed() {
            continue;
        }
        shared.busy().insert(number, Instant::now());
        let answer = worker.run(&job.text, limit).await;
        shared.busy().remove(&number);
        let broken = answer.is_err();
        let _ = job.answer.send(answer);
        if broken {
            worker = replace(&shared.ansible, worker).await;
        }
    }
}

async fn replace(ansible: &Ansible, dead: Worker) -> Worker {
    drop(dead);
    tracing::warn!("replacing a worker");
    loop {
        match ansible.start().await {
            Ok(worker) => return worker,
            Err(error) => tracing::error!(cause = format!("{error:#}"), "cannot replace a worker"),
        }
        sleep(RESTART_DELAY).await;
    }
}
