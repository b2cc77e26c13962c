//! Finds which of a namespace's labels and annotations expressions read, and what they compare them with.
//!
//! A test that only asks whether a key is there, or compares its value with constants, can tell few namespaces apart:
//! one without the key, one for each constant, and one with any other value. So trying those tries them all.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use serde_json::Value;

use super::{
    ast::{Expr, Global, Kind, Literal, Operator, Program},
    library,
};
use crate::json::{entries, items};

/// The label that the API server sets to every namespace's name.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// A label or an annotation of a namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NamespaceKey {
    /// A label, by its key.
    Label(String),
    /// An annotation, by its key.
    Annotation(String),
}

/// The keys that are read, each with the constants that its value is compared with.
pub type Comparisons = BTreeMap<NamespaceKey, BTreeSet<String>>;

/// What is known of an expression's value before it runs.
#[derive(Clone)]
enum Source<'a> {
    Constant(Cow<'a, Value>),
    /// It is the same in all namespaces that the comparisons do not tell apart.
    Settled,
    Namespace,
    Metadata,
    Labels,
    Annotations,
    /// The value of one key, or what stands in for it when it is absent.
    Entry(NamespaceKey),
    /// Worked out of the namespace in any other way: of this key, if it is of one.
    Computed(Option<NamespaceKey>),
}

impl Source<'_> {
    fn is_settled(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Settled)
    }

    /// The result of an operation of which nothing is known.
    fn computed_from(operands: Vec<Self>) -> Self {
        match operands.into_iter().find(|operand| !operand.is_settled()) {
            None => Self::Settled,
            Some(Self::Entry(key)) => Self::Computed(Some(key)),
            Some(computed @ Self::Computed(_)) => computed,
            Some(_) => Self::Computed(None),
        }
    }

    /// The result of an operation that gives one of two values.
    fn either(self, other: Self) -> Self {
        let is_empty = |source: &Self| matches!(source, Self::Constant(value) if entries(value).next().is_none());
        match (self, other) {
            (entry @ Self::Entry(_), other) | (other, entry @ Self::Entry(_)) if other.is_settled() => entry,
            (map @ (Self::Labels | Self::Annotations), other) if is_empty(&other) => map,
            (first, second) => Self::computed_from(vec![first, second]),
        }
    }
}

/// Reads the expressions of one rule, or a policy's conditions.
pub struct NamespaceReader<'a> {
    params: &'a Value,
    variables: Vec<Source<'a>>,
    comparisons: &'a mut Comparisons,
}

/// An expression does more with the namespace than compare it with constants.
pub struct Computes {
    /// The key that it works on, if that is known.
    pub key: Option<NamespaceKey>,
}

impl<'a> NamespaceReader<'a> {
    /// It adds what it finds to `comparisons`.
    pub fn new(variables: &[Program], params: &'a Value, comparisons: &'a mut Comparisons) -> Self {
        let mut reader = Self {
            params,
            variables: Vec::new(),
            comparisons,
        };
        for variable in variables {
            let source = reader.source_of(&variable.root);
            reader.variables.push(source);
        }
        reader
    }

    /// Adds the program's comparisons, and says if it does more than those.
    pub fn read(&mut self, program: &Program) -> Option<Computes> {
        match Source::computed_from(vec![self.source_of(&program.root)]) {
            Source::Computed(key) => Some(Computes { key }),
            _ => None,
        }
    }

