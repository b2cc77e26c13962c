//! Parses an expression, resolves every name in it, and compiles its constant regexes. Only this file names the
//! `cel` crate.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedEntryExpr, IdedExpr, LiteralValue};
use serde_json::Value;

use super::{
    library::{self, Function},
    pattern::{Pattern, PatternSizes},
};
use crate::quoted;

/// Nesting deepens the tree, and so does a chain such as `a.b.c` or `a + b + c`.
const MAX_DEPTH: u16 = 100;
const PARSER_STACK: usize = 64 << 20;
const TYPES: [&str; 11] = [
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "list",
    "map",
    "type",
    "null_type",
    "optional_type",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Global {
    Object,
    OldObject,
    Request,
    Namespace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loop {
    All,
    Exists,
    ExistsOne,
    Filter,
    List,
    Map,
    MapEntries,
    OptMap,
    OptFlatMap,
}

#[derive(Debug)]
pub(super) enum Node {
    Json(Value),
    Uint(u64),
    Bytes(Vec<u8>),
    Type(&'static str),
    Global(Global),
    Variable(usize),
    Local(usize),
    /// Each item, and whether it is optional.
    List(Vec<(Self, bool)>),
    Map(Vec<(Self, Self, bool)>),
    /// `a.b`, `a[b]`, and with `true` their optional forms.
    Index(Box<[Self; 2]>, bool),
    Has(Box<[Self; 2]>),
    /// `||` with `true`, and `&&` with `false`: the value that decides.
    Logic(Box<[Self; 2]>, bool),
    Choose(Box<[Self; 3]>),
    /// `or` with `true`, and `orValue` with `false`.
    OrElse(Box<[Self; 2]>, bool),
    Loop {
        kind: Loop,
        pairs: bool,
        range: Box<Self>,
        filter: Option<Box<Self>>,
        body: Box<Self>,
    },
    Call(Function, Vec<Self>),
    /// A search whose pattern was a constant. The arguments lack it.
    Search(&'static str, Box<Pattern>, Vec<Self>),
}

/// A compiled expression.
#[derive(Debug)]
pub(crate) struct Program {
    pub(super) root: Node,
    /// One bit for each variable that it reads.
    pub(super) variables: u64,
    pub(crate) reads_namespace: bool,
    /// About how much memory the tree takes.
    pub(crate) bytes: usize,
}

struct Lowering<'a> {
    variables: &'a [&'a str],
    locals: Vec<&'a str>,
    used: u64,
    reads_namespace: bool,
    depth: u16,
    nodes: usize,
    patterns: &'a mut PatternSizes,
}

/// The expression's id, and what is wrong there.
type Lowered<T = Node> = Result<T, (u64, String)>;

impl Program {
    /// An error starts with the line and column.
    pub(crate) fn compile(source: &str, variables: &[&str], patterns: &mut PatternSizes) -> Result<Self, String> {
        // The generated parser takes more stack for the deepest input than the caller's thread may have.
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(PARSER_STACK)
                .spawn_scoped(scope, || Self::compile_here(source, variables, patterns));
            parser
                .map_err(|error| format!("cannot start the parser: {error}"))?
                .join()
                .map_err(|_| "1:1: the parser failed")?
        })
    }

    fn compile_here(source: &str, variables: &[&str], patterns: &mut PatternSizes) -> Result<Self, String> {
        // An environment without macros, so that each one arrives here as a call.
        let parser = cel::Env::default()
            .parser()
            .max_recursion_depth(MAX_DEPTH)
            .enable_ident_escape_syntax(true);
        let (tree, places) = parser.parse_with_source_info(source).map_err(|failure| {
            let first = failure.errors.first().map(|error| {
                let message = if error.msg.to_lowercase().contains("recursion") {
                    &too_deep()
                } else {
                    &error.msg
                };
                format!("{}:{}: {message}", error.pos.0.max(1), error.pos.1.max(1))
            });
            first.unwrap_or_default()
        })?;
        let mut lowering = Lowering {
            variables,
            locals: Vec::new(),
            used: 0,
            reads_namespace: false,
            depth: 0,
            nodes: 0,
            patterns,
        };
        let root = lowering.node(&tree).map_err(|(id, message)| {
            let before =
                &source[..source.floor_char_boundary(places.offset_for(id).map_or(0, |(start, _)| start as usize))];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            format!("{}:{column}: {message}", before.split('\n').count())
        })?;
        // A field is two nodes, and lists keep room to grow.
        let bytes = 2 * lowering.nodes * size_of::<Node>();
        Ok(Self {
            root,
            variables: lowering.used,
            reads_namespace: lowering.reads_namespace,
            bytes,
        })
    }
}

