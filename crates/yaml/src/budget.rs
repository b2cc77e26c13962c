//! How much one input may become.
//!
//! The length of a text says little about its values: `{a: 1}` takes a hundred times its size in memory, and an alias
//! any amount. So the readers pay for each value before they keep it.

use serde_json::Value;

use crate::{error::Problem, limits::MAX_GROWTH};

/// A shorter text may grow as far as one of this length.
const SMALL_TEXT: usize = 64 << 10;
/// What a value adds to a text besides its own characters.
const PUNCTUATION: usize = 8;

/// The memory that any input may take.
const BASE_MEMORY: usize = 64 << 20;
/// What each byte of input adds to that. Pods, as kubectl prints them, take about half of it.
const MEMORY_PER_BYTE: usize = 32;

/// A value, without what it points to.
const VALUE: usize = size_of::<Value>();
/// What the allocator adds to each block, at most.
const ALLOCATION: usize = 32;
/// A map is a B-tree, whose first entry allocates a node with room for this many.
const NODE_ENTRIES: usize = 11;
const NODE: usize = NODE_ENTRIES * (size_of::<String>() + VALUE) + ALLOCATION;
/// A list's first item allocates room for this many.
const FIRST_ITEMS: usize = 4;

pub(crate) fn string_memory(text: &str) -> usize {
    text.len() + ALLOCATION
}

/// What one more item adds to a list of `length` items, apart from the item's contents.
pub(crate) fn item_memory(length: usize) -> usize {
    match length {
        0 => FIRST_ITEMS * VALUE + ALLOCATION,
        1..FIRST_ITEMS => 0,
        // A list doubles when it is full.
        _ => 2 * VALUE,
    }
}

/// What one more entry adds to a map of `length` entries, apart from the contents of its key and value.
pub(crate) fn entry_memory(length: usize) -> usize {
    match length {
        0 => NODE,
        1..NODE_ENTRIES => 0,
        // The node splits in two, under a third.
        NODE_ENTRIES => 2 * NODE,
        // From then on, nodes are at least half full.
        _ => 2 * NODE / (NODE_ENTRIES - 1),
    }
}

/// What a copy of a value costs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    memory: usize,
    /// Its length, if it were written out.
    text: usize,
    /// How many lists and maps nest in it.
    pub(crate) depth: usize,
}

impl Size {
    pub(crate) fn of(value: &Value) -> Self {
        let mut size = Self {
            text: PUNCTUATION,
            ..Self::default()
        };
        match value {
            Value::String(text) => size.add_string(text),
            Value::Array(items) => {
                size.depth = 1;
                for (index, item) in items.iter().enumerate() {
                    size.memory += item_memory(index);
                    size.add_child(item);
                }
            }
            Value::Object(entries) => {
                size.depth = 1;
                for (index, (key, entry)) in entries.iter().enumerate() {
                    size.memory += entry_memory(index);
                    size.add_string(key);
                    size.add_child(entry);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        size
    }

    fn add_string(&mut self, text: &str) {
        self.memory += string_memory(text);
        self.text += text.len();
    }

    fn add_child(&mut self, child: &Value) {
        let child = Self::of(child);
        self.memory += child.memory;
        self.text += child.text;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// What is left for one input. Nothing is ever given back, so it bounds the work of copying too.
pub(crate) struct Budget {
    memory_limit: usize,
    memory_left: usize,
    growth_left: usize,
}

impl Budget {
    pub(crate) fn for_text(text: &str) -> Self {
        let memory_limit = BASE_MEMORY + text.len() * MEMORY_PER_BYTE;
        Self {
            memory_limit,
            memory_left: memory_limit,
            growth_left: text.len().max(SMALL_TEXT) * MAX_GROWTH,
        }
    }

    pub(crate) fn spend(&mut self, memory: usize) -> Result<(), Problem> {
        let left = self.memory_left.checked_sub(memory);
        self.memory_left = left.ok_or(Problem::TooManyValues {
            limit: self.memory_limit,
        })?;
        Ok(())
    }

    /// Pays for the copy that an anchor keeps, and for its records here and in the parser.
    pub(crate) fn spend_on_anchor(&mut self, size: Size) -> Result<(), Problem> {
        const RECORDS: usize = 256;
        self.spend(size.memory + RECORDS)
    }

    pub(crate) fn spend_on_alias(&mut self, size: Size) -> Result<(), Problem> {
        self.growth_left = self.growth_left.checked_sub(size.text).ok_or(Problem::AliasesTooLong)?;
        self.spend(size.memory).map_err(|_| Problem::AliasesTooLarge {
            limit: self.memory_limit,
        })
    }
}
