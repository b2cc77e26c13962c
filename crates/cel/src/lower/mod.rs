//! Compiles an expression: parses it, and lowers the parser's tree to ours. Only this module names the `cel` crate.

mod call;
mod error;
mod parse;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use cel::common::ast::{self as parsed, EntryExpr, IdedEntryExpr, IdedExpr, LiteralValue, SourceInfo};

use self::error::{CompileError, MAX_DEPTH, Reason, SpannedError};
use super::{
    ast::{Expr, Global, Kind, ListItem, Literal, MapEntry, Presence, Program, Span, VariableSet},
    pattern::PatternSizes,
    types::RuntimeType,
};
use crate::text::nearest;

/// An estimate that covers the node itself, its text, and the allocator's overhead.
const BYTES_PER_NODE: usize = 112;
const _: () = assert!(2 * size_of::<Expr>() <= BYTES_PER_NODE);

impl Program {
    /// `variables` names those of the rule that the expression may read. An error starts with the line and column.
    pub fn compile(source: &str, variables: &[&str], patterns: &mut PatternSizes) -> Result<Self, CompileError> {
        parse::guarded(|| compile(source, variables, patterns))
    }
}

fn compile(source: &str, variables: &[&str], patterns: &mut PatternSizes) -> Result<Program, CompileError> {
    let (tree, positions) = parse::parse(source)?;
    let mut lowering = Lowering {
        positions: &positions,
        variables,
        patterns,
        locals: Vec::new(),
        depth: 0,
        nodes: 0,
        variables_read: VariableSet::default(),
        reads_namespace: false,
        reads_params: false,
        reads_object: false,
        reads_old_object: false,
        reads_request: false,
        functions: BTreeSet::new(),
    };
    let root = lowering.expr(&tree).map_err(|error| error.locate(source))?;
    Ok(Program {
        root,
        variables: lowering.variables_read,
        reads_namespace: lowering.reads_namespace,
        reads_params: lowering.reads_params,
        reads_object: lowering.reads_object,
        reads_old_object: lowering.reads_old_object,
        reads_request: lowering.reads_request,
        // Every way to select the field spells it out.
        reads_requester: source.contains("userInfo"),
        functions: lowering.functions.into_iter().collect(),
        bytes: lowering.nodes * BYTES_PER_NODE,
    })
}

/// The state of one walk over the parser's tree. The first error ends the walk.
#[expect(
    clippy::struct_excessive_bools,
    reason = "each input is read or not, apart from the others"
)]
struct Lowering<'a> {
    positions: &'a SourceInfo,
    variables: &'a [&'a str],
    patterns: &'a mut PatternSizes,
    /// The variables of the enclosing comprehensions, in the order in which the evaluator will stack them.
    locals: Vec<&'a str>,
    depth: u16,
    nodes: usize,
    variables_read: VariableSet,
    reads_namespace: bool,
    reads_params: bool,
    reads_object: bool,
    reads_old_object: bool,
    reads_request: bool,
    functions: BTreeSet<&'static str>,
}

impl<'a> Lowering<'a> {
    fn expr(&mut self, node: &'a IdedExpr) -> Result<Expr, SpannedError> {
        let span = self.span(node.id);
        if self.depth == MAX_DEPTH {
            return Err(Reason::TooDeep.at(span));
        }
        self.nodes += 1;
        self.depth += 1;
        let kind = match &node.expr {
            parsed::Expr::Literal(value) => Kind::Literal(literal(value)),
            parsed::Expr::Ident(name) => self.name(name, span)?,
            parsed::Expr::Select(select) => self.select(select, span)?,
            parsed::Expr::List(list) => self.list(list)?,
            parsed::Expr::Map(map) => Kind::Map(self.entries(&map.entries)?),
            parsed::Expr::Struct(object) => self.object(object, span)?,
            parsed::Expr::Call(call) => self.call(call, span)?,
            parsed::Expr::Comprehension(_) | parsed::Expr::Unspecified => {
                return Err(Reason::UnsupportedSyntax.at(span));
            }
        };
        self.depth -= 1;
        self.compile_constant_pattern(Expr { span, kind })
    }

    fn boxed(&mut self, node: &'a IdedExpr) -> Result<Box<Expr>, SpannedError> {
        self.expr(node).map(Box::new)
    }

    fn span(&self, id: u64) -> Span {
        match self.positions.offset_for(id) {
            Some((start, last)) => Span {
                start,
                end: last.saturating_add(1),
            },
            None => Span::default(),
        }
    }

