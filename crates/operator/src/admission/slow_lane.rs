//! Slow work takes turns here, off the threads that serve. That also bounds its memory.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use podusher_engine::evaluate::Effort;
use podusher_webhook::Refusal;
use tokio::sync::{Mutex as Turns, Semaphore};

/// The reviews of one namespace that may wait here. It is half of the room that the server has for large bodies.
const BYTES_PER_NAMESPACE: usize = 16 << 20;

struct Queue {
    place: Turns<()>,
    room: Semaphore,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            place: Turns::default(),
            room: Semaphore::new(BYTES_PER_NAMESPACE),
        }
    }
}

/// Each namespace holds one place in the lane's queue, so a burst from one is not ahead of all the others.
#[derive(Default)]
pub struct SlowLane {
    lane: Turns<()>,
    by_namespace: Mutex<HashMap<String, Weak<Queue>>>,
}

impl SlowLane {
    /// `bytes` is the size of the review.
    pub async fn run<T: Send>(
        &self,
        namespace: &str,
        bytes: usize,
        work: impl FnOnce() -> T + Send,
    ) -> Result<T, Refusal> {
        let queue = self.queue_of(namespace);
        let room = queue.room.try_acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX));
        let _room = room.map_err(|_| Refusal::unavailable("too many large requests from this namespace at once"))?;
        let _place = queue.place.lock().await;
        let _turn = self.lane.lock().await;
        // The allocator keeps what a thread has freed for that thread, and hands it on to the next new one. So with a new
        // thread for each turn the lane's memory exists once, and not once for each of the runtime's threads.
        let outcome = tokio::task::block_in_place(|| std::thread::scope(|scope| scope.spawn(work).join()));
        outcome.map_err(|_| Refusal::unavailable("the review failed"))
    }

    /// Quick work is done at once, on the caller's thread.
    pub async fn run_unless_quick<T: Send>(
        &self,
        effort: Effort,
        namespace: &str,
        bytes: usize,
        work: impl FnOnce() -> T + Send,
    ) -> Result<T, Refusal> {
        match effort {
            Effort::Quick => Ok(work()),
            Effort::Full => self.run(namespace, bytes, work).await,
        }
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
    async fn a_burst_from_one_namespace_costs_another_one_turn_and_no_room() {
        let (lane, order) = (SlowLane::default(), Mutex::new(String::new()));
        let held = lane.lane.lock().await;
        let mut all = join_all(
            ["a", "a", "a", "a", "b"].map(|name| lane.run(name, 5 << 20, || order.lock().unwrap().push_str(name))),
        );
        assert!(poll!(&mut all).is_pending());
        drop(held);
        assert_eq!(
            all.await.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [true, true, true, false, true]
        );
        assert_eq!(*order.lock().unwrap(), "abaa");
    }
}
