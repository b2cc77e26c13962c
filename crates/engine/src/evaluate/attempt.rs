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
/// It ends because facts only grow, and a Pod names a bounded number of objects.
pub async fn decide<E: Evaluation>(
    mut evaluation: E,
    mut effort: Effort,
    source: &mut impl FactSource,
    facts: &mut Facts,
) -> E::Answer {
    loop {
        let (missing, purpose) = match evaluation.attempt(facts, effort).await {
            Attempt::Decided(answer) => return answer,
            Attempt::NeedsFacts(missing, purpose) => (missing, purpose),
            Attempt::NeedsTime => {
                effort = Effort::Full;
                continue;
            }
        };
        source.supply(missing, purpose, facts).await;
    }
}
