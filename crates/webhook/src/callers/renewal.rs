//! When the leader replaces the current token.
//!
//! A call that fails shows its URL to the client. So the token is renewed after whatever may have made calls fail: when a
//! replica takes the lead, when one drops out, and hourly for the rest.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use crate::members::Members;

const INTERVAL: Duration = Duration::from_hours(1);
/// How long the entries have had the current token before any other is touched. The API server has loaded them by then.
const SETTLING: Duration = Duration::from_secs(3);

/// What may be done to the stored tokens now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Wait,
    ForgetOld,
    Renew,
}

/// What one leader knows of the current token. A new leader starts with the default.
#[derive(Default)]
pub(crate) struct Renewal {
    /// Whether this leader has made the token, and no replica has dropped out since.
    is_unseen: bool,
    serving: BTreeSet<String>,
}

impl Renewal {
    /// `published` is since when the entries have the current token, and `version` is that of the Secret which holds it.
    pub(crate) fn step(&mut self, members: &Members, published: Option<Instant>, version: u64, now: Instant) -> Step {
        if self.serving.iter().any(|name| !members.serving.contains_key(name)) {
            self.is_unseen = false;
        }
        self.serving = members.serving.keys().cloned().collect();

        let age = published.map_or(Duration::ZERO, |since| now - since);
        if age < SETTLING {
            return Step::Wait;
        }
        let is_due = !self.is_unseen || age >= INTERVAL;
        // A replica whose watch has stalled would refuse the next token.
        if is_due && members.tokens.slowest_secret >= version {
            return Step::Renew;
        }
        Step::ForgetOld
    }

    pub(crate) fn note_new_token(&mut self) {
        self.is_unseen = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(names: &[&str], slowest_secret: u64) -> Members {
        let mut members = Members::default();
        members.serving.extend(names.iter().map(|&name| (name.to_owned(), 0)));
        members.tokens.slowest_secret = slowest_secret;
        members
    }

    #[test]
    fn a_new_leader_renews_once_the_entries_and_every_replica_have_caught_up() {
        let start = Instant::now();
        let step = |published, slowest, second| {
            Renewal::default().step(
                &members(&["a"], slowest),
                published,
                7,
                start + Duration::from_secs(second),
            )
        };
        assert_eq!([step(None, 7, 99), step(Some(start), 7, 2)], [Step::Wait; 2]);
        assert_eq!(
            [step(Some(start), 6, 3), step(Some(start), 7, 3)],
            [Step::ForgetOld, Step::Renew]
        );
    }

    #[test]
    fn it_is_renewed_again_when_a_replica_drops_out_and_after_an_hour() {
        let start = Instant::now();
        let mut renewal = Renewal::default();
        let mut renews = |names: &[&str], second| {
            let step = renewal.step(&members(names, 7), Some(start), 7, start + Duration::from_secs(second));
            if step == Step::Renew {
                renewal.note_new_token();
            }
            step == Step::Renew
        };
        assert!(renews(&["a"], 3) && !renews(&["a", "b"], 9));
        assert!(renews(&["a", "c"], 10) && !renews(&["a", "c"], 3599) && renews(&["a", "c"], 3600));
    }
}
