//! `matchConditions`, of a rule or of a whole policy.

use crate::{
    cel::{self, Context, Program},
    model::text::quoted,
};

#[derive(Debug, Default)]
pub(crate) struct Conditions(pub(super) Vec<Condition>);

#[derive(Debug)]
pub(super) struct Condition {
    pub(super) name: String,
    pub(super) test: Program,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("matchCondition {}: {source}", quoted(name))]
pub(crate) struct ConditionError {
    name: String,
    pub(super) source: cel::Error,
}

impl Conditions {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn programs(&self) -> impl Iterator<Item = &Program> {
        self.0.iter().map(|condition| &condition.test)
    }

    pub(crate) fn reads_requester(&self) -> bool {
        self.0.iter().any(|condition| condition.test.reads_requester)
    }

    /// The name of a condition that is false. As in Kubernetes, that outweighs an error in another.
    pub(crate) fn first_false<'s: 'a, 'a>(
        &'s self,
        context: &mut Context<'a>,
    ) -> Result<Option<&'s str>, ConditionError> {
        let mut first_error = None;
        for Condition { name, test } in &self.0 {
            match context.run(test).and_then(|value| value.truth()) {
                Ok(true) => {}
                Ok(false) => return Ok(Some(name)),
                Err(source) => {
                    first_error.get_or_insert_with(|| ConditionError {
                        name: name.clone(),
                        source,
                    });
                }
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(None),
        }
    }
}
