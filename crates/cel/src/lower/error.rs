//! Why an expression does not compile, and where.

use crate::text::{quoted, suggestion};
use crate::{ast::Span, library::ResolveError, pattern::PatternError};

/// Nesting deepens the tree, and so does a chain such as `a.b.c` or `a + b + c`.
pub(super) const MAX_DEPTH: u16 = 100;

/// Lines and columns count from 1.
#[derive(Debug, thiserror::Error)]
#[error("{line}:{column}: {reason}")]
pub struct CompileError {
    pub(super) line: usize,
    pub(super) column: usize,
    pub(super) reason: Reason,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Reason {
    /// In the parser's own words.
    #[error("{0}")]
    Syntax(String),
    #[error("the parser failed")]
    ParserFailed,
    #[error("unsupported syntax")]
    UnsupportedSyntax,
    #[error("more than {MAX_DEPTH} operations deep; use variables")]
    TooDeep,
    #[error("unknown variable {}{}", quoted(.0), suggestion(.1.as_deref()))]
    UnknownVariable(String, Option<String>),
    #[error("no variable {} is defined before this", quoted(.0))]
    UndefinedRuleVariable(String),
    #[error("unknown type {}; expected Object or JSONPatch", quoted(.0))]
    UnknownType(String),
    #[error("has() takes a field, as in has(a.b)")]
    HasNeedsField,
    #[error("the first argument must be a variable's name")]
    MacroNeedsName,
    #[error(transparent)]
    Function(ResolveError),
    #[error(transparent)]
    Pattern(PatternError),
}

impl Reason {
    pub(super) fn at(self, span: Span) -> SpannedError {
        SpannedError { span, reason: self }
    }
}

/// An error whose line and column are yet to be counted.
pub(super) struct SpannedError {
    span: Span,
    reason: Reason,
}

impl SpannedError {
    pub(super) fn locate(self, source: &str) -> CompileError {
        let (line, column) = self.span.locate(source);
        CompileError {
            line,
            column,
            reason: self.reason,
        }
    }
}