fn too_deep() -> String {
    format!("more than {MAX_DEPTH} operations deep; use variables")
}

fn ident(expression: &IdedExpr) -> Option<&str> {
    if let Expr::Ident(name) = &expression.expr {
        Some(name)
    } else {
        None
    }
}

impl<'a> Lowering<'a> {
    fn node(&mut self, expression: &'a IdedExpr) -> Lowered {
        self.depth += 1;
        self.nodes += 1;
        let fail = |message: String| (expression.id, message);
        let node = match &expression.expr {
            _ if self.depth > MAX_DEPTH => Err(fail(too_deep())),
            Expr::Literal(literal) => Ok(Self::literal(literal)),
            Expr::Ident(name) => self
                .name(name)
                .ok_or_else(|| fail(format!("unknown variable {}", quoted(name)))),
            Expr::Select(select) if self.is_free(&select.operand, "variables") => {
                let index = self
                    .variables
                    .iter()
                    .position(|name| *name == select.field)
                    .filter(|index| *index < 64);
                self.used |= index.map_or(0, |index| 1 << index);
                index
                    .map(Node::Variable)
                    .ok_or_else(|| fail(format!("no variable {} is defined before this", quoted(&select.field))))
            }
            Expr::Select(select) => self
                .node(&select.operand)
                .map(|operand| Node::Index(Box::new([operand, Node::Json(select.field.as_str().into())]), false)),
            Expr::List(list) => {
                let items = list
                    .elements
                    .iter()
                    .enumerate()
                    .map(|(index, item)| Ok((self.node(item)?, list.optional_indices.contains(&index))));
                items.collect::<Lowered<_>>().map(Node::List)
            }
            Expr::Map(map) => self.entries(&map.entries),
            Expr::Struct(object)
                if object.type_name == "JSONPatch" || object.type_name.split('.').next() == Some("Object") =>
            {
                self.entries(&object.entries)
            }
            Expr::Struct(object) => Err(fail(format!(
                "unknown type {}; expected Object or JSONPatch",
                quoted(&object.type_name)
            ))),
            Expr::Call(call) => self.call(expression.id, call),
            Expr::Comprehension(_) | Expr::Unspecified => Err(fail("unsupported syntax".into())),
        };
        self.depth -= 1;
        node
    }

    fn literal(literal: &LiteralValue) -> Node {
        match literal {
            LiteralValue::Null => Node::Json(Value::Null),
            LiteralValue::Boolean(value) => Node::Json((*value.inner()).into()),
            LiteralValue::Int(number) => Node::Json((*number.inner()).into()),
            LiteralValue::Double(number) => Node::Json((*number.inner()).into()),
            LiteralValue::String(text) => Node::Json(text.inner().into()),
            LiteralValue::UInt(number) => Node::Uint(*number.inner()),
            LiteralValue::Bytes(bytes) => Node::Bytes(bytes.inner().to_vec()),
        }
    }

    /// Whether an expression is this name, and no loop has taken it.
    fn is_free(&self, expression: &IdedExpr, name: &str) -> bool {
        ident(expression) == Some(name) && !self.locals.contains(&name)
    }

    fn name(&mut self, name: &str) -> Option<Node> {
        if let Some(slot) = self.locals.iter().rposition(|local| *local == name) {
            return Some(Node::Local(slot));
        }
        self.reads_namespace |= name == "namespaceObject";
        Some(Node::Global(match name {
            "object" => Global::Object,
            "oldObject" => Global::OldObject,
            "request" => Global::Request,
            "namespaceObject" => Global::Namespace,
            _ => return TYPES.into_iter().find(|known| *known == name).map(Node::Type),
        }))
    }

