//! The limits that both the readers and their errors name.

/// How deep lists and maps may nest. It keeps all that recurses over a value within its stack.
pub(crate) const MAX_DEPTH: usize = 128;

/// How many times its own size a text may grow to through aliases.
pub(crate) const MAX_GROWTH: usize = 16;
