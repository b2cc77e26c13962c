//! The outcomes of one attempt at an evaluation, and the loop that goes on until there is an answer.

use crate::model::facts::{Facts, Missing};

/// What one attempt at an evaluation comes to.
#[derive(Debug)]
#[must_use]
pub enum Attempt<T> {
    /// The answer.
    Decided(T),
    /// Add these to the facts, and try again.
    NeedsFacts(Missing, Purpose),
    /// It takes more than [`Effort::Quick`]. Try again with [`Effort::Full`].
    NeedsTime,
}

/// What facts are needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The answer depends on them.
    Answer,
    /// Only a `Warn` or `Audit` policy reads them, so the request should not wait long.
    Advice,
}

/// How much work an attempt may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// About a millisecond for the enforcing policies, which suits a thread that serves other requests too.
    Quick,
    /// Whatever the limits allow.
    Full,
}

impl<T> Attempt<T> {
    /// Changes the answer, if there is one.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Attempt<U> {
        match self {
            Self::Decided(answer) => Attempt::Decided(change(answer)),
            Self::NeedsFacts(missing, purpose) => Attempt::NeedsFacts(missing, purpose),
            Self::NeedsTime => Attempt::NeedsTime,
        }
    }

    /// For an evaluation that is made of others.
    pub(super) fn answer(self) -> Result<T, Interruption> {
        match self {
            Self::Decided(answer) => Ok(answer),
            Self::NeedsFacts(missing, purpose) => Err(Interruption::Facts(missing, purpose)),
            Self::NeedsTime => Err(Interruption::Time),
        }
    }
}

/// Why an attempt ends without an answer. Inside the engine it travels as an error.
pub(super) enum Interruption {
    Facts(Missing, Purpose),
    Time,
}

impl Interruption {
    /// For work on which no answer depends.
    pub(super) fn into_advice(self) -> Self {
        match self {
            Self::Facts(missing, _) => Self::Facts(missing, Purpose::Advice),
            Self::Time => Self::Time,
        }
    }

    pub(super) fn unless_complete(missing: Missing, purpose: Purpose) -> Result<(), Self> {
        if missing.0.is_empty() {
            Ok(())
        } else {
            Err(Self::Facts(missing, purpose))
        }
    }
}

impl From<Missing> for Interruption {
    fn from(missing: Missing) -> Self {
        Self::Facts(missing, Purpose::Answer)
    }
}

pub(super) fn attempt<T>(outcome: Result<T, Interruption>) -> Attempt<T> {
    match outcome {
        Ok(answer) => Attempt::Decided(answer),
        Err(Interruption::Facts(missing, purpose)) => Attempt::NeedsFacts(missing, purpose),
        Err(Interruption::Time) => Attempt::NeedsTime,
    }
}

/// Something to [`decide`]. A closure that takes the facts and the effort is one.
pub trait Evaluation {
    /// What it comes to.
    type Answer;

    /// Makes one attempt. It may first wait for a turn.
    fn attempt(&mut self, facts: &Facts, effort: Effort) -> impl Future<Output = Attempt<Self::Answer>>;
}

impl<T, F: FnMut(&Facts, Effort) -> Attempt<T>> Evaluation for F {
    type Answer = T;

    async fn attempt(&mut self, facts: &Facts, effort: Effort) -> Attempt<T> {
        self(facts, effort)
    }
}

/// Where facts come from: watches and lookups in the operator, or files in the plugin.
pub trait FactSource {
    /// Must [record](Facts::record) every one of `missing`, if only as a lookup that failed.
    fn supply(&mut self, missing: Missing, purpose: Purpose, facts: &mut Facts) -> impl Future<Output = ()>;
}

/// Makes attempts, and supplies what each asks for, until one has the answer.
///
/// An answer can raise a further question, so there are several rounds. After the last, whatever is still unknown counts
/// as a lookup that failed.
pub async fn decide<E: Evaluation>(
    mut evaluation: E,
    mut effort: Effort,
    source: &mut impl FactSource,
    facts: &mut Facts,
) -> E::Answer {
    const MAX_ROUNDS: usize = 8;
    let mut rounds = 0;
    loop {
        facts.is_closed = rounds >= MAX_ROUNDS;
        match evaluation.attempt(facts, effort).await {
            Attempt::Decided(answer) => return answer,
            Attempt::NeedsTime => effort = Effort::Full,
            Attempt::NeedsFacts(missing, purpose) => {
                source.supply(missing, purpose, facts).await;
                rounds += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Poll, Waker};

    use super::*;
    use crate::model::facts::Lookup;

    struct Empty(usize);

    impl FactSource for Empty {
        async fn supply(&mut self, missing: Missing, _: Purpose, facts: &mut Facts) {
            self.0 += 1;
            missing.0.into_iter().for_each(|key| facts.assume(key, None));
        }
    }

    #[test]
    fn an_evaluation_that_always_has_another_question_ends_with_a_failed_lookup() {
        let insatiable = |facts: &Facts, _| {
            let mut missing = Missing::default();
            for number in 0.. {
                match facts.node(&format!("node{number}"), &mut missing) {
                    Lookup::Pending => break,
                    Lookup::Failed(error) => return Attempt::Decided(error.to_string()),
                    Lookup::Found(_) | Lookup::Absent => {}
                }
            }
            Attempt::NeedsFacts(missing, Purpose::Answer)
        };
        let (mut source, mut facts) = (Empty(0), Facts::default());
        let answer = std::pin::pin!(decide(insatiable, Effort::Full, &mut source, &mut facts))
            .poll(&mut Context::from_waker(Waker::noop()));
        assert!(matches!(answer, Poll::Ready(error) if error.contains("too many rounds")));
        assert_eq!(source.0, 8);
    }
}