    fn entries(&mut self, entries: &'a [IdedEntryExpr]) -> Lowered {
        let entry = |entry: &'a IdedEntryExpr| match &entry.expr {
            EntryExpr::StructField(field) => Ok((
                Node::Json(field.field.as_str().into()),
                self.node(&field.value)?,
                field.optional,
            )),
            EntryExpr::MapEntry(entry) => Ok((self.node(&entry.key)?, self.node(&entry.value)?, entry.optional)),
        };
        entries.iter().map(entry).collect::<Lowered<_>>().map(Node::Map)
    }

    fn pair(&mut self, first: &'a IdedExpr, second: &'a IdedExpr) -> Lowered<Box<[Node; 2]>> {
        Ok(Box::new([self.node(first)?, self.node(second)?]))
    }

    fn call(&mut self, id: u64, call: &'a CallExpr) -> Lowered {
        let (name, target) = (call.func_name.as_str(), call.target.as_deref());
        Ok(match (name, target, call.args.as_slice()) {
            ("_||_" | "_&&_", None, [left, right]) => Node::Logic(self.pair(left, right)?, name == "_||_"),
            ("_?_:_", None, [test, yes, no]) => {
                Node::Choose(Box::new([self.node(test)?, self.node(yes)?, self.node(no)?]))
            }
            ("_[_]" | "_[?_]" | "_?._", None, [operand, key]) => Node::Index(self.pair(operand, key)?, name != "_[_]"),
            ("or" | "orValue", Some(optional), [fallback]) => {
                Node::OrElse(self.pair(optional, fallback)?, name == "or")
            }
            ("has", None, [field]) => match (&field.expr, self.node(field)?) {
                (Expr::Select(_), Node::Index(pair, _)) => Node::Has(pair),
                _ => return Err((id, "has() takes a field, as in has(a.b)".into())),
            },
            _ => match Self::loop_shape(name, call.args.len()).zip(target) {
                Some((shape, range)) => self.comprehension(id, shape, range, &call.args)?,
                None => self.function(id, call)?,
            },
        })
    }

    /// A macro's kind, and how many variables it binds.
    fn loop_shape(name: &str, arguments: usize) -> Option<(Loop, usize)> {
        Some(match (name, arguments) {
            ("all", 2 | 3) => (Loop::All, arguments - 1),
            ("exists", 2 | 3) => (Loop::Exists, arguments - 1),
            ("exists_one" | "existsOne", 2 | 3) => (Loop::ExistsOne, arguments - 1),
            ("filter", 2) => (Loop::Filter, 1),
            ("map", 2 | 3) => (Loop::List, 1),
            ("optMap", 2) => (Loop::OptMap, 1),
            ("optFlatMap", 2) => (Loop::OptFlatMap, 1),
            ("transformList", 3 | 4) => (Loop::List, 2),
            ("transformMap", 3 | 4) => (Loop::Map, 2),
            ("transformMapEntry", 3 | 4) => (Loop::MapEntries, 2),
            _ => return None,
        })
    }

    fn comprehension(
        &mut self,
        id: u64,
        (kind, bound): (Loop, usize),
        range: &'a IdedExpr,
        arguments: &'a [IdedExpr],
    ) -> Lowered {
        let (range, (names, rest)) = (Box::new(self.node(range)?), arguments.split_at(bound));
        let names: Option<Vec<_>> = names.iter().map(ident).collect();
        self.locals
            .extend(names.ok_or((id, "the first argument must be a variable's name".into()))?);
        let filter = rest
            .first()
            .filter(|_| rest.len() == 2)
            .map(|filter| self.node(filter).map(Box::new))
            .transpose()?;
        let body = Box::new(self.node(&rest[rest.len() - 1])?);
        self.locals.truncate(self.locals.len() - bound);
        Ok(Node::Loop {
            kind,
            pairs: bound == 2,
            range,
            filter,
            body,
        })
    }

    fn function(&mut self, id: u64, call: &'a CallExpr) -> Lowered {
        let target = call.target.as_deref();
        let package = library::PACKAGES
            .into_iter()
            .find(|package| target.is_some_and(|target| self.is_free(target, package)));
        let (name, receiver) = match package {
            Some(package) => (format!("{package}.{}", call.func_name), None),
            None => (
                format!("{}{}", if target.is_some() { "." } else { "" }, call.func_name),
                target,
            ),
        };
        let mut arguments = receiver
            .into_iter()
            .chain(&call.args)
            .map(|argument| self.node(argument))
            .collect::<Lowered<Vec<_>>>()?;
        let function = library::find(&name, arguments.len()).map_err(|message| (id, message))?;
        if let ("matches" | "find" | "findAll", Some(Node::Json(Value::String(pattern)))) =
            (function.name, arguments.get(1))
        {
            let pattern = Pattern::constant(pattern, self.patterns).map_err(|error| (id, error.to_string()))?;
            arguments.remove(1);
            return Ok(Node::Search(function.name, Box::new(pattern), arguments));
        }
        Ok(Node::Call(function, arguments))
    }
}
