//! Limits on an evaluation's work and memory.
//!
//! Work is counted in steps and never in time, so a rule costs the same on every replica and in the plugin.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use super::{error::Error, pattern::Pattern};

const MAX_STEPS: u64 = 1_000_000;
const RESERVED_STEPS: u64 = 5000;
const MAX_BYTES: usize = 16 << 20;
const BYTES_READ_PER_STEP: usize = 16;
const BYTES_ALLOCATED_PER_STEP: usize = 32;

/// The steps that several rules have left between them.
pub struct Steps {
    left: Cell<u64>,
    /// What each rule may take even when others have taken everything.
    reserve: u64,
    /// Names the limit in an error.
    limit: &'static str,
}

impl Steps {
    /// For all enforcing policies in one call. The reserve keeps one policy's cost from turning off the cheap rules of
    /// another, whose failure policy may be `Ignore`.
    pub fn enforced() -> Self {
        Self {
            left: Cell::new(10 * MAX_STEPS),
            reserve: RESERVED_STEPS,
            limit: "10,000,000 steps for all rules",
        }
    }

    /// A supply of `count` steps. `limit` names it in the error.
    pub fn at_most(count: u64, limit: &'static str) -> Self {
        Self {
            left: Cell::new(count),
            reserve: 0,
            limit,
        }
    }

    /// How many have not been spent.
    pub fn left(&self) -> u64 {
        self.left.get()
    }
}

/// What one rule has spent on one Pod. It also draws on the [`Steps`] that it shares with other rules.
pub struct Budget<'a> {
    steps: Cell<u64>,
    bytes: Cell<usize>,
    shared: &'a Steps,
    /// The computed patterns that it has paid for, and may use again for free.
    pub(crate) patterns: RefCell<Vec<Rc<Pattern>>>,
}

impl<'a> Budget<'a> {
    /// One that also draws on the steps of the whole request.
    pub fn new(shared: &'a Steps) -> Self {
        Self {
            steps: Cell::new(0),
            bytes: Cell::new(0),
            shared,
            patterns: RefCell::default(),
        }
    }

    /// Charges for this many operations.
    pub fn step(&self, count: usize) -> Result<(), Error> {
        // Work that is refused is never done, so a huge estimate must not use up the steps of other rules.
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

    /// Charges for one pass over this many bytes.
    pub fn read(&self, bytes: usize) -> Result<(), Error> {
        self.step(1 + bytes / BYTES_READ_PER_STEP)
    }

    /// Charges for memory. Call this before the memory is taken. Nothing is ever refunded.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<(), Error> {
        let total = self.bytes.get().saturating_add(bytes);
        self.bytes.set(total);
        if total > MAX_BYTES {
            return Err(Error::OverLimit("16 MiB of memory"));
        }
        self.step(1 + bytes / BYTES_ALLOCATED_PER_STEP)
    }
}
