//! Runs the `cel` crate's parser, which is generated code that recurses deeply and may panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cel::common::ast::{IdedExpr, SourceInfo};

use super::error::{CompileError, MAX_DEPTH, Reason};

/// Enough for the deepest input in a debug build. Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;

/// Runs `compile` on this thread but on a larger stack, and turns a panic into an error.
///
/// The parser's tree must also be dropped inside `compile`: a long chain makes it deep, and dropping it recurses.
pub(super) fn guarded<T>(compile: impl FnOnce() -> Result<T, CompileError>) -> Result<T, CompileError> {
    // All that outlives a panic is the running total of the policy's patterns, which is sound at any point.
    let outcome = catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_BYTES, compile)));
    outcome.unwrap_or_else(|_| Err(parser_failed()))
}

pub(super) fn parse(source: &str) -> Result<(IdedExpr, SourceInfo), CompileError> {
    // This environment has no macros, so each one arrives in the tree as a call.
    let parser = cel::Env::default()
        .parser()
        .max_recursion_depth(MAX_DEPTH)
        .enable_ident_escape_syntax(true);
    let failure = match parser.parse_with_source_info(source) {
        Ok(parsed) => return Ok(parsed),
        Err(failure) => failure,
    };
    // Later errors mostly follow from the first.
    let Some(first) = failure.errors.first() else {
        return Err(parser_failed());
    };
    // The parser tells of its limit on depth only in the text.
    let reason = if first.msg.to_lowercase().contains("recursion") {
        Reason::TooDeep
    } else {
        Reason::Syntax(first.msg.clone())
    };
    let (line, column) = first.pos;
    Err(CompileError {
        line: line.max(1).unsigned_abs(),
        column: column.max(1).unsigned_abs(),
        reason,
    })
}

fn parser_failed() -> CompileError {
    CompileError {
        line: 1,
        column: 1,
        reason: Reason::ParserFailed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guarded::<()>(|| panic!("a bug in the parser")).unwrap_err();
        assert_eq!(error.to_string(), "1:1: the parser failed");
    }
}