    /// The name that a node is, unless a comprehension has bound it.
    fn free_name(&self, node: &'a IdedExpr) -> Option<&'a str> {
        identifier(node).filter(|name| !self.locals.contains(name))
    }

    fn name(&mut self, name: &str, span: Span) -> Result<Kind, SpannedError> {
        // The innermost binding hides the others, and any global.
        if let Some(position) = self.locals.iter().rposition(|local| *local == name) {
            return Ok(Kind::Local(position));
        }
        match name {
            "object" => {
                self.reads_object = true;
                Ok(Kind::Global(Global::Object))
            }
            "oldObject" => {
                self.reads_old_object = true;
                Ok(Kind::Global(Global::OldObject))
            }
            "request" => {
                self.reads_request = true;
                Ok(Kind::Global(Global::Request))
            }
            "namespaceObject" => {
                self.reads_namespace = true;
                Ok(Kind::Global(Global::Namespace))
            }
            "params" => {
                self.reads_params = true;
                Ok(Kind::Global(Global::Params))
            }
            _ => match RuntimeType::from_identifier(name) {
                Some(named) => Ok(Kind::Literal(Literal::Type(named))),
                None => Err(self.unknown_variable(name).at(span)),
            },
        }
    }

    fn unknown_variable(&self, name: &str) -> Reason {
        let globals = [
            "object",
            "oldObject",
            "request",
            "namespaceObject",
            "params",
            "variables",
        ];
        let meant = if self.variables.contains(&name) {
            Some(format!("variables.{name}"))
        } else {
            nearest(name, self.locals.iter().copied().chain(globals)).map(str::to_owned)
        };
        Reason::UnknownVariable(name.to_owned(), meant.filter(|meant| meant != name))
    }

    /// A type whose name has dots, such as `net.IP`.
    fn dotted_type(&self, select: &'a parsed::SelectExpr) -> Option<RuntimeType> {
        let package = match &select.operand.expr {
            parsed::Expr::Select(inner) => format!("{}.{}", self.free_name(&inner.operand)?, inner.field),
            _ => self.free_name(&select.operand)?.to_owned(),
        };
        RuntimeType::from_identifier(&format!("{package}.{}", select.field))
    }

    /// The operand of `has(a.b)`, `a.?b` or `a['b']`. `variables` is no value here, so it becomes a map of that one.
    fn operand_with(&mut self, operand: &'a IdedExpr, field: Option<&str>) -> Result<Box<Expr>, SpannedError> {
        let (Some("variables"), Some(name)) = (self.free_name(operand), field) else {
            return self.boxed(operand);
        };
        let span = self.span(operand.id);
        let entry = MapEntry {
            key: Expr {
                span,
                kind: Kind::Literal(Literal::String(name.into())),
            },
            value: Expr {
                span,
                kind: self.rule_variable(name, span)?,
            },
            presence: Presence::Required,
        };
        self.nodes += 3;
        Ok(Box::new(Expr {
            span,
            kind: Kind::Map(Box::new([entry])),
        }))
    }

    fn select(&mut self, select: &'a parsed::SelectExpr, span: Span) -> Result<Kind, SpannedError> {
        if self.free_name(&select.operand) == Some("variables") {
            return self.rule_variable(&select.field, span);
        }
        if let Some(named) = self.dotted_type(select) {
            return Ok(Kind::Literal(Literal::Type(named)));
        }
        Ok(Kind::Select {
            operand: self.boxed(&select.operand)?,
            field: select.field.as_str().into(),
            presence: Presence::Required,
        })
    }

    fn rule_variable(&mut self, name: &str, span: Span) -> Result<Kind, SpannedError> {
        match self.variables.iter().position(|defined| *defined == name) {
            Some(index) if index < VariableSet::CAPACITY => {
                self.variables_read.insert(index);
                Ok(Kind::Variable(index))
            }
            _ => Err(Reason::UndefinedRuleVariable(name.to_owned()).at(span)),
        }
    }

    fn list(&mut self, list: &'a parsed::ListExpr) -> Result<Kind, SpannedError> {
        let mut items = Vec::with_capacity(list.elements.len());
        for (index, element) in list.elements.iter().enumerate() {
            items.push(ListItem {
                value: self.expr(element)?,
                presence: presence(list.optional_indices.contains(&index)),
            });
        }
        Ok(Kind::List(items.into()))
    }

    /// `Object{...}`, `Object.spec{...}` and so on, or `JSONPatch{...}`.
    fn object(&mut self, object: &'a parsed::StructExpr, span: Span) -> Result<Kind, SpannedError> {
        let name = object.type_name.as_str();
        if name == "JSONPatch" {
            return self.entries(&object.entries).map(Kind::Patch);
        }
        if name != "Object" && !name.starts_with("Object.") {
            return Err(Reason::UnknownType(name.to_owned()).at(span));
        }
        self.entries(&object.entries).map(Kind::Map)
    }

    fn entries(&mut self, entries: &'a [IdedEntryExpr]) -> Result<Box<[MapEntry]>, SpannedError> {
        let mut lowered = Vec::with_capacity(entries.len());
        for entry in entries {
            lowered.push(self.entry(entry)?);
        }
        Ok(lowered.into())
    }

    fn entry(&mut self, entry: &'a IdedEntryExpr) -> Result<MapEntry, SpannedError> {
        match &entry.expr {
            EntryExpr::StructField(field) => Ok(MapEntry {
                key: Expr {
                    span: self.span(entry.id),
                    kind: Kind::Literal(Literal::String(field.field.as_str().into())),
                },
                value: self.expr(&field.value)?,
                presence: presence(field.optional),
            }),
            EntryExpr::MapEntry(pair) => Ok(MapEntry {
                key: self.expr(&pair.key)?,
                value: self.expr(&pair.value)?,
                presence: presence(pair.optional),
            }),
        }
    }
}

fn identifier(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        parsed::Expr::Ident(name) => Some(name),
        _ => None,
    }
}

fn string_literal(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        parsed::Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

fn presence(has_question_mark: bool) -> Presence {
    if has_question_mark {
        Presence::Optional
    } else {
        Presence::Required
    }
}

fn literal(value: &LiteralValue) -> Literal {
    match value {
        LiteralValue::Null => Literal::Null,
        LiteralValue::Boolean(truth) => Literal::Bool(*truth.inner()),
        LiteralValue::Int(number) => Literal::Int(*number.inner()),
        LiteralValue::UInt(number) => Literal::Uint(*number.inner()),
        LiteralValue::Double(number) => Literal::Double(*number.inner()),
        LiteralValue::String(text) => Literal::String(text.inner().into()),
        LiteralValue::Bytes(bytes) => Literal::Bytes(bytes.inner().into()),
    }
}
