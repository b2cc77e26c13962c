//! When the next audit begins, and how many Pods it asks for at a time.

use std::time::Duration;

use podusher_client::List;

pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(15);
/// The smallest page, and by how much a page grows back.
const PAGE_STEP: u32 = 10;

/// The time between two audits. A change of policies ends it early.
#[derive(Debug, PartialEq)]
pub(super) struct Pause {
    pub(super) at_least: Duration,
    pub(super) at_most: Duration,
}

pub(super) struct Pacing {
    interval: Duration,
    page_size: u32,
}

impl Pacing {
    pub(super) fn new(interval: Duration) -> Self {
        Self {
            interval,
            page_size: List::PAGE_SIZE,
        }
    }

    pub(super) fn page_size(&self) -> u32 {
        self.page_size
    }

    pub(super) fn after_success(&mut self, took: Duration) -> Pause {
        self.page_size = List::PAGE_SIZE.min(self.page_size + PAGE_STEP);
        pause(took, self.interval)
    }

    pub(super) fn after_failure(&mut self, took: Duration) -> Pause {
        // The API server gives a page a minute, in which large Pods may not all be examined.
        self.page_size = PAGE_STEP.max(self.page_size / 2);
        pause(took, self.interval.min(RETRY_INTERVAL))
    }
}

/// However fast policies change, listing Pods takes at most a third of the time.
fn pause(took: Duration, interval: Duration) -> Pause {
    let at_least = took * 2;
    Pause {
        at_least,
        at_most: interval.max(at_least),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_audit_rests_longer_and_a_failed_one_returns_sooner_with_smaller_pages() {
        let seconds = Duration::from_secs;
        let pause = |at_least, at_most| Pause {
            at_least: seconds(at_least),
            at_most: seconds(at_most),
        };
        let mut pacing = Pacing::new(seconds(300));
        assert_eq!(pacing.after_success(seconds(5)), pause(10, 300));
        assert_eq!(pacing.after_success(seconds(200)), pause(400, 400));
        assert_eq!(pacing.page_size(), List::PAGE_SIZE);
        for _ in 0..10 {
            assert_eq!(pacing.after_failure(seconds(1)), pause(2, 15));
        }
        assert_eq!(pacing.page_size(), 10);
        pacing.after_success(seconds(1));
        assert_eq!(pacing.page_size(), 20);
    }
}
