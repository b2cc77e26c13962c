//! The table of overloads: every operator and function that takes plain values, with its signature.
//!
//! Compilation [`resolve`]s a name, a style and a number of arguments to the overloads that share them. Evaluation
//! [`call`]s the first of those whose parameters accept the arguments. To add a function, add a row and its
//! implementation to one of the files here, and name it in `docs/rules.md`.

mod arithmetic;
mod comparison;
mod conversions;
pub(super) mod format;
mod images;
pub(super) mod lists;
mod named_formats;
mod networks;
mod numbers;
mod optionals;
pub(super) mod overload;
pub(super) mod pods;
mod quantities;
pub(super) mod regex;
mod sets;
mod strings;
#[cfg(test)]
mod tests;
mod times;
mod urls;
mod versions;

use std::sync::LazyLock;

use self::overload::{DeviceCounter, Overload, Style, no_overload};
use super::{
    ast::{FunctionId, Operator},
    budget::Budget,
    error::Error,
    value::Val,
};
use crate::text::{nearest, quoted, suggestion};

const TABLE: &[&[Overload]] = &[
    pods::OVERLOADS,
    arithmetic::OVERLOADS,
    comparison::OVERLOADS,
    comparison::LESS,
    comparison::LESS_OR_EQUAL,
    comparison::GREATER,
    comparison::GREATER_OR_EQUAL,
    // Its rows for `string` must come before the one that catches all other types.
    networks::OVERLOADS,
    conversions::OVERLOADS,
    format::OVERLOADS,
    images::OVERLOADS,
    lists::OVERLOADS,
    named_formats::OVERLOADS,
    optionals::OVERLOADS,
    quantities::OVERLOADS,
    regex::OVERLOADS,
    sets::OVERLOADS,
    strings::OVERLOADS,
    times::OVERLOADS,
    urls::OVERLOADS,
    versions::OVERLOADS,
];

fn overloads() -> impl Iterator<Item = &'static Overload> {
    TABLE.iter().copied().flatten()
}

/// The table, grouped so that a call looks only at its own overloads.
#[derive(Default)]
struct Index {
    operators: [Vec<&'static Overload>; Operator::COUNT],
    /// A [`FunctionId`] is a position here.
    functions: Vec<Function>,
}

struct Function {
    name: &'static str,
    style: Style,
    arity: usize,
    overloads: Vec<&'static Overload>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for overload in overloads() {
        index.add(overload);
    }
    index
});

impl Index {
    fn add(&mut self, overload: &'static Overload) {
        if let Style::Operator(operator) = overload.style {
            self.operators[operator as usize].push(overload);
            return;
        }
        let arity = overload.parameters.len();
        match self.find(overload.name, overload.style, arity) {
            Some(FunctionId(position)) => self.functions[position].overloads.push(overload),
            None => self.functions.push(Function {
                name: overload.name,
                style: overload.style,
                arity,
                overloads: vec![overload],
            }),
        }
    }

    fn find(&self, name: &str, style: Style, arity: usize) -> Option<FunctionId> {
        let is_wanted =
            |function: &Function| function.name == name && function.style == style && function.arity == arity;
        self.functions.iter().position(is_wanted).map(FunctionId)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ResolveError {
    #[error("unknown function {}{}", quoted(.0), suggestion(*.1))]
    UnknownFunction(String, Option<&'static str>),
    #[error("wrong number of arguments to {}", quoted(.0))]
    WrongArity(String),
}

/// `arity` counts a method's receiver.
pub(super) fn resolve(name: &str, style: Style, arity: usize) -> Result<FunctionId, ResolveError> {
    if let Some(function) = INDEX.find(name, style, arity) {
        return Ok(function);
    }
    if overloads().any(|overload| overload.name == name && overload.style == style) {
        return Err(ResolveError::WrongArity(name.to_owned()));
    }
    let alike = INDEX.functions.iter().filter(|function| function.style == style);
    let meant = nearest(name, alike.map(|function| function.name));
    Err(ResolveError::UnknownFunction(name.to_owned(), meant))
}

/// Whether this stands before the dot in some function's name, as `sets` does in `sets.contains`.
pub(super) fn is_namespace(name: &str) -> bool {
    for function in &INDEX.functions {
        if let Some(rest) = function.name.strip_prefix(name)
            && rest.starts_with('.')
        {
            return true;
        }
    }
    false
}

pub(super) fn name(function: FunctionId) -> &'static str {
    INDEX.functions[function.0].name
}

pub(super) fn overloads_of(function: FunctionId) -> &'static [&'static Overload] {
    &INDEX.functions[function.0].overloads
}

pub(super) fn overloads_of_operator(operator: Operator) -> &'static [&'static Overload] {
    &INDEX.operators[operator as usize]
}

pub(super) fn call<'a>(
    function: FunctionId,
    arguments: &[Val<'a>],
    budget: &Budget<'_>,
    devices: &dyn DeviceCounter,
) -> Result<Val<'a>, Error> {
    let function = &INDEX.functions[function.0];
    dispatch(function.name, &function.overloads, arguments, budget, devices)
}

pub(super) fn apply<'a>(
    operator: Operator,
    operands: &[Val<'a>],
    budget: &Budget<'_>,
    devices: &dyn DeviceCounter,
) -> Result<Val<'a>, Error> {
    dispatch(
        operator.symbol(),
        &INDEX.operators[operator as usize],
        operands,
        budget,
        devices,
    )
}

fn dispatch<'a>(
    name: &'static str,
    candidates: &[&Overload],
    arguments: &[Val<'a>],
    budget: &Budget<'_>,
    devices: &dyn DeviceCounter,
) -> Result<Val<'a>, Error> {
    // One pass over each string is charged here, so an implementation charges only for what it does beyond that.
    let mut string_bytes = 0;
    for argument in arguments {
        if let Val::String(text) = argument {
            string_bytes += text.len();
        }
    }
    budget.read(string_bytes)?;

    for overload in candidates {
        if overload.accepts(arguments) {
            return overload.call(arguments, budget, devices);
        }
    }
    Err(no_overload(name, arguments))
}
