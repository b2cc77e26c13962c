//! The tree of a compiled expression. Every name in it has been resolved.

use super::{pattern::Pattern, types::RuntimeType};

/// A compiled expression.
#[derive(Debug)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each input is read or not, apart from the others"
)]
pub struct Program {
    pub(crate) root: Expr,
    /// Those of the rule's variables that it reads directly.
    pub(crate) variables: VariableSet,
    /// Whether it reads `namespaceObject`.
    pub reads_namespace: bool,
    pub(crate) reads_params: bool,
    pub(crate) reads_object: bool,
    pub(crate) reads_old_object: bool,
    pub(crate) reads_request: bool,
    /// Whether it may read `request.userInfo`.
    pub reads_requester: bool,
    /// The functions that it calls.
    pub functions: Box<[&'static str]>,
    /// About how much memory the tree takes.
    pub bytes: usize,
}

impl Program {
    /// What it reads of a request, itself or through the rule's variables.
    pub fn inputs(&self, definitions: &[Self]) -> Inputs {
        let needed = self.variables.with_dependencies(definitions);
        let mut programs = vec![self];
        for (index, definition) in definitions.iter().enumerate() {
            if needed.contains(index) {
                programs.push(definition);
            }
        }
        let any = |reads: fn(&Self) -> bool| programs.iter().copied().any(reads);
        Inputs {
            object: any(|program| program.reads_object),
            old_object: any(|program| program.reads_old_object),
            request: any(|program| program.reads_request),
            requester: any(|program| program.reads_requester),
            params: any(|program| program.reads_params),
        }
    }
}

/// Which of its variables an expression reads.
#[derive(Clone, Copy, Debug, Default)]
#[expect(
    missing_docs,
    clippy::struct_excessive_bools,
    reason = "each is read or not, apart from the others"
)]
pub struct Inputs {
    pub object: bool,
    pub old_object: bool,
    pub request: bool,
    /// `request.userInfo`.
    pub requester: bool,
    pub params: bool,
}

impl std::ops::BitOrAssign for Inputs {
    fn bitor_assign(&mut self, other: Self) {
        self.object |= other.object;
        self.old_object |= other.old_object;
        self.request |= other.request;
        self.requester |= other.requester;
        self.params |= other.params;
    }
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub(crate) span: Span,
    pub(crate) kind: Kind,
}

/// The bytes of the source that an error about an expression points at. They are one token, such as an operator or
/// the opening bracket of a call, since the parser records no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// Its line and column in the source. Both count from 1.
    pub(crate) fn locate(self, source: &str) -> (usize, usize) {
        let before = &source[..source.floor_char_boundary(self.start as usize)];
        let start_of_line = before.rsplit('\n').next().unwrap_or_default();
        (before.split('\n').count(), start_of_line.chars().count() + 1)
    }
}

#[derive(Debug)]
pub(crate) enum Kind {
    Literal(Literal),
    Global(Global),
    /// `variables.NAME`, by its position among the rule's variables.
    Variable(usize),
    /// A variable of a comprehension, by its position among those in scope, outermost first.
    Local(usize),
    List(Box<[ListItem]>),
    /// `{k: v}`, and also `Object{k: v}`, which is a plain map.
    Map(Box<[MapEntry]>),
    /// `JSONPatch{k: v}`. It is a plain map too, to all but the checker.
    Patch(Box<[MapEntry]>),
    /// `a.b` or `a.?b`.
    Select {
        operand: Box<Expr>,
        field: Box<str>,
        presence: Presence,
    },
    /// `a[b]` or `a[?b]`.
    Index {
        operand: Box<Expr>,
        key: Box<Expr>,
        presence: Presence,
    },
    /// `has(a.b)`.
    Has {
        operand: Box<Expr>,
        field: Box<str>,
    },
    Unary {
        operator: Operator,
        operand: Box<Expr>,
    },
    Binary {
        operator: Operator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Logical {
        operator: LogicalOperator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// `a ? b : c`.
    Conditional {
        condition: Box<Expr>,
        if_true: Box<Expr>,
        if_false: Box<Expr>,
    },
    /// `a.or(b)` or `a.orValue(b)`. These are not in the library because `b` is evaluated only if it is needed.
    Fallback {
        method: FallbackMethod,
        optional: Box<Expr>,
        fallback: Box<Expr>,
    },
    Comprehension(Comprehension),
    /// A method's receiver is its first argument.
    Call {
        function: FunctionId,
        arguments: Box<[Expr]>,
    },
    /// A call whose regular expression was a literal, and so has been compiled. The arguments lack it.
    Search {
        function: SearchFunction,
        pattern: Box<Pattern>,
        arguments: Box<[Expr]>,
    },
}

#[derive(Debug)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Box<str>),
    Bytes(Box<[u8]>),
    Type(RuntimeType),
}

/// A variable that every expression has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Global {
    Object,
    OldObject,
    Request,
    Namespace,
    Params,
}

