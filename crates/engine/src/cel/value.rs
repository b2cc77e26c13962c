//! CEL's values. Those that come from JSON borrow it.

use std::{cmp::Ordering, ops::Deref, rc::Rc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use super::{Budget, Error};
use crate::quantity::Quantity;

const MAX_DEPTH: usize = 64;
const TOO_DEEP: Error = Error::OverLimit("64 levels in a value");

#[derive(Clone, Debug)]
pub(crate) enum Text<'a> {
    Borrowed(&'a str),
    Made(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Made(text) => text,
        }
    }
}

/// The contents of a list or map that an expression has built.
#[derive(Debug)]
pub(crate) struct Made<T> {
    items: Vec<T>,
    depth: usize,
}

impl<T> Made<T> {
    fn new(items: Vec<T>, depth: impl Fn(&T) -> usize) -> Rc<Self> {
        Rc::new(Self {
            depth: 1 + items.iter().map(depth).max().unwrap_or_default(),
            items,
        })
    }
}

impl<T> Deref for Made<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

#[derive(Clone, Debug)]
pub(crate) enum List<'a> {
    Json(&'a [Value]),
    Made(Rc<Made<Val<'a>>>),
}

impl<'a> From<Vec<Val<'a>>> for List<'a> {
    fn from(items: Vec<Val<'a>>) -> Self {
        Self::Made(Made::new(items, Val::depth))
    }
}

impl<'a> List<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Made(items) => items.len(),
        }
    }

    pub(super) fn get(&self, index: usize) -> Option<Val<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Val::from),
            Self::Made(items) => items.get(index).cloned(),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Val<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

pub(super) type Entry<'a> = (Val<'a>, Val<'a>);

#[derive(Clone, Debug)]
pub(crate) enum Table<'a> {
    Json(&'a Map<String, Value>),
    Made(Rc<Made<Entry<'a>>>),
}

impl<'a> From<Vec<Entry<'a>>> for Table<'a> {
    fn from(entries: Vec<Entry<'a>>) -> Self {
        Self::Made(Made::new(entries, |(_, value)| value.depth()))
    }
}

impl<'a> Table<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(map) => map.len(),
            Self::Made(entries) => entries.len(),
        }
    }

    pub(super) fn get(&self, key: &Val<'_>, budget: &Budget<'_>) -> Result<Option<Val<'a>>, Error> {
        match (self, key) {
            (Self::Json(map), Val::Text(key)) => budget.read(key.len()).map(|()| map.get(&**key).map(Val::from)),
            (Self::Json(_), _) => Ok(None),
            (Self::Made(entries), _) => lookup(entries, key, budget),
        }
    }

    pub(super) fn iter(&self) -> Box<dyn Iterator<Item = Entry<'a>> + '_> {
        match self {
            Self::Json(map) => Box::new(map.iter().map(|(key, value)| (key.as_str().into(), value.into()))),
            Self::Made(entries) => Box::new(entries.iter().cloned()),
        }
    }
}

fn lookup<'a>(entries: &[Entry<'a>], key: &Val<'_>, budget: &Budget<'_>) -> Result<Option<Val<'a>>, Error> {
    for (candidate, value) in entries {
        if candidate.equals(key, budget)? {
            return Ok(Some(value.clone()));
        }
    }
    Ok(None)
}

/// Adds an entry to a map that is being built.
pub(super) fn insert<'a>(
    entries: &mut Vec<Entry<'a>>,
    (key, value): Entry<'a>,
    budget: &Budget<'_>,
) -> Result<(), Error> {
    if !matches!(key, Val::Text(_) | Val::Int(_) | Val::Uint(_) | Val::Bool(_))
        || lookup(entries, &key, budget)?.is_some()
    {
        return Err("a map's key is repeated, or is not a string, an integer or a bool".into());
    }
    budget
        .allocate(2 * size_of::<Entry<'_>>())
        .map(|()| entries.push((key, value)))
}

#[derive(Clone, Debug)]
pub(crate) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(Text<'a>),
    Bytes(Rc<[u8]>),
    List(List<'a>),
    Map(Table<'a>),
    Optional(Option<Rc<Self>>),
    Quantity(Quantity),
    Duration(SignedDuration),
    Timestamp(Timestamp),
    Type(&'static str),
}

impl<'a> From<&'a str> for Val<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Text::Borrowed(text))
    }
}

impl<'a> From<&'a Value> for Val<'a> {
    fn from(json: &'a Value) -> Self {
        match json {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => number
                .as_i64()
                .map_or_else(|| Self::Double(number.as_f64().unwrap_or_default()), Self::Int),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(List::Json(items)),
            Value::Object(map) => Self::Map(Table::Json(map)),
        }
    }
}

