//! Why an input is refused.

use crate::{
    MAX_BYTES,
    limits::{MAX_DEPTH, MAX_GROWTH},
};

/// Why an input could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is longer than [`MAX_BYTES`].
    #[error("larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// The bytes are not text.
    #[error("line {0} is neither UTF-8 nor UTF-16; save the file as UTF-8")]
    Encoding(usize),
    /// The text is neither YAML nor JSON, or is past a limit on what it may hold. The message gives the place.
    #[error("{0}")]
    Syntax(String),
}

/// What is wrong at one place in the text. Callers get it as [`Error::Syntax`], whose shape is released.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    Malformed(granit_parser::ErrorKind),
    #[error("control characters are not allowed")]
    ControlCharacter,
    #[error("lists and maps nest more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("too many values: they would take more than {} MiB of memory; split the input", .limit >> 20)]
    TooManyValues { limit: usize },
    #[error("aliases expand too far: to more than {MAX_GROWTH} times the size of the input")]
    AliasesTooLong,
    #[error("aliases expand too far: the values would take more than {} MiB of memory", .limit >> 20)]
    AliasesTooLarge { limit: usize },
    #[error("an alias stands inside its own anchor")]
    CircularAlias,
    #[error("a key must be text; is this an unrendered template?")]
    KeyNotText,
    #[error("<< merges only maps")]
    MergeOfNonMap,
    #[error("JSON has no infinity or NaN")]
    NotFinite,
    #[error("the value does not fit its tag !!{0}")]
    WrongTag(&'static str),
    #[error("expected a value")]
    NoValue,
}

impl Problem {
    pub(crate) fn at(&self, line: usize, column: usize) -> Error {
        Error::Syntax(format!("{self} at line {line} column {column}"))
    }
}