    fn source_of(&mut self, expr: &Expr) -> Source<'a> {
        match &expr.kind {
            Kind::Literal(Literal::String(text)) => Source::Constant(Cow::Owned((**text).into())),
            Kind::Global(Global::Params) => Source::Constant(Cow::Borrowed(self.params)),
            Kind::Global(Global::Namespace) => Source::Namespace,
            // A comprehension over part of the namespace counts as computed, whatever its variables are used for.
            Kind::Literal(_) | Kind::Global(_) | Kind::Local(_) => Source::Settled,
            Kind::Variable(index) => self.variables.get(*index).cloned().unwrap_or(Source::Settled),
            Kind::List(list) => self.list(list.iter().map(|item| &item.value)),
            Kind::Map(map) if map.is_empty() => Source::Constant(Cow::Owned(serde_json::Map::new().into())),
            Kind::Map(map) | Kind::Patch(map) => self.computed(map.iter().flat_map(|entry| [&entry.key, &entry.value])),
            Kind::Select { operand, field, .. } => {
                let container = self.source_of(operand);
                self.select(container, field)
            }
            Kind::Index { operand, key, .. } => {
                let (container, key) = (self.source_of(operand), self.source_of(key));
                self.index(container, key)
            }
            Kind::Has { operand, field } => {
                let container = self.source_of(operand);
                presence_of(self.select(container, field))
            }
            Kind::Unary { operand, .. } => self.computed([&**operand]),
            Kind::Binary { operator, left, right } => self.binary(*operator, left, right),
            Kind::Logical { left, right, .. } => self.computed([&**left, &**right]),
            Kind::Conditional {
                condition,
                if_true,
                if_false,
            } => {
                let condition = self.source_of(condition);
                let result = self.source_of(if_true).either(self.source_of(if_false));
                if condition.is_settled() {
                    return result;
                }
                Source::computed_from(vec![condition])
            }
            Kind::Fallback { optional, fallback, .. } => self.source_of(optional).either(self.source_of(fallback)),
            Kind::Comprehension(each) => {
                self.computed([&*each.range, &*each.body].into_iter().chain(each.filter.as_deref()))
            }
            Kind::Call { function, arguments } => match (library::name(*function), &**arguments) {
                ("optional.of" | "value", [inner]) => self.source_of(inner),
                ("hasValue", [optional]) => presence_of(self.source_of(optional)),
                _ => self.computed(arguments),
            },
            Kind::Search { arguments, .. } => self.computed(arguments),
        }
    }

    fn sources_of<'e>(&mut self, operands: impl IntoIterator<Item = &'e Expr>) -> Vec<Source<'a>> {
        operands.into_iter().map(|operand| self.source_of(operand)).collect()
    }

    fn computed<'e>(&mut self, operands: impl IntoIterator<Item = &'e Expr>) -> Source<'a> {
        Source::computed_from(self.sources_of(operands))
    }

    fn list<'e>(&mut self, items: impl IntoIterator<Item = &'e Expr>) -> Source<'a> {
        let sources = self.sources_of(items);
        let mut constants = Vec::new();
        for source in &sources {
            match source {
                // Only strings are copied, or a few variables could multiply the parameters.
                Source::Constant(value) if value.is_string() => constants.push(value.clone().into_owned()),
                _ => return Source::computed_from(sources),
            }
        }
        Source::Constant(Cow::Owned(constants.into()))
    }

    fn index(&mut self, container: Source<'a>, key: Source<'a>) -> Source<'a> {
        if let Source::Constant(key) = &key
            && let Some(key) = key.as_str()
        {
            return self.select(container, key);
        }
        Source::computed_from(vec![container, key])
    }

    fn select(&mut self, container: Source<'a>, field: &str) -> Source<'a> {
        let key = match (container, field) {
            (Source::Constant(Cow::Borrowed(value)), _) => return Source::Constant(Cow::Borrowed(&value[field])),
            (Source::Namespace, "metadata") => return Source::Metadata,
            (Source::Metadata, "labels") => return Source::Labels,
            (Source::Metadata, "annotations") => {
                // A namespace with no annotation lacks the map too, and a test can see that.
                let unrelated = NamespaceKey::Annotation("unrelated".into());
                self.comparisons.entry(unrelated).or_default();
                return Source::Annotations;
            }
            (Source::Metadata, "name") | (Source::Labels, NAME_LABEL) => return Source::Settled,
            (Source::Labels, _) => NamespaceKey::Label(field.to_owned()),
            (Source::Annotations, _) => NamespaceKey::Annotation(field.to_owned()),
            (other, _) => return Source::computed_from(vec![other]),
        };
        self.comparisons.entry(key.clone()).or_default();
        Source::Entry(key)
    }

    fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Source<'a> {
        let is_equality = matches!(operator, Operator::Equal | Operator::NotEqual);
        match (self.source_of(left), self.source_of(right)) {
            (key, map @ (Source::Labels | Source::Annotations)) if operator == Operator::In => {
                presence_of(self.index(map, key))
            }
            (Source::Entry(key), Source::Constant(constant)) if is_equality || operator == Operator::In => {
                self.compare(key, &constant)
            }
            (Source::Constant(constant), Source::Entry(key)) if is_equality => self.compare(key, &constant),
            (left, right) => Source::computed_from(vec![left, right]),
        }
    }

    /// The constant is a string, or a list or a map to look for one in.
    fn compare(&mut self, key: NamespaceKey, constant: &Value) -> Source<'a> {
        let values = self.comparisons.entry(key).or_default();
        values.extend(constant.as_str().map(str::to_owned));
        values.extend(items(constant).iter().filter_map(Value::as_str).map(str::to_owned));
        values.extend(entries(constant).map(|(name, _)| name.to_owned()));
        Source::Settled
    }
}

/// The result of asking whether a value is there.
fn presence_of(source: Source<'_>) -> Source<'_> {
    match source {
        Source::Computed(_) => source,
        _ => Source::Settled,
    }
}
