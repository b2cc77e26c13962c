//! CEL's rule for errors in `&&`, `||`, `all` and `exists`.

use crate::{ast::LogicalOperator, error::Error, value::Val};

/// A conjunction or a disjunction of any number of operands. An operand that decides it wins even over an earlier
/// error, so `error || true` is true, just as `true || error` is.
pub(super) struct Junction {
    /// The value with which one operand decides the whole.
    decisive: bool,
    first_error: Option<Error>,
}

impl Junction {
    pub(super) fn new(operator: LogicalOperator) -> Self {
        Self {
            decisive: matches!(operator, LogicalOperator::Or),
            first_error: None,
        }
    }

    /// Takes the next operand, and gives the result if that decides it.
    pub(super) fn add(&mut self, operand: Result<bool, Error>) -> Result<Option<Val<'static>>, Error> {
        match operand {
            Ok(truth) if truth == self.decisive => return Ok(Some(Val::Bool(truth))),
            Ok(_) => {}
            // To absorb this would let the work go on past its limit.
            Err(limit @ Error::OverLimit(_)) => return Err(limit),
            Err(error) => {
                self.first_error.get_or_insert(error);
            }
        }
        Ok(None)
    }

    /// The result when no operand has decided.
    pub(super) fn finish(self) -> Result<Val<'static>, Error> {
        match self.first_error {
            Some(error) => Err(error),
            None => Ok(Val::Bool(!self.decisive)),
        }
    }
}
