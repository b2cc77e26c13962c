//! Kyverno's variables, where they are plain paths: fields, `[]`, a choice of lists, and `||` with a constant.

use anyhow::{Context, Result, bail};
use podusher_engine::{ALL_CONTAINERS, POD, Schema, Type, quoted};
use serde_json::{Value, json};

use super::place::Place;

/// What variables can name besides the Pod.
#[derive(Clone, Default)]
pub struct Scope {
    /// The item of a `foreach`.
    pub element: Option<Place>,
    /// The request's operation, where that is known.
    pub verb: Option<&'static str>,
}

pub enum Operand {
    Constant(Value),
    One(Place),
    Many(List),
}

pub struct List {
    pub cel: String,
    pub item: Schema,
}

impl Scope {
    pub fn with_element(&self, element: Place) -> Self {
        Self {
            element: Some(element),
            verb: self.verb,
        }
    }

    /// A constant, or a string that is one variable.
    pub fn operand(&self, value: &Value) -> Result<Operand> {
        if !value.to_string().contains("{{") {
            return Ok(Operand::Constant(value.clone()));
        }
        let inner = value
            .as_str()
            .and_then(|text| text.trim().strip_prefix("{{")?.strip_suffix("}}"));
        self.variable(inner.with_context(|| format!("{value} mixes variables with other values"))?)
    }

    /// Text with variables in it, as a CEL string.
    pub fn template(&self, mut text: &str) -> Result<String> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (variable, after) = rest.split_once("}}").context("a variable is not closed")?;
            if !before.is_empty() {
                parts.push(json!(before).to_string());
            }
            match self.variable(variable)? {
                Operand::One(place) if place.is_scalar() => parts.push(place.text()),
                _ => bail!("the variable {} is not one value", quoted(variable.trim())),
            }
            text = after;
        }
        if !text.is_empty() || parts.is_empty() {
            parts.push(json!(text).to_string());
        }
        Ok(parts.join(" + "))
    }

    /// The `list` of a `foreach`.
    pub fn list(&self, expression: &str) -> Result<List> {
        match self.variable(expression)? {
            Operand::Many(list) => Ok(list),
            _ => bail!("{} is not a list", quoted(expression)),
        }
    }

    fn variable(&self, expression: &str) -> Result<Operand> {
        let operand = match expression.split_once("||") {
            Some((path, default)) => self
                .path(path.trim())
                .zip(constant(default.trim()))
                .and_then(with_default),
            None => self.path(expression.trim()),
        };
        operand.with_context(|| {
            format!(
                "the variable {} is more than a path into the Pod",
                quoted(expression.trim())
            )
        })
    }

    fn path(&self, path: &str) -> Option<Operand> {
        let steps = steps(path)?;
        let string = |cel| Some(Operand::One(Place::variable(cel, POD.field("kind"))));
        let (start, steps) = match steps.as_slice() {
            [Step::Field("request"), Step::Field("object"), rest @ ..] => (Place::pod(), rest),
            [Step::Field("element"), rest @ ..] => (self.element.clone()?, rest),
            [Step::Field("request"), Step::Field("operation")] => {
                return self
                    .verb
                    .map(|verb| Operand::Constant(verb.into()))
                    .or(string("request.operation"));
            }
            [Step::Field("request"), Step::Field("namespace")] => return string("request.namespace"),
            _ => return None,
        };
        follow(start, steps)
    }
}

enum Step<'a> {
    Field(&'a str),
    /// `[]`
    Flatten,
    /// `[initContainers, containers]`
    Choice(Vec<&'a str>),
}

fn steps(mut path: &str) -> Option<Vec<Step<'_>>> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        path = path.strip_prefix('.').unwrap_or(path);
        let (step, rest) = if let Some(rest) = path.strip_prefix("[]") {
            (Step::Flatten, rest)
        } else if let Some(open) = path.strip_prefix('[') {
            let (fields, rest) = open.split_once(']')?;
            (Step::Choice(fields.split(',').map(str::trim).collect()), rest)
        } else if let Some(open) = path.strip_prefix('"') {
            let (key, rest) = open.split_once('"')?;
            (Step::Field(key), rest)
        } else {
            let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return None;
            }
            (Step::Field(name), rest)
        };
        steps.push(step);
        path = rest;
    }
    Some(steps)
}

