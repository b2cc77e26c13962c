//! Checks what a mutation writes against the place in the Pod where it goes.
//!
//! This is a second walk, from the top down, over nodes whose shapes are known by then.

use super::{Checked, Checker, shape::Shape};
use crate::{
    ast::{Expr, Kind, Literal, Macro, MapEntry, Operator, Presence, Span},
    kubernetes::quantity::Quantity,
    library::{self, format::next_verb},
    schema::{Schema, Type},
    text::{nearest, quoted, suggestion},
    types::RuntimeType,
};

const FIELDS: [&str; 4] = ["op", "path", "value", "from"];
const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];
/// Stands for a part of a path that is not constant.
const UNKNOWN: char = '\0';
/// The most of a constant that is read as a path.
const MAX_PATH_BYTES: usize = 1024;

/// How a value gets into the Pod.
#[derive(Clone, Copy, PartialEq)]
enum Writing {
    Merged,
    Whole,
}

impl<'a> Checker<'a> {
    pub(super) fn check_merge(&mut self, configuration: &Expr) {
        self.check_written(configuration, self.constants.object, Writing::Merged);
    }

    /// `JSONPatch{...}`, wherever it stands.
    pub(super) fn patch(&mut self, entries: &'a [MapEntry], span: Span) -> Shape {
        self.map(entries);
        for entry in entries {
            if let Some(name) = written_key(entry).filter(|name| !FIELDS.contains(name)) {
                let meant = suggestion(nearest(name, FIELDS.into_iter()));
                self.warn(
                    entry.key.span,
                    format_args!("JSONPatch has no field {}{meant}", quoted(name)),
                );
            }
        }
        let field = |name| entries.iter().find(|entry| written_key(entry) == Some(name));

        let operation = field("op").and_then(|entry| self.seen(&entry.value));
        let needed = match operation.as_ref().and_then(Checked::text) {
            Some("add" | "replace" | "test") => &["op", "path", "value"][..],
            Some("move" | "copy") => &["op", "path", "from"],
            Some("remove") | None => &["op", "path"],
            Some(other) => {
                self.warn(
                    span,
                    format_args!("{} is not one of {}", quoted(other), OPERATIONS.join(", ")),
                );
                &[]
            }
        };
        for name in needed.iter().filter(|name| field(name).is_none()) {
            self.warn(span, format_args!("this JSONPatch needs {name}"));
        }

        if let Some(from) = field("from") {
            self.place_of(&from.value);
        }
        if let Some(place) = field("path").and_then(|path| self.place_of(&path.value))
            && let Some(value) = field("value").filter(|value| value.presence == Presence::Required)
        {
            self.check_written(&value.value, place, Writing::Whole);
        }
        Shape::map(Shape::STRING, Shape::Dyn)
    }

    /// Where a path leads, as far as that can be told. Warns if it leads nowhere.
    fn place_of(&mut self, path: &Expr) -> Option<Schema> {
        let span = path.span;
        let outline = self.outline(path);
        let Some(steps) = outline.strip_prefix('/') else {
            if !outline.is_empty() && !outline.starts_with(UNKNOWN) {
                self.warn(span, "a path starts with /, as /spec/priorityClassName does");
            }
            return None;
        };
        let mut place = self.constants.object;
        for step in steps.split('/') {
            let is_index = step == "-" || step.chars().all(|digit| digit.is_ascii_digit() || digit == UNKNOWN);
            place = match place.kind() {
                Type::List if is_index => place.item(),
                Type::Map => place.field(step),
                Type::Any => return None,
                _ if step.contains(UNKNOWN) => return None,
                Type::Object => self.field(place, step, span)?,
                Type::List => {
                    self.warn(
                        span,
                        format_args!("an item of a list is named by a number or -, not {}", quoted(step)),
                    );
                    return None;
                }
                _ => {
                    self.warn(
                        span,
                        format_args!("the path cannot go on to {}; write a / in a key as ~1", quoted(step)),
                    );
                    return None;
                }
            };
        }
        Some(place)
    }

