//! Slow work takes turns here, off the threads that serve. That also bounds its memory.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

type Queue = tokio::sync::Mutex<()>;

/// Each namespace holds one place in the lane's queue, so a burst from one is not ahead of all the others.
#[derive(Default)]
pub struct SlowLane {
    lane: Queue,
    by_namespace: Mutex<HashMap<String, Weak<Queue>>>,
}

impl SlowLane {
    pub async fn run<T>(&self, namespace: &str, work: impl FnOnce() -> T) -> T {
        let queue = self.queue_of(namespace);
        let _place = queue.lock().await;
        let _turn = self.lane.lock().await;
        tokio::task::block_in_place(work)
    }

    fn queue_of(&self, namespace: &str) -> Arc<Queue> {
        let mut queues = self.by_namespace.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(namespace.to_owned(), Arc::downgrade(&queue));
        queue
    }
}

#[cfg(test)]
mod tests {
    use futures::{future::join_all, poll};

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_burst_from_one_namespace_costs_another_one_turn() {
        let (lane, order) = (SlowLane::default(), Mutex::new(String::new()));
        let held = lane.lane.lock().await;
        let mut all =
            join_all(["a", "a", "a", "b"].map(|name| lane.run(name, || order.lock().unwrap().push_str(name))));
        assert!(poll!(&mut all).is_pending());
        drop(held);
        all.await;
        assert_eq!(*order.lock().unwrap(), "abaa");
    }
}
