//! The order in which the webhook configurations are written, so that no Pod is refused in between.

use super::entry::EntrySet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    RemoveEarly,
    KeepMutating,
    /// Gives the API server time to load what was just written, and to finish with the Pods that passed the old entries.
    HeadStart,
    KeepValidating,
    KeepEarly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Unchanged,
    Written,
    /// A request that failed may still have been carried out.
    Failed,
}

/// The step that follows those that were `done`. `None` when there is no more to do in this round.
pub(super) fn next(entries: &EntrySet, done: &[(Step, Outcome)]) -> Option<Step> {
    let outcome_of = |wanted| {
        done.iter()
            .find(|(step, _)| *step == wanted)
            .map(|(_, outcome)| *outcome)
    };
    let is_pending = |step| outcome_of(step).is_none();

    // This goes whatever becomes of the others, so that the emergency stop takes it too.
    if entries.early.is_empty() && is_pending(Step::RemoveEarly) {
        return Some(Step::RemoveEarly);
    }
    // The replicas still enforce during the emergency stop, so there the validating entries must go first.
    if entries.urgent {
        match outcome_of(Step::KeepValidating) {
            None => return Some(Step::KeepValidating),
            Some(Outcome::Written) if is_pending(Step::HeadStart) => return Some(Step::HeadStart),
            Some(_) => {}
        }
    }
    // Mutation first: a validating entry that was alone would deny every Pod that needs a fix.
    let Some(mutating) = outcome_of(Step::KeepMutating) else {
        return Some(Step::KeepMutating);
    };
    if !entries.mutating.is_empty() {
        if mutating == Outcome::Failed {
            return None;
        }
        if mutating == Outcome::Written && is_pending(Step::HeadStart) {
            return Some(Step::HeadStart);
        }
    }
    if is_pending(Step::KeepValidating) {
        return Some(Step::KeepValidating);
    }
    // The mutating configuration is its owner.
    let has_owner = mutating != Outcome::Failed;
    (!entries.early.is_empty() && has_owner && is_pending(Step::KeepEarly)).then_some(Step::KeepEarly)
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, Step::*, *};
    use crate::Entry;

    /// The steps of a round in which each has the same outcome.
    fn round(early: usize, mutating: usize, outcome: Outcome) -> Vec<Step> {
        let entries = EntrySet {
            early: vec![Entry::default(); early],
            mutating: vec![Entry::default(); mutating],
            ..EntrySet::default()
        };
        steps(&entries, outcome)
    }

    fn steps(entries: &EntrySet, outcome: Outcome) -> Vec<Step> {
        let mut done = Vec::new();
        while let Some(step) = next(entries, &done) {
            done.push((step, outcome));
        }
        done.into_iter().map(|(step, _)| step).collect()
    }

    #[test]
    fn new_mutating_entries_get_a_head_start_and_unchanged_ones_need_none() {
        assert_eq!(
            round(1, 1, Written),
            [KeepMutating, HeadStart, KeepValidating, KeepEarly]
        );
        assert_eq!(round(0, 1, Unchanged), [RemoveEarly, KeepMutating, KeepValidating]);
    }

    #[test]
    fn no_validating_entry_is_written_without_its_mutating_one() {
        assert_eq!(round(1, 1, Failed), [KeepMutating]);
    }

    #[test]
    fn without_mutating_entries_nothing_is_waited_for_and_a_failure_stops_nothing() {
        for outcome in [Written, Failed] {
            assert_eq!(round(0, 0, outcome), [RemoveEarly, KeepMutating, KeepValidating]);
        }
    }

    #[test]
    fn the_emergency_stop_takes_the_validating_entries_first_and_goes_on_after_a_failure() {
        let stop = EntrySet {
            urgent: true,
            ..EntrySet::default()
        };
        assert_eq!(
            steps(&stop, Written),
            [RemoveEarly, KeepValidating, HeadStart, KeepMutating]
        );
        assert_eq!(steps(&stop, Failed), [RemoveEarly, KeepValidating, KeepMutating]);
    }
}
