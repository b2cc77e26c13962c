//! Types: those that a value has at run time, and the richer ones that a signature can state.

use std::fmt;

/// What `type(value)` gives. It says nothing of the items of a list, a map or an optional.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeType {
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    List,
    Map,
    Optional,
    Quantity,
    Duration,
    Timestamp,
    Opaque(OpaqueType),
    Type,
}

/// A type of one of the libraries. Only that library's functions can look inside its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpaqueType {
    Ip,
    Cidr,
    Url,
    Semver,
    Format,
    Image,
}

impl RuntimeType {
    /// The types that an expression can name, as in `type(a) == int`.
    const IDENTIFIERS: [Self; 11] = [
        Self::Null,
        Self::Bool,
        Self::Int,
        Self::Uint,
        Self::Double,
        Self::String,
        Self::Bytes,
        Self::List,
        Self::Map,
        Self::Optional,
        Self::Type,
    ];

    pub(crate) fn from_identifier(name: &str) -> Option<Self> {
        match name {
            "google.protobuf.Duration" => Some(Self::Duration),
            "google.protobuf.Timestamp" => Some(Self::Timestamp),
            "net.IP" => Some(Self::Opaque(OpaqueType::Ip)),
            "net.CIDR" => Some(Self::Opaque(OpaqueType::Cidr)),
            _ => Self::IDENTIFIERS.into_iter().find(|known| known.name() == name),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::List => "list",
            Self::Map => "map",
            Self::Optional => "optional_type",
            Self::Quantity => "quantity",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Opaque(OpaqueType::Ip) => "net.IP",
            Self::Opaque(OpaqueType::Cidr) => "net.CIDR",
            Self::Opaque(OpaqueType::Url) => "URL",
            Self::Opaque(OpaqueType::Semver) => "semver",
            Self::Opaque(OpaqueType::Format) => "format",
            Self::Opaque(OpaqueType::Image) => "image",
            Self::Type => "type",
        }
    }
}

impl fmt::Display for RuntimeType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// The type of a parameter or a result in a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// Any value.
    Dyn,
    /// A type parameter: any type, but the same one throughout a signature.
    T,
    /// An `int`, a `uint` or a `double`.
    Number,
    /// No value: the result of a call that always fails.
    Never,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    List(&'static Self),
    /// With the types of its keys and its values.
    Map(&'static Self, &'static Self),
    Optional(&'static Self),
    Quantity,
    Duration,
    Timestamp,
    Opaque(OpaqueType),
    /// The type of `int`, `string` and so on, when they are used as values.
    Meta,
}

impl Type {
    /// Whether a value of this run-time type can be one of ours. Items are not looked at, since that would cost a
    /// pass over a list for each call. A function that needs certain items checks them as it reads them.
    pub(crate) fn accepts(self, actual: RuntimeType) -> bool {
        match self {
            Self::Dyn | Self::T => true,
            Self::Number => matches!(actual, RuntimeType::Int | RuntimeType::Uint | RuntimeType::Double),
            Self::Never => false,
            Self::Bool => matches!(actual, RuntimeType::Bool),
            Self::Int => matches!(actual, RuntimeType::Int),
            Self::Uint => matches!(actual, RuntimeType::Uint),
            Self::Double => matches!(actual, RuntimeType::Double),
            Self::String => matches!(actual, RuntimeType::String),
            Self::Bytes => matches!(actual, RuntimeType::Bytes),
            Self::List(_) => matches!(actual, RuntimeType::List),
            Self::Map(..) => matches!(actual, RuntimeType::Map),
            Self::Optional(_) => matches!(actual, RuntimeType::Optional),
            Self::Quantity => matches!(actual, RuntimeType::Quantity),
            Self::Duration => matches!(actual, RuntimeType::Duration),
            Self::Timestamp => matches!(actual, RuntimeType::Timestamp),
            Self::Opaque(own) => actual == RuntimeType::Opaque(own),
            Self::Meta => matches!(actual, RuntimeType::Type),
        }
    }
}