    /// A string, with [`UNKNOWN`] for each part that varies.
    fn outline(&self, expr: &Expr) -> String {
        if let Some(constant) = self.seen(expr).as_ref().and_then(Checked::text)
            && constant.len() <= MAX_PATH_BYTES
        {
            return constant.to_owned();
        }
        match &expr.kind {
            Kind::Binary {
                operator: Operator::Add,
                left,
                right,
            } => self.outline(left) + &self.outline(right),
            Kind::Call { function, arguments } if library::name(*function) == "format" => {
                let template = self.outline(&arguments[0]);
                let mut rest = template.as_str();
                let mut outline = String::new();
                while let Ok((plain, verb)) = next_verb(&mut rest) {
                    outline += plain;
                    if verb.is_none() {
                        return outline;
                    }
                    outline.push(UNKNOWN);
                }
                UNKNOWN.into()
            }
            _ => UNKNOWN.into(),
        }
    }

    fn check_written(&mut self, expr: &Expr, place: Schema, writing: Writing) {
        let Some(checked) = self.seen(expr) else { return };
        if !self.check_value(&checked, place, expr.span) {
            return;
        }
        if writing == Writing::Merged && place.kind() == Type::List && place.list_keys().is_none() {
            return self.warn(expr.span, "this list is atomic, so only a JSONPatch can change it");
        }
        match &expr.kind {
            Kind::Map(entries) | Kind::Patch(entries) => self.check_entries(entries, place, writing),
            Kind::List(items) => {
                for item in items.iter().filter(|item| item.presence == Presence::Required) {
                    self.check_written(&item.value, place.item(), writing);
                }
            }
            Kind::Comprehension(comprehension) if comprehension.kind == Macro::TransformList => {
                self.check_written(&comprehension.body, place.item(), writing);
            }
            Kind::Conditional { if_true, if_false, .. } => {
                self.check_written(if_true, place, writing);
                self.check_written(if_false, place, writing);
            }
            Kind::Binary { left, right, .. } if place.kind() == Type::List => {
                self.check_written(left, place, writing);
                self.check_written(right, place, writing);
            }
            _ => {}
        }
    }

    fn check_entries(&mut self, entries: &[MapEntry], object: Schema, writing: Writing) {
        for entry in entries {
            let place = match (object.kind(), written_key(entry)) {
                (Type::Object, Some(name)) => self.field(object, name, entry.key.span),
                (Type::Map, _) => Some(object.field("")),
                _ => None,
            };
            if let (Some(place), Presence::Required) = (place, entry.presence) {
                self.check_written(&entry.value, place, writing);
            }
        }
    }

    /// Whether the place can hold such a value, leaving aside what is inside it.
    fn check_value(&mut self, value: &Checked<'a>, place: Schema, span: Span) -> bool {
        let given = &value.shape;
        let expected = Shape::of_field(place);
        self.check_choice(&expected, value.text(), span);
        let fits = match (place.kind(), value.text()) {
            (Type::Quantity, Some(text)) if Quantity::parse(text).is_none() => {
                self.warn(span, format_args!("{} is not a quantity, as 2Gi is", quoted(text)));
                return false;
            }
            (Type::Quantity | Type::IntOrString, _) => given.is_number() || given.may_be(RuntimeType::String),
            _ => expected.runtime_type().is_none_or(|kind| given.may_be(kind)),
        };
        if fits || given.is(RuntimeType::Null) {
            return true;
        }
        self.warn(span, format_args!("this place in a Pod holds {expected}, not {given}"));
        false
    }
}

fn written_key(entry: &MapEntry) -> Option<&str> {
    match &entry.key.kind {
        Kind::Literal(Literal::String(name)) => Some(name),
        _ => None,
    }
}