fn follow(place: Place, steps: &[Step<'_>]) -> Option<Operand> {
    let list_at = |place: &Place| {
        place.is_list().then(|| List {
            cel: place.or("[]"),
            item: place.schema.item(),
        })
    };
    match steps {
        [] => Some(list_at(&place).map_or(Operand::One(place), Operand::Many)),
        [Step::Field(name), rest @ ..] => follow(place.member(name)?, rest),
        [Step::Flatten, rest @ ..] => project(list_at(&place)?, rest),
        [Step::Choice(names), Step::Flatten, rest @ ..] => {
            let mut lists = Vec::new();
            for name in names {
                lists.push(list_at(&place.member(name)?)?);
            }
            let cel = if ALL_CONTAINERS.iter().all(|list| names.contains(list)) {
                "containers(object)".to_owned()
            } else {
                let parts: Vec<_> = lists.iter().map(|list| format!("dyn({})", list.cel)).collect();
                format!("({})", parts.join(" + "))
            };
            project(
                List {
                    cel,
                    item: lists.last()?.item,
                },
                rest,
            )
        }
        [Step::Choice(_), ..] => None,
    }
}

/// Follows the steps from each item, and leaves out what is absent.
fn project(list: List, steps: &[Step<'_>]) -> Option<Operand> {
    if steps.is_empty() {
        return Some(Operand::Many(list));
    }
    let projected = match follow(Place::variable("item", list.item), steps)? {
        Operand::One(place) => List {
            cel: format!("{}.map(item, {}, {})", list.cel, place.is_present(), place.path),
            item: place.schema,
        },
        Operand::Many(inner) if steps.iter().any(|step| matches!(step, Step::Flatten)) => List {
            cel: format!("{}.map(item, {}).flatten()", list.cel, inner.cel),
            item: inner.item,
        },
        _ => return None,
    };
    Some(Operand::Many(projected))
}

fn constant(literal: &str) -> Option<Value> {
    if literal == r#""""# {
        return Some("".into());
    }
    if let Some(json) = literal.strip_prefix('`') {
        return serde_json::from_str(json.strip_suffix('`')?).ok();
    }
    let text = literal.strip_prefix('\'')?.strip_suffix('\'')?;
    (!text.contains('\'')).then(|| text.into())
}

/// `||` takes the default for what is empty or false, too.
fn with_default((operand, default): (Operand, Value)) -> Option<Operand> {
    match operand {
        Operand::Constant(_) => Some(operand),
        Operand::Many(_) if default == json!([]) => Some(operand),
        Operand::Many(List { cel, item }) if default.is_string() && item.kind() == Type::String => {
            let cel = format!("optional.ofNonZeroValue({cel}).orValue([{default}])");
            Some(Operand::Many(List { cel, item }))
        }
        Operand::Many(_) => None,
        Operand::One(place) => {
            let is_text = default.is_string() && matches!(place.schema.kind(), Type::String | Type::Quantity);
            let is_false = default == false && place.schema.kind() == Type::Bool;
            let cel = if is_text && default != "" {
                format!("optional.ofNonZeroValue({}).orValue({default})", place.or(r#""""#))
            } else if is_text || is_false || (default.is_i64() && place.is_integer()) {
                place.or(&default.to_string())
            } else {
                return None;
            };
            // An empty default is no quantity.
            let schema = if is_text { POD.field("kind") } else { place.schema };
            Some(Operand::One(Place::variable(&cel, schema)))
        }
    }
}
