//! Why an expression has no value.

use std::fmt;

use super::types::RuntimeType;
use crate::kubernetes::device_count::NotACount;

/// An error of evaluation. None repeats a value from a Pod's spec, which might be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Error {
    /// `||`, `&&`, `all` and `exists` may absorb any error but this one.
    #[error("over the limit of {0}")]
    OverLimit(&'static str),

    #[error("{0}")]
    NoOverload(Box<UnmatchedCall>),
    #[error("expected a bool, not a value of type {0}")]
    NotBool(RuntimeType),
    #[error("expected an optional, not a value of type {0}")]
    NotOptional(RuntimeType),
    #[error("cannot loop over a value of type {0}")]
    NotIterable(RuntimeType),
    #[error("this {from} cannot be converted to {to}")]
    NotConvertible { from: RuntimeType, to: RuntimeType },
    /// Another of these, with the place of the value that it is about.
    #[error("{0}")]
    About(Box<str>),
    #[error("an undefined variable")]
    UndefinedVariable,
    #[error("value() of an empty optional")]
    EmptyOptional,

    /// For a key that is written in the policy.
    #[error("no such key: {quoted_key}; set it, or ask the policy's author to allow for its absence with has() or .?")]
    NoSuchKey { quoted_key: Box<str> },
    /// For any other key.
    #[error("no such key or index in this {0}")]
    NoSuchElement(RuntimeType),
    #[error("a list has no key of type {0}")]
    BadListIndex(RuntimeType),
    #[error("a map's key is repeated, or is not a string, an integer or a bool")]
    BadMapKey,
    #[error("transformMapEntry needs a map from each turn")]
    EntryNotMap,

    #[error("integer overflow")]
    NegationOverflow,
    #[error("overflow, or division by zero")]
    Arithmetic,
    #[error("the string is not a quantity")]
    NotQuantity,
    #[error("the quantity is not an integer")]
    QuantityNotInteger,
    #[error("the limit on {quoted_resource} {reason}")]
    NotACount {
        quoted_resource: Box<str>,
        reason: NotACount,
    },

    #[error("the index is out of range")]
    IndexOutOfRange,
    #[error("the substring ends before it starts")]
    SubstringReversed,
    #[error("join() needs a list of strings")]
    JoinNeedsStrings,
    #[error("format() takes %s, %d, %f, %e, %b, %o, %x, %X and %%, each with a fitting value")]
    BadFormat,
    #[error("the time zone is neither a name such as Europe/Paris nor an offset such as +01:00")]
    BadTimeZone,
    #[error("a computed pattern is not a valid regular expression, or is too large")]
    BadComputedPattern,
    /// A pattern that the cache had dropped did not compile again.
    #[error("{reason}")]
    Recompilation { reason: Box<str> },

    #[error("the slice is out of range")]
    SliceOutOfRange,
    #[error("flatten() takes no negative depth")]
    NegativeDepth,
    #[error("the items have no order")]
    ItemsNotOrdered,
    #[error("the items cannot be added")]
    ItemsNotAddable,
    #[error("min() or max() of an empty list")]
    EmptyList,

    #[error("the keys of an object must be strings")]
    JsonKeyNotString,
    #[error("a value of type {0} cannot be part of a Pod")]
    NotJson(RuntimeType),
}

/// A call whose arguments fit no overload. It is boxed in [`Error`] to keep every `Result` as small as a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnmatchedCall {
    pub(crate) function: &'static str,
    pub(crate) arguments: Vec<RuntimeType>,
}

impl fmt::Display for UnmatchedCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<_> = self.arguments.iter().map(ToString::to_string).collect();
        write!(out, "no overload of {} takes ({})", self.function, arguments.join(", "))
    }
}
