//! CEL's values.
//!
//! A string, list or map has two forms. One borrows JSON or the program, and costs nothing to make. The other was
//! built by an expression, was charged to the budget then, and is shared. So every value is cheap to clone.

mod amount;
mod compare;
mod json;
mod list;
mod map;
mod opaque;
mod time;

use std::{ops::Deref, rc::Rc};

use jiff::SignedDuration;

pub(crate) use self::amount::Amount;
pub(super) use self::{
    list::{List, ListBuilder},
    map::{Map, MapBuilder},
    opaque::Opaque,
    time::{Timestamp, checked_duration, parse_go_duration},
};
use super::{budget::Budget, error::Error, types::RuntimeType};

const MAX_DEPTH: usize = 64;
const TOO_DEEP: Error = Error::OverLimit("64 levels in a value");
/// What a built string takes beside its text.
const STRING_OVERHEAD_BYTES: usize = 32;
/// What a built list or map takes beside its items.
pub(super) const COLLECTION_OVERHEAD_BYTES: usize = 64;
/// What an item of a built list takes. A growing list keeps up to as much again in spare room.
pub(super) const ITEM_BYTES: usize = 2 * size_of::<Val<'_>>();

/// A value. It borrows the JSON that it was read from.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "they are CEL's types")]
pub enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Self>>),
    Quantity(Amount),
    Duration(SignedDuration),
    Timestamp(Timestamp),
    Opaque(Rc<Opaque>),
    Type(RuntimeType),
}

impl<'a> From<&'a str> for Val<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl Val<'_> {
    /// A copy of the text, which is charged for.
    pub(super) fn string(text: &str, budget: &Budget<'_>) -> Result<Self, Error> {
        budget.allocate(text.len() + STRING_OVERHEAD_BYTES)?;
        Ok(Self::String(Text::Built(text.into())))
    }

    /// A copy of the bytes, which is charged for.
    pub(super) fn bytes(bytes: &[u8], budget: &Budget<'_>) -> Result<Self, Error> {
        budget.allocate(bytes.len())?;
        Ok(Self::Bytes(bytes.into()))
    }

    /// `bytes` is about how much text it holds.
    pub(super) fn opaque(value: Opaque, bytes: usize, budget: &Budget<'_>) -> Result<Self, Error> {
        budget.allocate(size_of::<Opaque>() + bytes)?;
        Ok(Self::Opaque(Rc::new(value)))
    }

    /// A size or a position, as an `int`.
    pub(super) fn count(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub(super) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub(super) fn runtime_type(&self) -> RuntimeType {
        match self {
            Self::Null => RuntimeType::Null,
            Self::Bool(_) => RuntimeType::Bool,
            Self::Int(_) => RuntimeType::Int,
            Self::Uint(_) => RuntimeType::Uint,
            Self::Double(_) => RuntimeType::Double,
            Self::String(_) => RuntimeType::String,
            Self::Bytes(_) => RuntimeType::Bytes,
            Self::List(_) => RuntimeType::List,
            Self::Map(_) => RuntimeType::Map,
            Self::Optional(_) => RuntimeType::Optional,
            Self::Quantity(_) => RuntimeType::Quantity,
            Self::Duration(_) => RuntimeType::Duration,
            Self::Timestamp(_) => RuntimeType::Timestamp,
            Self::Opaque(value) => RuntimeType::Opaque(value.opaque_type()),
            Self::Type(_) => RuntimeType::Type,
        }
    }

    /// The value of a `bool`. Nothing else counts as true or false.
    pub fn truth(&self) -> Result<bool, Error> {
        match self {
            Self::Bool(truth) => Ok(*truth),
            other => Err(Error::NotBool(other.runtime_type())),
        }
    }

    /// How many items a list has, even inside an optional.
    pub(super) fn count_items(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Optional(Some(inner)) => inner.count_items(),
            _ => 0,
        }
    }

    /// Its text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// Any number, as a `double`.
    #[expect(clippy::cast_precision_loss, reason = "CEL converts so")]
    pub(super) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    /// Refuses a value that nests too deeply, since even to drop one takes stack for each level.
    pub(super) fn within_depth(self) -> Result<Self, Error> {
        if self.depth() > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        Ok(self)
    }

    /// The levels that expressions have built. Those of the Pod are borrowed, and do not count.
    fn depth(&self) -> usize {
        match self {
            Self::List(List::Built(built)) => built.depth,
            Self::Map(Map::Built(built)) => built.depth,
            Self::Optional(Some(inner)) => 1 + inner.depth(),
            _ => 0,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Built(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Built(text) => text,
        }
    }
}

/// The contents of a list or map that an expression has built.
#[derive(Debug)]
pub struct Built<T> {
    items: Vec<T>,
    /// Stored, because the depth of every result is checked.
    depth: usize,
}

impl<T> Built<T> {
    fn new(items: Vec<T>, depth_of: impl Fn(&T) -> usize) -> Rc<Self> {
        let deepest = items.iter().map(depth_of).max().unwrap_or(0);
        Rc::new(Self {
            items,
            depth: deepest + 1,
        })
    }
}
