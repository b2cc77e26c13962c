//! Evaluates a lowered expression.

use std::rc::Rc;

use serde_json::Value;

use super::{
    Budget, Error, Program, Val,
    lower::{Global, Loop, Node},
    value::{Entry, insert},
};
use crate::quoted;

/// The variables that every expression has, besides `object`. Each is built only if it is read.
pub(crate) trait Globals {
    fn old_object(&self) -> &Value;
    fn request(&self) -> &Value;
    fn namespace(&self) -> &Value;
}

type Evaluated<'a> = Result<Val<'a>, Error>;

/// One Pod, and the variables worked out for it so far.
pub(crate) struct Context<'a> {
    object: &'a Value,
    globals: &'a dyn Globals,
    budget: &'a Budget<'a>,
    definitions: &'a [Program],
    variables: Vec<Option<Evaluated<'a>>>,
    locals: Vec<Val<'a>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        object: &'a Value,
        globals: &'a dyn Globals,
        definitions: &'a [Program],
        budget: &'a Budget<'a>,
    ) -> Self {
        Self {
            object,
            globals,
            budget,
            definitions,
            variables: vec![None; definitions.len()],
            locals: Vec::new(),
        }
    }

    pub(crate) fn run(&mut self, program: &'a Program) -> Evaluated<'a> {
        // Variables are worked out first and in order, so that a chain of them does not deepen the stack.
        // An error in one counts only where it is read.
        let definitions = self.definitions.iter().enumerate();
        let add = |needed: u64, (index, definition): (usize, &Program)| {
            if needed >> index & 1 == 1 {
                needed | definition.variables
            } else {
                needed
            }
        };
        let needed = definitions.clone().rev().fold(program.variables, add);
        for (index, definition) in definitions.filter(|(index, _)| needed >> index & 1 == 1) {
            if self.variables[index].is_none() {
                self.variables[index] = Some(self.eval(&definition.root));
            }
        }
        self.eval(&program.root)
    }

    fn eval(&mut self, node: &'a Node) -> Evaluated<'a> {
        self.work_out(node)?.within_depth()
    }

    fn work_out(&mut self, node: &'a Node) -> Evaluated<'a> {
        let budget = self.budget;
        budget.step(1)?;
        match node {
            Node::Json(json) => Ok(json.into()),
            Node::Uint(number) => Ok(Val::Uint(*number)),
            Node::Bytes(bytes) => budget
                .allocate(bytes.len())
                .map(|()| Val::Bytes(bytes.as_slice().into())),
            Node::Type(name) => Ok(Val::Type(name)),
            Node::Global(Global::Object) => Ok(self.object.into()),
            Node::Global(Global::OldObject) => Ok(self.globals.old_object().into()),
            Node::Global(Global::Request) => Ok(self.globals.request().into()),
            Node::Global(Global::Namespace) => Ok(self.globals.namespace().into()),
            Node::Variable(index) => self
                .variables
                .get(*index)
                .cloned()
                .flatten()
                .unwrap_or(Err("an undefined variable".into())),
            Node::Local(slot) => Ok(self.locals[*slot].clone()),
            Node::List(items) => Val::list(
                items
                    .iter()
                    .filter_map(|(item, optional)| self.present(item, *optional).transpose()),
                budget,
            ),
            Node::Map(entries) => self.map(entries),
            Node::Index(pair, optional) => self.index(pair, *optional),
            Node::Has(pair) => self
                .index(pair, true)
                .map(|found| Val::Bool(matches!(found, Val::Optional(Some(_))))),
            Node::Logic(pair, decisive) => settle(pair.iter().map(|operand| self.eval(operand)), *decisive),
            Node::Choose(parts) => {
                let chosen = if self.eval(&parts[0])?.truth()? { 1 } else { 2 };
                self.eval(&parts[chosen])
            }
            Node::OrElse(pair, wraps) => match self.present(&pair[0], true)? {
                Some(value) => Ok(if *wraps { Val::optional(Some(value)) } else { value }),
                None => self.eval(&pair[1]),
            },
            Node::Loop {
                kind,
                pairs,
                range,
                filter,
                body,
            } => self.comprehension(*kind, *pairs, range, filter.as_deref(), body),
            Node::Call(function, arguments) => function.call(&self.each(arguments)?, budget),
            Node::Search(name, pattern, arguments) => pattern.search(name, &self.each(arguments)?, budget),
        }
    }

    fn each(&mut self, nodes: &'a [Node]) -> Result<Vec<Val<'a>>, Error> {
        nodes.iter().map(|node| self.eval(node)).collect()
    }

    /// A node's value or, if it is `optional`, what is inside that.
    fn present(&mut self, node: &'a Node, optional: bool) -> Result<Option<Val<'a>>, Error> {
        match (self.eval(node)?, optional) {
            (value, false) => Ok(Some(value)),
            (Val::Optional(inner), true) => Ok(inner.map(Rc::unwrap_or_clone)),
            (other, true) => Err(format!("expected an optional, not a {}", other.kind()).into()),
        }
    }

    fn map(&mut self, nodes: &'a [(Node, Node, bool)]) -> Evaluated<'a> {
        let mut entries = Vec::new();
        self.budget.allocate(64)?;
        for (key, value, optional) in nodes {
            if let (key, Some(value)) = (self.eval(key)?, self.present(value, *optional)?) {
                insert(&mut entries, (key, value), self.budget)?;
            }
        }
        Ok(Val::Map(entries.into()))
    }

    fn index(&mut self, [operand, key_node]: &'a [Node; 2], optional: bool) -> Evaluated<'a> {
        // Once a chain is optional, the rest of it is.
        let (operand, optional) = match self.eval(operand)? {
            Val::Optional(None) => return Ok(Val::Optional(None)),
            Val::Optional(Some(inner)) => (Rc::unwrap_or_clone(inner), true),
            plain => (plain, optional),
        };
        let key = self.eval(key_node)?;
        let found = match (&operand, &key) {
            (Val::Map(table), _) => table.get(&key, self.budget)?,
            (Val::List(items), Val::Int(index)) => usize::try_from(*index).ok().and_then(|index| items.get(index)),
            (Val::List(items), Val::Uint(index)) => usize::try_from(*index).ok().and_then(|index| items.get(index)),
            (Val::List(_), _) => return Err(format!("a list has no key of type {}", key.kind()).into()),
            _ => None,
        };
        match (found, key_node) {
            (found, _) if optional => Ok(Val::optional(found)),
            (Some(found), _) => Ok(found),
            // Only a key from the policy is shown: one from the Pod might be a secret.
            (None, Node::Json(Value::String(key))) => {
                Err(format!("no such key: {}; guard it with has() or .?", quoted(key)).into())
            }
            (None, _) => Err(format!("no such key or index in a {}", operand.kind()).into()),
        }
    }

    fn comprehension(
        &mut self,
        kind: Loop,
        pairs: bool,
        range: &'a Node,
        filter: Option<&'a Node>,
        body: &'a Node,
    ) -> Evaluated<'a> {
        let (budget, range) = (self.budget, self.eval(range)?);
        let over_optional = matches!(kind, Loop::OptMap | Loop::OptFlatMap);
        let entries: Box<dyn Iterator<Item = Entry<'a>>> = match (&range, over_optional) {
            (Val::List(items), false) => {
                Box::new(items.iter().enumerate().map(|(index, item)| (Val::count(index), item)))
            }
            (Val::Map(table), false) if pairs => table.iter(),
            (Val::Map(table), false) => Box::new(table.iter().map(|(key, _)| (Val::Null, key))),
            (Val::Optional(inner), true) => Box::new(inner.iter().map(|value| (Val::Null, (**value).clone()))),
            _ => return Err(format!("cannot loop over a {}", range.kind()).into()),
        };
        let mut results = entries.filter_map(|entry| {
            Some(
                self.turn(&entry, pairs, filter, body)
                    .transpose()?
                    .map(|result| (entry, result)),
            )
        });
        let keep = |result: Result<(Entry<'a>, Val<'a>), Error>| {
            result
                .and_then(|((_, item), test)| Ok(test.truth()?.then_some(item)))
                .transpose()
        };
        match kind {
            Loop::All | Loop::Exists => settle(results.map(|result| Ok(result?.1)), kind == Loop::Exists),
            Loop::ExistsOne => Ok(Val::Bool(
                results
                    .filter_map(keep)
                    .try_fold(0_usize, |count, kept| kept.map(|_| count + 1))?
                    == 1,
            )),
            Loop::Filter => Val::list(results.filter_map(keep), budget),
            Loop::List => Val::list(results.map(|result| Ok(result?.1)), budget),
            Loop::OptMap => Ok(Val::optional(results.next().transpose()?.map(|(_, value)| value))),
            Loop::OptFlatMap => Ok(results
                .next()
                .transpose()?
                .map_or(Val::Optional(None), |(_, value)| value)),
            Loop::Map | Loop::MapEntries => {
                let mut built = Vec::new();
                for result in results {
                    match (result?, kind) {
                        (((key, _), value), Loop::Map) => insert(&mut built, (key, value), budget)?,
                        ((_, Val::Map(table)), _) => {
                            table.iter().try_for_each(|entry| insert(&mut built, entry, budget))?
                        }
                        _ => return Err("transformMapEntry needs a map from each turn".into()),
                    }
                }
                Ok(Val::Map(built.into()))
            }
        }
    }

    /// One turn of a loop. `None` if its filter says no.
    fn turn(
        &mut self,
        (key, item): &Entry<'a>,
        pairs: bool,
        filter: Option<&'a Node>,
        body: &'a Node,
    ) -> Result<Option<Val<'a>>, Error> {
        let outer = self.locals.len();
        self.locals
            .extend(pairs.then(|| key.clone()).into_iter().chain([item.clone()]));
        let passes = filter.map_or(Ok(true), |filter| self.eval(filter)?.truth());
        let result = passes.and_then(|passes| passes.then(|| self.eval(body)).transpose());
        self.locals.truncate(outer);
        result
    }
}

/// `||` or `&&` over any number of operands. The `decisive` value wins even over an error.
fn settle<'a>(operands: impl Iterator<Item = Evaluated<'a>>, decisive: bool) -> Evaluated<'a> {
    let mut failure = None;
    for operand in operands {
        match operand.and_then(|value| value.truth()) {
            Ok(truth) if truth == decisive => return Ok(Val::Bool(decisive)),
            Ok(_) => {}
            Err(limit @ Error::OverLimit(_)) => return Err(limit),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.map_or(Ok(Val::Bool(!decisive)), Err)
}
