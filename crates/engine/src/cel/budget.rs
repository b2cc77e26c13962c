//! Limits on an evaluation's work and memory.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    fmt,
    sync::Arc,
};

use super::pattern::Pattern;

const MAX_STEPS: u64 = 1_000_000;
const MAX_BYTES: usize = 16 << 20;
/// How many bytes one step reads or writes.
const BYTES_PER_STEP: usize = 16;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Error {
    /// `||`, `&&`, `all` and `exists` may absorb this.
    Failed(Cow<'static, str>),
    /// Nothing absorbs this.
    OverLimit(&'static str),
}

impl<T: Into<Cow<'static, str>>> From<T> for Error {
    fn from(message: T) -> Self {
        Self::Failed(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(message) => out.write_str(message),
            Self::OverLimit(limit) => write!(out, "over the limit of {limit}"),
        }
    }
}

/// What one rule has spent on one Pod. It also draws on what is left for the whole request.
pub(crate) struct Budget<'a> {
    steps: Cell<u64>,
    bytes: Cell<usize>,
    shared: &'a Cell<u64>,
    /// The computed patterns that it has paid for.
    pub(super) patterns: RefCell<Vec<Arc<Pattern>>>,
}

impl<'a> Budget<'a> {
    /// The steps of all rules together, for one call.
    pub(crate) const SHARED: u64 = 10 * MAX_STEPS;

    pub(crate) fn new(shared: &'a Cell<u64>) -> Self {
        Self { steps: Cell::new(0), bytes: Cell::new(0), shared, patterns: RefCell::default() }
    }

    pub(crate) fn step(&self, count: usize) -> Result<(), Error> {
        let count = (count as u64).min(MAX_STEPS + 1);
        self.steps.set(self.steps.get() + count);
        self.shared.set(self.shared.get().saturating_sub(count));
        match (self.steps.get() > MAX_STEPS, self.shared.get()) {
            (true, _) => Err(Error::OverLimit("1,000,000 steps")),
            (_, 0) => Err(Error::OverLimit("10,000,000 steps for all rules")),
            _ => Ok(()),
        }
    }

    pub(crate) fn read(&self, bytes: usize) -> Result<(), Error> {
        self.step(1 + bytes / BYTES_PER_STEP)
    }

    /// Call this before the memory is taken. Nothing is ever refunded.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<(), Error> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > MAX_BYTES {
            Err(Error::OverLimit("16 MiB of memory"))
        } else {
            self.step(1 + bytes / (2 * BYTES_PER_STEP))
        }
    }
}
