//! Says which value a function could not take, and where that came from.

use crate::{
    ast::{Expr, Global, Kind, Literal},
    error::Error,
    text::{printable, quoted},
    value::Val,
};

const MAX_SHOWN: usize = 64;

/// Adds its first argument to an error that is about that.
pub(super) fn explain(error: Error, argument: &Expr, value: &Val<'_>) -> Error {
    let is_about_argument = matches!(
        error,
        Error::NotConvertible { .. } | Error::NotQuantity | Error::QuantityNotInteger
    );
    let Some(place) = place_of(argument).filter(|_| is_about_argument) else {
        return error;
    };
    // Anything in a spec, or of unknown origin, may be the value of a variable.
    let is_public = ["object.metadata.", "oldObject.metadata.", "namespaceObject.", "params."];
    let subject = match value.as_str() {
        Some(text) if is_public.iter().any(|start| place.starts_with(start)) => {
            format!("{} from {place}", quoted(&printable(text, MAX_SHOWN)))
        }
        _ => place,
    };
    Error::About(format!("{error} ({subject})").into())
}

/// `None` for a value that was computed.
fn place_of(expr: &Expr) -> Option<String> {
    Some(match &expr.kind {
        Kind::Global(Global::Object) => "object".into(),
        Kind::Global(Global::OldObject) => "oldObject".into(),
        Kind::Global(Global::Request) => "request".into(),
        Kind::Global(Global::Namespace) => "namespaceObject".into(),
        Kind::Global(Global::Params) => "params".into(),
        Kind::Local(_) => "an item".into(),
        Kind::Variable(_) => "a variable of the rule".into(),
        Kind::Fallback { optional, .. } => place_of(optional)?,
        Kind::Select { operand, field, .. } => step(&place_of(operand)?, field),
        Kind::Index { operand, key, .. } => match &key.kind {
            Kind::Literal(Literal::String(key)) => step(&place_of(operand)?, key),
            Kind::Literal(Literal::Int(index)) => format!("{}[{index}]", place_of(operand)?),
            _ => format!("{}[...]", place_of(operand)?),
        },
        _ => return None,
    })
}

fn step(owner: &str, key: &str) -> String {
    match owner {
        "an item" | "a variable of the rule" => format!("{owner}'s {key}"),
        _ => format!("{owner}.{key}"),
    }
}
