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

/// The steps that several rules have left between them.
pub(crate) struct Steps {
    left: Cell<u64>,
    /// What each rule may take even when others have taken everything.
    reserve: u64,
    /// Names the limit in an error.
    limit: &'static str,
}

impl Steps {
    /// For all enforcing policies in one call. The reserve keeps one policy's cost from turning off the cheap rules of
    /// another, whose failure policy may be `Ignore`.
    pub(crate) fn enforced() -> Self {
        Self {
            left: Cell::new(10 * MAX_STEPS),
            reserve: 5000,
            limit: "10,000,000 steps for all rules",
        }
    }

    pub(crate) fn at_most(count: u64, limit: &'static str) -> Self {
        Self {
            left: Cell::new(count),
            reserve: 0,
            limit,
        }
    }

    pub(crate) fn left(&self) -> u64 {
        self.left.get()
    }
}

/// What one rule has spent on one Pod. It also draws on the [`Steps`] that it shares with other rules.
pub(crate) struct Budget<'a> {
    steps: Cell<u64>,
    bytes: Cell<usize>,
    shared: &'a Steps,
    /// The computed patterns that it has paid for.
    pub(super) patterns: RefCell<Vec<Arc<Pattern>>>,
}

impl<'a> Budget<'a> {
    pub(crate) fn new(shared: &'a Steps) -> Self {
        Self {
            steps: Cell::new(0),
            bytes: Cell::new(0),
            shared,
            patterns: RefCell::default(),
        }
    }

    pub(crate) fn step(&self, count: usize) -> Result<(), Error> {
        let count = (count as u64).min(MAX_STEPS + 1);
        let taken = self.steps.get() + count;
        let left = self.shared.left().saturating_sub(count);
        self.steps.set(taken);
        self.shared.left.set(left);
        if taken > MAX_STEPS {
            return Err(Error::OverLimit("1,000,000 steps"));
        }
        if left == 0 && taken > self.shared.reserve {
            return Err(Error::OverLimit(self.shared.limit));
        }
        Ok(())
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