impl Val<'_> {
    pub(super) fn text(text: &str, budget: &Budget<'_>) -> Result<Self, Error> {
        budget
            .allocate(text.len() + 32)
            .map(|()| Self::Text(Text::Made(text.into())))
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub(super) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub(super) fn list(
        items: impl IntoIterator<Item = Result<Self, Error>>,
        budget: &Budget<'_>,
    ) -> Result<Self, Error> {
        budget.allocate(64)?;
        let paid = items
            .into_iter()
            .map(|item| budget.allocate(2 * size_of::<Self>()).and(item));
        Ok(Self::List(paid.collect::<Result<Vec<_>, _>>()?.into()))
    }

    /// The levels that expressions have built. Those of the Pod are borrowed, and do not count.
    fn depth(&self) -> usize {
        match self {
            Self::List(List::Made(made)) => made.depth,
            Self::Map(Table::Made(made)) => made.depth,
            Self::Optional(Some(inner)) => 1 + inner.depth(),
            _ => 0,
        }
    }

    /// Even to drop a value takes stack for each level.
    pub(super) fn within_depth(self) -> Result<Self, Error> {
        if self.depth() > MAX_DEPTH {
            Err(TOO_DEEP)
        } else {
            Ok(self)
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::Text(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Quantity(_) => "quantity",
            Self::Duration(_) => "duration",
            Self::Timestamp(_) => "timestamp",
            Self::Type(_) => "type",
        }
    }

    pub(crate) fn truth(&self) -> Result<bool, Error> {
        if let Self::Bool(truth) = self {
            Ok(*truth)
        } else {
            Err(format!("expected a bool, not a {}", self.kind()).into())
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "CEL converts so")]
    pub(super) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    /// `None` for values that have no order between them.
    pub(super) fn order(&self, other: &Val<'_>, budget: &Budget<'_>) -> Result<Option<Ordering>, Error> {
        budget.step(1)?;
        Ok(match (self, other) {
            (Val::Bool(a), Val::Bool(b)) => Some(a.cmp(b)),
            (Val::Int(a), Val::Int(b)) => Some(a.cmp(b)),
            (Val::Uint(a), Val::Uint(b)) => Some(a.cmp(b)),
            (Val::Int(a), Val::Uint(b)) => Some(i128::from(*a).cmp(&i128::from(*b))),
            (Val::Uint(a), Val::Int(b)) => Some(i128::from(*a).cmp(&i128::from(*b))),
            (Val::Text(a), Val::Text(b)) => budget.read(a.len().min(b.len())).map(|()| Some((**a).cmp(&**b)))?,
            (Val::Bytes(a), Val::Bytes(b)) => budget.read(a.len().min(b.len())).map(|()| Some(a.cmp(b)))?,
            (Val::Duration(a), Val::Duration(b)) => Some(a.cmp(b)),
            (Val::Timestamp(a), Val::Timestamp(b)) => Some(a.cmp(b)),
            (a, b) => a.as_double().zip(b.as_double()).and_then(|(a, b)| a.partial_cmp(&b)),
        })
    }

    pub(super) fn equals(&self, other: &Val<'_>, budget: &Budget<'_>) -> Result<bool, Error> {
        self.equals_within(other, MAX_DEPTH, budget)
    }

    fn equals_within(&self, other: &Val<'_>, depth: usize, budget: &Budget<'_>) -> Result<bool, Error> {
        let depth = depth.checked_sub(1).ok_or(TOO_DEEP)?;
        let all = |mut pairs: Box<dyn Iterator<Item = Result<bool, Error>> + '_>| {
            pairs.find(|same| *same != Ok(true)).unwrap_or(Ok(true))
        };
        budget.step(1)?;
        match (self, other) {
            (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => Ok(true),
            (Val::Optional(Some(a)), Val::Optional(Some(b))) => a.equals_within(b, depth, budget),
            (Val::Quantity(a), Val::Quantity(b)) => Ok(a == b),
            (Val::Type(a), Val::Type(b)) => Ok(a == b),
            (Val::List(a), Val::List(b)) if a.len() == b.len() => all(Box::new(
                a.iter().zip(b.iter()).map(|(a, b)| a.equals_within(&b, depth, budget)),
            )),
            (Val::Map(a), Val::Map(b)) if a.len() == b.len() => all(Box::new(a.iter().map(|(key, a)| {
                b.get(&key, budget)?
                    .map_or(Ok(false), |b| a.equals_within(&b, depth, budget))
            }))),
            (a, b) => Ok(a.order(b, budget)? == Some(Ordering::Equal)),
        }
    }

    pub(crate) fn to_json(&self, budget: &Budget<'_>) -> Result<Value, Error> {
        self.json_within(MAX_DEPTH, budget)
    }

    fn json_within(&self, depth: usize, budget: &Budget<'_>) -> Result<Value, Error> {
        let depth = depth.checked_sub(1).ok_or(TOO_DEEP)?;
        budget.allocate(if matches!(self, Self::Map(_)) { 700 } else { 64 })?;
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => (*number).into(),
            Self::Uint(number) => (*number).into(),
            Self::Double(number) => (*number).into(),
            Self::Text(text) => budget.allocate(text.len()).map(|()| (**text).into())?,
            Self::List(items) => items
                .iter()
                .map(|item| item.json_within(depth, budget))
                .collect::<Result<_, _>>()?,
            Self::Map(table) => {
                let entry = |(key, value): Entry<'_>| match key.json_within(depth, budget)? {
                    Value::String(key) => Ok((key, value.json_within(depth, budget)?)),
                    _ => Err(Error::from("the keys of an object must be strings")),
                };
                table.iter().map(entry).collect::<Result<_, _>>()?
            }
            other => return Err(format!("a {} cannot be part of a Pod", other.kind()).into()),
        })
    }
}
