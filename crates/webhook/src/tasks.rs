//! Supervision. Each task is meant to last as long as the process, so one that ends, or panics, ends the process.

use std::collections::HashMap;

use tokio::{
    runtime::{Handle, Runtime},
    sync::oneshot,
    task::{Id, JoinSet},
};
use tracing::{Instrument, Span};

use crate::error::{Cause, Error};

/// A runtime with few threads however large the node, since each costs memory.
pub fn runtime() -> std::io::Result<Runtime> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
}

/// Tasks that are not meant to end. The log lines of each carry its name.
#[derive(Default)]
pub struct Tasks {
    running: JoinSet<()>,
    names: HashMap<Id, &'static str>,
}

/// At the highest level, so that it shows whichever level is logged.
pub(crate) fn span(name: &'static str) -> Span {
    tracing::error_span!("task", id = name)
}

impl Tasks {
    /// Runs a task on the runtime's own threads.
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        let handle = self.running.spawn(task.instrument(span(name)));
        self.names.insert(handle.id(), name);
    }

    /// Runs a task that may end, but not panic.
    pub fn spawn_once(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(name, async {
            task.await;
            std::future::pending().await
        });
    }

    /// Keeps a task's long computations off the threads that serve. Each thread that it ran on would also hold on to
    /// the memory that it freed there, so it gets just one. The runtime must then last until the process ends.
    pub fn spawn_on_own_thread(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        let runtime = Handle::current();
        let (alive, ended) = oneshot::channel::<()>();
        std::thread::spawn(move || {
            let _alive = alive;
            runtime.block_on(task.instrument(span(name)));
        });
        self.spawn(name, async {
            let _ = ended.await;
        });
    }

    /// Waits until any task ends, and names it.
    pub async fn first_to_end(&mut self) -> Error {
        let id = match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => id,
            Some(Err(panic)) => panic.id(),
            None => std::future::pending().await,
        };
        Error(Cause::TaskStopped(self.names[&id]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_task_that_returns_or_panics_is_named() {
        let mut tasks = Tasks::default();
        tasks.spawn("steady", std::future::pending());
        tasks.spawn("returning", async {});
        assert_eq!(tasks.first_to_end().await.to_string(), "the task returning has stopped");
        tasks.spawn("panicking", async { panic!("on purpose") });
        assert_eq!(tasks.first_to_end().await.to_string(), "the task panicking has stopped");
        tasks.spawn_on_own_thread("apart", async { panic!("on purpose") });
        assert_eq!(tasks.first_to_end().await.to_string(), "the task apart has stopped");
    }
}
