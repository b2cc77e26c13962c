//! Why a rule could not be evaluated for a Pod. The policy's failure policy decides what follows.

use super::conditions::ConditionError;
use crate::{cel, model::text::quoted, schema::TypeError};

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Expression(#[from] cel::Error),
    #[error(transparent)]
    Condition(#[from] ConditionError),
    #[error("it gives {0}")]
    WrongType(#[from] TypeError),
    #[error("it writes {0}")]
    Invalid(String),
    #[error(
        "it changes its own output, and the API server may call twice; ask the policy's author to add a matchCondition that is false once it has run"
    )]
    Unsettled,
    #[error("applyConfiguration must give an Object{{...}}")]
    NotAnObject,
    #[error("jsonPatch must give a list of JSONPatch{{op, path, value or from}}")]
    NotAPatch,
    #[error("the path {} does not fit the Pod; ask the policy's author to have the rule add its parent first", quoted(.0))]
    NoSuchPath(String),
    #[error("{} is an atomic list, which only a JSONPatch can change", quoted(.0))]
    AtomicList(String),
    #[error("an item of a list lacks its key {}", .0.join(" or "))]
    MissingKey(&'static [&'static str]),
    #[error("two items of a list have the same key")]
    RepeatedKey,
}

impl Error {
    pub(super) fn over_limit(limit: &'static str) -> Self {
        cel::Error::OverLimit(limit).into()
    }
}
