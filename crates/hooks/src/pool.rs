//! A bounded pool of workers behind a bounded queue.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio::{
    sync::{Semaphore, SemaphorePermit, mpsc, oneshot},
    time::{Instant, sleep, timeout_at},
};

use crate::worker::{Ansible, Answer, Worker};

/// When every run is older than this, waiting for one to end is no use.
const STUCK: Duration = Duration::from_secs(2);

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

pub struct Pool {
    pub workers: usize,
    shared: Arc<Shared>,
    jobs: mpsc::UnboundedSender<Job>,
    /// One for each worker and each place in the queue. They are what bounds `jobs`.
    places: Semaphore,
}

impl Pool {
    pub async fn start(ansible: Ansible, workers: usize, queue: usize) -> Result<Self> {
        let (jobs, receiver) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            ansible,
            jobs: receiver.into(),
            busy: Mutex::default(),
        });
        // One first, so that a missing Ansible is reported once.
        let first = shared.ansible.start().await?;
        let rest = futures::future::try_join_all((1..workers).map(|_| shared.ansible.start())).await?;
        for (number, worker) in rest.into_iter().chain([first]).enumerate() {
            tokio::spawn(work(shared.clone(), number, worker));
        }
        Ok(Self {
            workers,
            shared,
            jobs,
            places: Semaphore::new(workers + queue),
        })
    }

    /// Takes a place for one request, or refuses it at once.
    pub fn admit(&self) -> Result<SemaphorePermit<'_>> {
        let stuck = self
            .shared
            .busy
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .values()
            .filter(|since| since.elapsed() > STUCK)
            .count();
        ensure!(stuck < self.workers, "every worker is busy with a slow playbook");
        self.places
            .try_acquire()
            .ok()
            .context("every worker is busy, and the queue is full")
    }

    pub async fn run(&self, _place: &SemaphorePermit<'_>, text: Vec<u8>, deadline: Instant) -> Result<Answer> {
        let (answer, answered) = oneshot::channel();
        self.jobs
            .send(Job { text, deadline, answer })
            .ok()
            .context("the workers have stopped")?;
        timeout_at(deadline + Duration::from_millis(100), answered)
            .await
            .ok()
            .and_then(Result::ok)
            .context("the hook timed out")?
    }
}

async fn work(shared: Arc<Shared>, number: usize, mut worker: Worker) {
    let busy = || shared.busy.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let Some(job) = shared.jobs.lock().await.recv().await else {
            return;
        };
        if !worker.is_alive() {
            worker = replace(&shared.ansible, worker).await;
        }
        let limit = job.deadline.saturating_duration_since(Instant::now());
        if limit < Duration::from_millis(50) || job.answer.is_closed() {
            continue;
        }
        busy().insert(number, Instant::now());
        let answer = worker.run(&job.text, limit).await;
        busy().remove(&number);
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
        sleep(Duration::from_secs(1)).await;
    }
}