/// Whether the syntax has a `?`, as in `a.?b`, `a[?b]`, `[?a]` and `{?k: v}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Required,
    Optional,
}

#[derive(Debug)]
pub(crate) struct ListItem {
    pub(crate) value: Expr,
    pub(crate) presence: Presence,
}

#[derive(Debug)]
pub(crate) struct MapEntry {
    pub(crate) key: Expr,
    pub(crate) value: Expr,
    pub(crate) presence: Presence,
}

/// An operator that always evaluates its operands, and so has overloads in the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Not,
    Negate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

impl Operator {
    pub(crate) const COUNT: usize = Self::In as usize + 1;

    pub(crate) const fn symbol(self) -> &'static str {
        match self {
            Self::Not => "!",
            Self::Add => "+",
            Self::Negate | Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::In => "in",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogicalOperator {
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FallbackMethod {
    /// Gives an optional.
    Or,
    /// Gives what is inside the optional.
    OrValue,
}

/// `range.macro(bindings, filter, body)`.
#[derive(Debug)]
pub(crate) struct Comprehension {
    pub(crate) kind: Macro,
    pub(crate) bindings: Bindings,
    pub(crate) range: Box<Expr>,
    pub(crate) filter: Option<Box<Expr>>,
    pub(crate) body: Box<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Macro {
    All,
    Exists,
    ExistsOne,
    Filter,
    /// Also `map`, which is its form with one variable.
    TransformList,
    TransformMap,
    TransformMapEntry,
    SortBy,
    OptMap,
    OptFlatMap,
}

/// The variables that a comprehension binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bindings {
    /// A list's item, a map's key, or an optional's value.
    Element,
    /// A list's index and item, or a map's key and value.
    KeyAndValue,
}

/// Where the library keeps the overloads that share one name, style and number of parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionId(pub(crate) usize);

/// A function whose second argument is a regular expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SearchFunction {
    Matches,
    Find,
    FindAll,
}

impl SearchFunction {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        [Self::Matches, Self::Find, Self::FindAll]
            .into_iter()
            .find(|function| function.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Matches => "matches",
            Self::Find => "find",
            Self::FindAll => "findAll",
        }
    }
}

/// Some of a rule's variables, by position, with one bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct VariableSet(u64);

impl VariableSet {
    pub(crate) const CAPACITY: usize = u64::BITS as usize;

    pub(crate) fn insert(&mut self, index: usize) {
        self.0 |= 1 << index;
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0 |= other.0;
    }

    /// These, and the variables that they read in turn.
    pub(crate) fn with_dependencies(mut self, definitions: &[Program]) -> Self {
        // A variable reads only earlier ones, so one pass backward finds them all.
        for (index, definition) in definitions.iter().enumerate().rev() {
            if self.contains(index) {
                self.extend(definition.variables);
            }
        }
        self
    }

    pub(crate) fn contains(self, index: usize) -> bool {
        index < Self::CAPACITY && self.0 & (1 << index) != 0
    }
}
